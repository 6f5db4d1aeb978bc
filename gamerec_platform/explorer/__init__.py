"""`explorer.html`: a release's maps, frames and scores in one file that needs no network."""

from gamerec_platform.explorer.page import write_explorer

__all__ = ["write_explorer"]
