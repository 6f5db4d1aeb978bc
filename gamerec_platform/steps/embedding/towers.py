"""An open_clip model's two towers, on the best device and number type at hand. Importing this loads torch."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import open_clip
import torch
from PIL.Image import Image

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CORES = torch.get_num_threads()
CORE_BATCH, GPU_BATCH = 4, 128  # A small batch stays in a core's cache; a GPU needs a large one to stay busy.


def _use_one_core() -> None:
    torch.get_num_threads()  # A thread's first call applies the default, which would undo the next line.
    torch.set_num_threads(1)


# Each core takes a batch of its own. Cores that share one wait for each other, and a decoder holds up all of them.
_cores = ThreadPoolExecutor(CORES, "embedding", _use_one_core)


class Towers:
    """Any number of threads may call it."""

    def __init__(
        self,
        visual: torch.nn.Module,
        preprocess: Callable[[Image], torch.Tensor],
        encode_texts: Callable[[list[str]], torch.Tensor],
        width: int,
        precision: str,
        is_siglip: bool = False,
    ) -> None:
        self.is_siglip = is_siglip
        self._dtype = getattr(torch, precision)
        self._visual = visual.eval().to(DEVICE, self._dtype)
        self._preprocess, self._encode_texts = preprocess, encode_texts
        self._gpu = threading.Lock()
        self.width, self.batch_size = width, GPU_BATCH if DEVICE == "cuda" else 4 * CORES * CORE_BATCH

    def encode_images(self, images: Sequence[Image]) -> np.ndarray:
        if DEVICE == "cpu":
            return _on_every_core(lambda few: self._visual(self._pixels(few)), images).float().numpy()
        pixels = _on_every_core(self._pixels, images)  # while another thread's batch has the GPU
        with self._gpu, torch.inference_mode():
            return self._visual(pixels.to(DEVICE)).float().cpu().numpy()

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts are few, so their tower stays on the CPU in float32."""
        return _cores.submit(torch.inference_mode()(self._encode_texts), list(texts)).result().numpy()

    def _pixels(self, images: Sequence[Image]) -> torch.Tensor:
        return torch.stack([self._preprocess(image.convert("RGB")) for image in images]).to(self._dtype)


def _on_every_core(work: Callable[[Sequence[Image]], torch.Tensor], images: Sequence[Image]) -> torch.Tensor:
    size = min(CORE_BATCH, math.ceil(len(images) / CORES))
    batches = (images[start : start + size] for start in range(0, len(images), size))
    return torch.cat(list(_cores.map(torch.inference_mode()(work), batches)))


def open_clip_towers(name: str, pretrained: str | None, precision: str) -> Towers:
    """Any image and text model that open_clip can load. It raises rather than leave the weights random."""
    model, preprocess = open_clip.create_model_from_pretrained(name, pretrained)
    tokenize = open_clip.get_tokenizer(name)
    model.eval()

    def encode_texts(texts: list[str]) -> Any:
        return model.encode_text(tokenize(texts))

    return Towers(model.visual, preprocess, encode_texts, encode_texts([""]).shape[1], precision)


def fastest_precision() -> str:
    if DEVICE == "cuda":
        return "float16"
    # Without these instructions bfloat16 is emulated, and slower than float32.
    features = torch.cpu.get_capabilities()
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"
