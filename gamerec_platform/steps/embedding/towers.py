"""An open_clip model's two towers, on the best device and number type at hand. Importing this loads torch."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import open_clip
import torch
from PIL.Image import Image
from torchvision.transforms import Compose

from gamerec_platform.model.settings import Processor
from gamerec_platform.steps.embedding.device import choose_device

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
        if choose_device(device).kind == "cuda":
            return cls("cuda", getattr(torch, precision or "float16"))
        # Without these instructions bfloat16 is emulated, and slower than float32.
        features = torch.cpu.get_capabilities()
        fastest = "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"
        return cls("cpu", getattr(torch, precision or fastest))


class Towers:
    """Any number of threads may call it."""

    def __init__(
        self,
        visual: torch.nn.Module,
        preprocess: Compose,
        encode_texts: Callable[[list[str]], torch.Tensor],
        width: int,
        placement: Placement,
        is_siglip: bool = False,
    ) -> None:
        self.is_siglip, self.width = is_siglip, width
        self._device, self._dtype = placement
        self._visual = visual.eval().to(self._device, self._dtype)
        # The cores only resize. Turning bytes into numbers costs them more than that, and costs a GPU nothing.
        *resizing, _to_tensor, normalise = preprocess.transforms
        self._resize = Compose(resizing)
        self._mean = torch.tensor(normalise.mean, device=self._device).view(3, 1, 1)
        self._deviation = torch.tensor(normalise.std, device=self._device).view(3, 1, 1)
        self._encode_texts = encode_texts
        self._gpu_turn = threading.Lock()
        self.batch_size = 8 * GPU_BATCH if self._device == "cuda" else 4 * CORES * CORE_BATCH

    def encode_images(self, images: Sequence[Image]) -> np.ndarray:
        if self._device == "cpu":
            rows = list(_on_every_core(lambda few: self._encode(self._resized(few)), images))
        else:
            rows = list(self._on_gpu(_on_every_core(self._resized, images)))
        return torch.cat(rows).float().cpu().numpy()

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts are few, so their tower stays on the CPU in float32."""
        return _cores.submit(torch.inference_mode()(self._encode_texts), list(texts)).result().numpy()

    def _resized(self, images: Sequence[Image]) -> torch.Tensor:
        """Bytes, as images × rows × columns × colours."""
        return torch.from_numpy(np.stack([self._resize(image) for image in images]))

    def _on_gpu(self, prepared: Iterator[torch.Tensor]) -> Iterator[torch.Tensor]:
        """Nothing here waits for the GPU, so it works on one batch while the cores prepare the next."""
        while parts := list(islice(prepared, GPU_BATCH // CORE_BATCH)):
            pinned = torch.empty((sum(map(len, parts)), *parts[0].shape[1:]), dtype=torch.uint8, pin_memory=True)
            np.concatenate(parts, out=pinned.numpy())
            with self._gpu_turn:  # Only one batch at a time takes the GPU's memory.
                rows = self._encode(pinned.cuda(non_blocking=True))
            yield rows

    @torch.inference_mode()
    def _encode(self, resized: torch.Tensor) -> Any:
        pixels = resized.permute(0, 3, 1, 2).contiguous() / 255
        return self._visual(pixels.sub_(self._mean).div_(self._deviation).to(self._dtype))


def _on_every_core(work: Callable[[Sequence[Image]], torch.Tensor], images: Sequence[Image]) -> Iterator[torch.Tensor]:
    size = min(CORE_BATCH, math.ceil(len(images) / CORES))
    return _cores.map(work, (images[start : start + size] for start in range(0, len(images), size)))


def open_clip_towers(name: str, pretrained: str | None, placement: Placement) -> Towers:
    """Any image and text model that open_clip can load. It raises rather than leave the weights random."""
    model, preprocess = open_clip.create_model_from_pretrained(name, pretrained)
    tokenize = open_clip.get_tokenizer(name)
    model.eval()

    def encode_texts(texts: list[str]) -> Any:
        return model.encode_text(tokenize(texts))

    return Towers(model.visual, preprocess, encode_texts, encode_texts([""]).shape[1], placement)
