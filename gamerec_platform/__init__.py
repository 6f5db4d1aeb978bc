"""gamerec's public Python API. docs/python-api.md describes it; every other name in the package is private."""

from typing import TYPE_CHECKING

from gamerec_platform.errors import GamerecError

if TYPE_CHECKING:
    from gamerec_platform.api import Audit, Recording, find_recordings, open_catalog, open_recording

__all__ = ["Audit", "GamerecError", "Recording", "find_recordings", "open_catalog", "open_recording"]


def __getattr__(name: str) -> object:
    """Loaded on first use, so that `gamerec --help` need not wait for Arrow and FFmpeg."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gamerec_platform import api

    return getattr(api, name)
