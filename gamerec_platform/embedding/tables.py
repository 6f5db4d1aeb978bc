"""The model's embeddings as tables."""

import io
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
from PIL import Image

from gamerec_platform.embedding.model import Model
from gamerec_platform.schemas import VECTOR, conform
from gamerec_platform.schemas.release_tables import TERRAIN_PROMPTS
from gamerec_platform.schemas.session_tables import EMBEDDINGS


def embed_samples(images: pa.Table, model: Model, on_images: Callable[[int, int], None] = lambda *_: None) -> pa.Table:
    """EMBEDDINGS for SAMPLE_IMAGES, in the same order. Only one batch of images is ever decoded.

    `on_images` hears how many more images are done, and how many more are to be done.
    """
    files = pa.chunked_array(images["rgb_jpeg"].chunks + images["depth_png"].chunks, pa.binary())
    vectors = _embed_files(files, model, on_images)
    return conform(
        EMBEDDINGS,
        {
            "session_id": images["session_id"],
            "frame": images["frame"],
            "rgb_embedding": vectors[: len(images)],
            "depth_embedding": vectors[len(images) :],
        },
    )


def embed_prompts(prompts: Mapping[str, str], model: Model) -> pa.Table:
    texts = list(prompts.values())
    return conform(
        TERRAIN_PROMPTS, {"terrain": list(prompts), "prompt": texts, "embedding": _vectors(model.embed_texts(texts))}
    )


def _embed_files(files: pa.ChunkedArray, model: Model, on_images: Callable[[int, int], None]) -> pa.ChunkedArray:
    """A vector for each image file, and null for null. A file that repeats, as in idle footage, is embedded once."""
    coded = files.cast(pa.large_binary()).combine_chunks().dictionary_encode()
    on_images(0, len(coded.dictionary))
    vectors = []
    for start in range(0, len(coded.dictionary), model.batch_size):
        batch = coded.dictionary[start : start + model.batch_size].to_pylist()
        vectors.append(_vectors(model.embed_images([Image.open(io.BytesIO(file)) for file in batch])))
        on_images(len(batch), 0)
    return pa.chunked_array(vectors, VECTOR).take(coded.indices)


def _vectors(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]).cast(VECTOR)
