"""One loaded model a process, shared by its threads."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gamerec_platform.embedding.checkpoint import OPEN_CLIP_CONFIG, model_folder, unavailable
from gamerec_platform.errors import StepError
from gamerec_platform.settings.analysis import EmbeddingSettings

if TYPE_CHECKING:
    from PIL.Image import Image

    from gamerec_platform.embedding.towers import Towers

_loading = threading.Lock()
_loaded: dict[EmbeddingSettings, "Model"] = {}


class Model:
    """Gives unit-length float32 rows."""

    def __init__(self, towers: "Towers") -> None:
        self._towers = towers
        self.batch_size, self.is_siglip = towers.batch_size, towers.is_siglip

    def embed_images(self, images: Sequence["Image"]) -> np.ndarray:
        return self._in_batches(self._towers.encode_images, images)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._in_batches(self._towers.encode_texts, texts)

    def _in_batches(self, encode: Callable[[Sequence[Any]], np.ndarray], items: Sequence[Any]) -> np.ndarray:
        rows = np.empty((len(items), self._towers.width), np.float32)
        for start in range(0, len(items), self.batch_size):
            rows[start : start + self.batch_size] = encode(items[start : start + self.batch_size])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def load_model(settings: EmbeddingSettings) -> Model:
    with _loading:
        if settings not in _loaded:
            _loaded[settings] = Model(load_towers(settings))
        return _loaded[settings]


def load_towers(settings: EmbeddingSettings, precision: str | None = None) -> "Towers":
    """`precision` names a torch type for the image tower; the default is the fastest that the machine has."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # Finding the files comes first, so that a missing model is reported without the wait for torch.
        folder = None if settings.pretrained else model_folder(settings)
        from gamerec_platform.embedding.siglip import siglip_towers
        from gamerec_platform.embedding.towers import fastest_precision, open_clip_towers

        precision = precision or fastest_precision()
        if folder is None:
            return open_clip_towers(settings.model, settings.pretrained, precision)
        if (folder / OPEN_CLIP_CONFIG).is_file():
            return open_clip_towers(f"local-dir:{folder}", None, precision)
        return siglip_towers(folder, precision)
    except StepError:
        raise
    except Exception as error:  # The Hub client, open_clip, safetensors and tokenizers share no narrower base.
        raise unavailable(settings, error) from error
