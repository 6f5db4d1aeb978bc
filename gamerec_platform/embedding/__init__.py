"""Embeddings of sampled frames, their depth and text, from SigLIP or another open_clip model."""

from gamerec_platform.embedding.checkpoint import model_identity
from gamerec_platform.embedding.model import Model, load_model
from gamerec_platform.embedding.tables import embed_prompts, embed_samples

VERSION = 1

__all__ = ["VERSION", "Model", "embed_prompts", "embed_samples", "load_model", "model_identity"]
