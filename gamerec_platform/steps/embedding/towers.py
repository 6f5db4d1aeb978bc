"""An open_clip model's two towers, on the best device and number type at hand. Importing this loads torch."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
import open_clip
import torch
from PIL.Image import Image

from gamerec_platform.model.settings import Processor

CORES = torch.get_num_threads()
CORE_BATCH, GPU_BATCH = 4, 128  # A small batch stays in a core's cache; a GPU needs a large one to stay busy.


def _use_one_core() -> None:
    torch.get_num_threads()  # A thread's first call applies the default, which would undo the next line.
    torch.set_num_threads(1)


# Each core takes a batch of its own. Cores that share one wait for each other, and a decoder holds up all of them.
_cores = ThreadPoolExecutor(CORES, "embedding", _use_one_core)


class Placement(NamedTuple):
    device: str
    dtype: torch.dtype

    @classmethod
    def of(cls, device: Processor, precision: str | None = None) -> Self:
        if device != "cpu" and torch.cuda.is_available():
            return cls("cuda", getattr(torch, precision or "float16"))
        # Without these instructions bfloat16 is emulated, and slower than float32.
        features = torch.cpu.get_capabilities()
        fastest = "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"
        return cls("cpu", getattr(torch, precision or fastest))


class SharedBatches:
    """One caller at a time has the GPU, and takes along the images of all who wait for it."""

    def __init__(self, encode: Callable[[torch.Tensor], torch.Tensor], size: int) -> None:
        self._encode, self._size = encode, size
        self._turn, self.waiting = threading.Lock(), deque[tuple[torch.Tensor, Future[torch.Tensor]]]()

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        self.waiting.append((pixels, own := Future[torch.Tensor]()))
        with self._turn:
            while not own.done():
                self._run_one()
        return own.result()

    def _run_one(self) -> None:
        taken = [self.waiting.popleft()]
        while self.waiting and sum(len(pixels) for pixels, _ in (*taken, self.waiting[0])) <= self._size:
            taken.append(self.waiting.popleft())
        parts, futures = zip(*taken, strict=True)
        try:
            rows = self._encode(torch.cat(parts)).split(list(map(len, parts)))
        except BaseException as error:  # each caller raises it
            for future in futures:
                future.set_exception(error)
        else:
            for future, own in zip(futures, rows, strict=True):
                future.set_result(own)


class Towers:
    """Any number of threads may call it."""

    def __init__(
        self,
        visual: torch.nn.Module,
        preprocess: Callable[[Image], torch.Tensor],
        encode_texts: Callable[[list[str]], torch.Tensor],
        width: int,
        placement: Placement,
        is_siglip: bool = False,
    ) -> None:
        self.is_siglip = is_siglip
        self._device, self._dtype = placement
        self._visual = visual.eval().to(self._device, self._dtype)
        self._preprocess, self._encode_texts = preprocess, encode_texts
        self._gpu = SharedBatches(torch.inference_mode()(lambda few: visual(few.cuda()).float().cpu()), GPU_BATCH)
        self.width, self.batch_size = width, GPU_BATCH if self._device == "cuda" else 4 * CORES * CORE_BATCH

    def encode_images(self, images: Sequence[Image]) -> np.ndarray:
        if self._device == "cpu":
            return _on_every_core(lambda few: self._visual(self._pixels(few)), images).float().numpy()
        return self._gpu(_on_every_core(self._pixels, images)).numpy()

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts are few, so their tower stays on the CPU in float32."""
        return _cores.submit(torch.inference_mode()(self._encode_texts), list(texts)).result().numpy()

    def _pixels(self, images: Sequence[Image]) -> torch.Tensor:
        return torch.stack([self._preprocess(image.convert("RGB")) for image in images]).to(self._dtype)


def _on_every_core(work: Callable[[Sequence[Image]], torch.Tensor], images: Sequence[Image]) -> torch.Tensor:
    size = min(CORE_BATCH, math.ceil(len(images) / CORES))
    batches = (images[start : start + size] for start in range(0, len(images), size))
    return torch.cat(list(_cores.map(torch.inference_mode()(work), batches)))


def open_clip_towers(name: str, pretrained: str | None, placement: Placement) -> Towers:
    """Any image and text model that open_clip can load. It raises rather than leave the weights random."""
    model, preprocess = open_clip.create_model_from_pretrained(name, pretrained)
    tokenize = open_clip.get_tokenizer(name)
    model.eval()

    def encode_texts(texts: list[str]) -> Any:
        return model.encode_text(tokenize(texts))

    return Towers(model.visual, preprocess, encode_texts, encode_texts([""]).shape[1], placement)
