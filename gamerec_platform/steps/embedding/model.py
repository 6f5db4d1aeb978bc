"""Where a model's files are and what identifies them; and one loaded model a process."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import HUB_PREFIX, SIGLIP, EmbeddingSettings, Processor
from gamerec_platform.steps.embedding.device import choose_device
from gamerec_platform.store.location import sha256_of

SIGLIP_COMMIT = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
SIGLIP_WEIGHTS, SIGLIP_TOKENIZER = "model.safetensors", "tokenizer.json"
OPEN_CLIP_CONFIG = "open_clip_config.json"
MODEL_FILE_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".json", ".model")


def model_identity(settings: EmbeddingSettings) -> str:
    """A name for the weights that is the same on every machine. It downloads nothing."""
    if settings.folder:
        files = sorted(path for path in _local_folder(settings).iterdir() if path.suffix in MODEL_FILE_SUFFIXES)
        digests = " ".join(_digest(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
        return f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}"
    if settings.pretrained:
        return f"{settings.model}@{settings.pretrained}"
    return "@".join(_repository(settings))


def model_folder(settings: EmbeddingSettings) -> Path:
    """The folder that holds the model's files, which are downloaded unless they are cached."""
    if settings.folder:
        return _local_folder(settings)
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

    repository, revision = _repository(settings)
    if settings.model != SIGLIP:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=["open_clip_*", "*.json", "*.txt"]))
    for name in (SIGLIP_TOKENIZER, SIGLIP_WEIGHTS):
        cached = try_to_load_from_cache(repository, name, revision=revision)
        path = cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision)
    return Path(path).parent


def unavailable(settings: EmbeddingSettings, cause: object) -> StepError:
    reason = str(cause).strip().partition("\n")[0].rstrip(".:") or type(cause).__name__
    return StepError(
        f"cannot load the embedding model {settings.folder or settings.model}: {reason}. "
        f"Run `hf download {SIGLIP} --revision {SIGLIP_COMMIT} --local-dir DIR` on a machine that reaches "
        "huggingface.co and set embedding.folder to a copy of DIR, or use --no-embed to go without a model"
    )


def _repository(settings: EmbeddingSettings) -> tuple[str, str]:
    if settings.model == SIGLIP:
        return SIGLIP, SIGLIP_COMMIT
    return settings.model.removeprefix(HUB_PREFIX), settings.revision or "main"


def _local_folder(settings: EmbeddingSettings) -> Path:
    folder = Path(str(settings.folder))
    if not folder.is_dir():
        raise unavailable(settings, "there is no such folder")
    return folder


@cache
def _digest(path: Path, size: int, mtime_ns: int) -> str:
    """The size and time are there to key the cache."""
    return sha256_of(path)


if TYPE_CHECKING:
    from gamerec_platform.steps.embedding.towers import Towers

_loading = threading.Lock()
_loaded: dict[tuple[EmbeddingSettings, bool], "Model"] = {}


class Model:
    """Gives unit-length float32 rows."""

    def __init__(self, towers: "Towers") -> None:
        self._towers = towers
        self.batch_size, self.is_siglip = towers.batch_size, towers.is_siglip

    def embed_images(self, files: Sequence[bytes]) -> np.ndarray:
        """The files are PNG or JPEG, of eight bits."""
        return self._in_batches(self._towers.encode_images, files)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._in_batches(self._towers.encode_texts, texts)

    def _in_batches(self, encode: Callable[[Sequence[Any]], np.ndarray], items: Sequence[Any]) -> np.ndarray:
        rows = np.empty((len(items), self._towers.width), np.float32)
        for start in range(0, len(items), self.batch_size):
            rows[start : start + self.batch_size] = encode(items[start : start + self.batch_size])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def load_model(settings: EmbeddingSettings, device: Processor = "auto") -> Model:
    if device == "cuda":  # It is refused even where "auto" has already loaded the model on the CPU.
        choose_device(device)
    with _loading:
        if (key := (settings, device == "cpu")) not in _loaded:
            _loaded[key] = Model(load_towers(settings, device=device))
        return _loaded[key]


def load_towers(settings: EmbeddingSettings, precision: str | None = None, device: Processor = "auto") -> "Towers":
    """`precision` names a torch type for the image tower; the default is the fastest that the machine has."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # Finding the files comes first, so that a missing model is reported without the wait for torch.
        folder = None if settings.pretrained else model_folder(settings)
        from gamerec_platform.steps.embedding.siglip import siglip_towers
        from gamerec_platform.steps.embedding.towers import Placement, open_clip_towers

        placement = Placement.of(device, precision)
        if folder is None:
            return open_clip_towers(settings.model, settings.pretrained, placement)
        if (folder / OPEN_CLIP_CONFIG).is_file():
            return open_clip_towers(f"local-dir:{folder}", None, placement)
        return siglip_towers(folder, placement)
    except StepError:
        raise
    except Exception as error:  # The Hub client, open_clip, safetensors and tokenizers share no narrower base.
        raise unavailable(settings, error) from error
