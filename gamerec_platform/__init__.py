"""gamerec's public Python API. docs/python-api.md describes it; every other name in the package is private."""

import importlib
from typing import TYPE_CHECKING

from gamerec_platform.model.errors import GamerecError

if TYPE_CHECKING:
    from gamerec_platform.api import Audit, Excerpt, Recording, find_recordings, open_catalog, open_recording
    from gamerec_platform.orchestration.graph import build_definitions
    from gamerec_platform.outputs.loading.dataset import ClipDataset

__all__ = [
    "Audit",
    "ClipDataset",
    "Excerpt",
    "GamerecError",
    "Recording",
    "build_definitions",
    "find_recordings",
    "open_catalog",
    "open_recording",
]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that `gamerec --help` need not wait for Arrow and FFmpeg."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"build_definitions": "orchestration.graph", "ClipDataset": "outputs.loading.dataset"}.get(name, "api")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
