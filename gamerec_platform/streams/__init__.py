"""A session's logs, binned to the frames of its video."""

from gamerec_platform.streams.stage import read_streams

__all__ = ["read_streams"]
