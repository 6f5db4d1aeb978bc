"""A session's logs, binned to the frames of its video."""

from gamerec_platform.streams.stage import read_streams

VERSION = 2

__all__ = ["VERSION", "read_streams"]
