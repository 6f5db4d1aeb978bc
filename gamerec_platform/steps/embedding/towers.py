"""An open_clip model's two towers, on the best device and number type at hand. Importing this loads torch."""

import io
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, Self, TypeVar

import cv2
import numpy as np
import open_clip
import torch
from PIL import Image
from torchvision.transforms import Compose

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import Processor
from gamerec_platform.steps.embedding.device import choose_device

CORES = torch.get_num_threads()
CORE_BATCH, GPU_BATCH = 4, 128  # A small batch stays in a core's cache; a GPU needs a large one to stay busy.
UNPACKED_BATCH = 8  # A core unpacks this many images at a time for a GPU.
Done = TypeVar("Done")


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
        # Resizing is done on bytes. They become numbers only on the device, and a batch at a time.
        *resizing, _to_tensor, normalise = preprocess.transforms
        self._resize = Compose(resizing)
        self._mean = torch.tensor(normalise.mean, device=self._device).view(3, 1, 1)
        self._deviation = torch.tensor(normalise.std, device=self._device).view(3, 1, 1)
        self._encode_texts = encode_texts
        self._gpu_turn = threading.Lock()
        self.batch_size = 16 * GPU_BATCH if self._device == "cuda" else 4 * CORES * CORE_BATCH

    def encode_images(self, files: Sequence[bytes]) -> np.ndarray:
        if self._device == "cpu":
            rows = list(_on_every_core(self._on_cpu, files, CORE_BATCH))
        else:
            rows = list(self._on_gpu(_on_every_core(_unpacked, files, UNPACKED_BATCH)))
        return torch.cat(rows).float().cpu().numpy()

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts are few, so their tower stays on the CPU in float32."""
        return _cores.submit(torch.inference_mode()(self._encode_texts), list(texts)).result().numpy()

    def _on_cpu(self, files: Sequence[bytes]) -> torch.Tensor:
        resized = np.stack([self._resize(Image.open(io.BytesIO(file))) for file in files])
        return self._encode(torch.from_numpy(resized).permute(0, 3, 1, 2))

    def _on_gpu(self, unpacked: Iterator[list[torch.Tensor]]) -> Iterator[torch.Tensor]:
        """Nothing here waits for the GPU, so it works on one batch while the cores unpack the next."""
        while parts := list(islice(unpacked, GPU_BATCH // UNPACKED_BATCH)):
            with self._gpu_turn:  # Only one batch at a time takes the GPU's memory.
                alike = groupby(chain.from_iterable(parts), key=lambda stack: stack.shape[1:])
                rows = self._encode(torch.cat([self._resized_on_gpu(stacks) for _, stacks in alike]))
            yield rows

    def _resized_on_gpu(self, stacks: Iterable[torch.Tensor]) -> torch.Tensor:
        """OpenCV gives blue first, and one colour for a grey image."""
        images = torch.cat([stack.cuda(non_blocking=True) for stack in stacks]).flip(3).permute(0, 3, 1, 2)
        return self._resize(images).expand(-1, 3, -1, -1)

    @torch.inference_mode()
    def _encode(self, resized: torch.Tensor) -> Any:
        # With the colours last, the patches come out in the order in which every later layer reads them.
        pixels = resized.contiguous(memory_format=torch.channels_last) / 255
        return self._visual(pixels.sub_(self._mean).div_(self._deviation).to(self._dtype))


def _unpacked(files: Sequence[bytes]) -> list[torch.Tensor]:
    """Return a stack for each run of images of one shape. Pillow holds Python's lock too long to feed a GPU."""
    runs = groupby(map(_pixels, files), key=np.shape)
    return [torch.from_numpy(np.stack([*alike])).pin_memory() for _, alike in runs]


def _pixels(file: bytes) -> np.ndarray:
    if (pixels := cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_ANYCOLOR)) is None:
        raise StepError("a stored sample cannot be read as an image")
    return np.atleast_3d(pixels)


def _on_every_core(work: Callable[[Sequence[bytes]], Done], files: Sequence[bytes], most: int) -> Iterator[Done]:
    size = min(most, math.ceil(len(files) / CORES))
    return _cores.map(work, (files[start : start + size] for start in range(0, len(files), size)))


def open_clip_towers(name: str, pretrained: str | None, placement: Placement) -> Towers:
    """Any image and text model that open_clip can load. It raises rather than leave the weights random."""
    model, preprocess = open_clip.create_model_from_pretrained(name, pretrained)
    tokenize = open_clip.get_tokenizer(name)
    model.eval()

    def encode_texts(texts: list[str]) -> Any:
        return model.encode_text(tokenize(texts))

    return Towers(model.visual, preprocess, encode_texts, encode_texts([""]).shape[1], placement)
