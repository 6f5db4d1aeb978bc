"""An open_clip model's two towers, on the best device and number type at hand. Importing this loads torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import open_clip
import torch
from PIL.Image import Image

# A small batch keeps a CPU's activations in its cache; a GPU needs a large one to stay busy.
BATCH_SIZES = {"cpu": 16, "cuda": 128}


class Towers:
    def __init__(
        self,
        visual: torch.nn.Module,
        preprocess: Callable[[Image], torch.Tensor],
        encode_texts: Callable[[list[str]], torch.Tensor],
        width: int,
        precision: str | None,
    ) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._dtype = getattr(torch, precision or _fastest_precision(self._device))
        self._visual = visual.eval().to(self._device, self._dtype)
        self._preprocess, self._encode_texts = preprocess, encode_texts
        self.width, self.batch_size = width, BATCH_SIZES[self._device]

    @torch.inference_mode()
    def encode_images(self, images: Sequence[Image]) -> np.ndarray:
        pixels = torch.stack([self._preprocess(image.convert("RGB")) for image in images])
        return self._visual(pixels.to(self._device, self._dtype)).float().cpu().numpy()

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts are few, so their tower stays on the CPU in float32."""
        return self._encode_texts(list(texts)).numpy()


def open_clip_towers(name: str, pretrained: str | None, precision: str | None) -> Towers:
    """Any image and text model that open_clip can load. It raises rather than leave the weights random."""
    model, preprocess = open_clip.create_model_from_pretrained(name, pretrained)
    tokenize = open_clip.get_tokenizer(name)
    model.eval()

    def encode_texts(texts: list[str]) -> Any:
        return model.encode_text(tokenize(texts))

    return Towers(model.visual, preprocess, encode_texts, encode_texts([""]).shape[1], precision)


def _fastest_precision(device: str) -> str:
    if device == "cuda":
        return "float16"
    # Without these instructions bfloat16 is emulated, and slower than float32.
    features = torch.cpu.get_capabilities()
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"
