"""Hand freed memory back to the system. Arrow and NumPy have an allocator each, and neither can use the other's."""

import ctypes
import sys

import pyarrow as pa

SMALL_BYTES = 16_000_000  # For less, touching the same pages anew would cost more time than it is worth.
FRAME_BYTES = 1000  # A step holds about so much for each frame of a session.


def make_room(size_bytes: int) -> None:
    """Call this before work that will take about so much memory."""
    if size_bytes < SMALL_BYTES:
        return
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
