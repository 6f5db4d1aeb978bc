"""Google's SigLIP checkpoint, which is laid out for transformers, loaded into open_clip's model."""

import re
import string
from functools import cache
from pathlib import Path

import open_clip
import torch
from safetensors import safe_open
from tokenizers import Tokenizer

from gamerec_platform.steps.embedding.model import SIGLIP_TOKENIZER, SIGLIP_WEIGHTS
from gamerec_platform.steps.embedding.towers import Placement, Towers

ARCHITECTURE = "ViT-B-16-SigLIP"
PAD_TOKEN = "</s>"
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # As in training; tokenizer.json lets <, > and / through.

Weights = dict[str, torch.Tensor]

# Patterns in Google's names, and what open_clip has in their place. They apply in order.
VISION_NAMES = {
    r"embeddings\.patch_embedding": "patch_embed.proj",
    r"embeddings\.position_embedding\.weight": "pos_embed",
    r"encoder\.layers": "blocks",
    r"layer_norm(\d)": r"norm\1",
    r"self_attn\.in_proj_": "attn.qkv.",
    r"self_attn\.out_proj": "attn.proj",
    r"post_layernorm": "norm",
    r"^head\.probe": "head.latent",
    r"^head\.layernorm": "head.norm",
    r"^head\.attention\.out_proj": "head.proj",
    r"^head": "attn_pool",
}
TEXT_NAMES = {
    r"embeddings\.token_embedding": "token_embedding",
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"encoder\.layers": "transformer.resblocks",
    r"layer_norm(\d)": r"ln_\1",
    r"self_attn": "attn",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
    r"final_layer_norm": "ln_final",
    r"^head": "text_projection",
}


def siglip_towers(folder: Path, placement: Placement) -> Towers:
    for name in (SIGLIP_WEIGHTS, SIGLIP_TOKENIZER):
        if not (folder / name).is_file():
            raise FileNotFoundError(f"the folder holds neither an open_clip model nor SigLIP's {name}")
    config = open_clip.get_model_config(ARCHITECTURE)
    # Google trained with the tanh GELU. Images keep open_clip's exact one: a tenth faster, at a cosine over 0.9999.
    config["text_cfg"]["act_kwargs"] = {"approximate": "tanh"}
    with torch.device("meta"):  # Allocates and initialises nothing: every weight comes from the file.
        model = open_clip.CustomTextCLIP(config["embed_dim"], config["vision_cfg"], config["text_cfg"]).eval()
    model.visual.trunk.load_state_dict(vision_weights(folder), assign=True)

    tokenizer = Tokenizer.from_file(str(folder / SIGLIP_TOKENIZER))
    length = config["text_cfg"]["context_length"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_token=PAD_TOKEN, pad_id=tokenizer.token_to_id(PAD_TOKEN))

    @cache
    def text_tower() -> torch.nn.Module:
        model.text.load_state_dict(_tower_weights(folder, "text_model.", TEXT_NAMES), assign=True)
        return model.text

    def encode_texts(texts: list[str]) -> torch.Tensor:
        return text_tower()(torch.tensor([tokenizer.encode(text.translate(NO_PUNCTUATION)).ids for text in texts]))

    preprocess = open_clip.image_transform(
        config["vision_cfg"]["image_size"], is_train=False, mean=(0.5,) * 3, std=(0.5,) * 3, resize_mode="squash"
    )
    return Towers(model.visual, preprocess, encode_texts, config["embed_dim"], placement, is_siglip=True)


def vision_weights(folder: Path) -> Weights:
    weights = _tower_weights(folder, "vision_model.", VISION_NAMES)
    weights["pos_embed"] = weights["pos_embed"][None]
    for kind in ("weight", "bias"):
        joined = weights.pop(f"attn_pool.attention.in_proj_{kind}")
        weights[f"attn_pool.q.{kind}"], weights[f"attn_pool.kv.{kind}"] = joined.tensor_split([len(joined) // 3])
    return weights


def _tower_weights(folder: Path, prefix: str, names: dict[str, str]) -> Weights:
    with safe_open(folder / SIGLIP_WEIGHTS, "pt") as file:
        keys = file.keys()
        weights = {key.removeprefix(prefix): file.get_tensor(key).float() for key in keys if key.startswith(prefix)}
    for query in [key for key in weights if "q_proj" in key]:
        parts = [weights.pop(query.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        weights[query.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    for pattern, name in names.items():
        weights = {re.sub(pattern, name, key): weight for key, weight in weights.items()}
    return weights
