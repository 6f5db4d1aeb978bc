"""Where a model's files are, and what identifies them."""

import hashlib
from functools import cache
from pathlib import Path

from gamerec_platform.errors import StepError
from gamerec_platform.settings.analysis import HUB_PREFIX, SIGLIP, EmbeddingSettings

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
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
