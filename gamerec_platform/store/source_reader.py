"""Read a source file in blocks, and hash it on the way."""

import errno
import hashlib
import io
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from gamerec_platform.store.location import Location

BLOCK_BYTES = 4 << 20
CACHED_BLOCKS = 6  # enough for an MP4's head, its index at the tail, and audio that is stored ahead of its picture


class SourceReader(io.RawIOBase):
    """A seekable file. Blocks that are read in order feed the hash, so decoding and hashing share one pass."""

    def __init__(self, location: Location, size: int, on_block: Callable[[], None] = lambda: None) -> None:
        self.location, self.size = location, size
        self.failure: OSError | None = None
        """The I/O error met so far, if any. A decoder may swallow it, or report it as damaged content."""
        self._on_block = on_block
        self._position = 0
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._hash = hashlib.sha256()
        self._hashed_blocks = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        self._position = max(origin + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        target, filled = memoryview(buffer).cast("B"), 0
        while filled < len(target) and self._position < self.size:
            index, offset = divmod(self._position, BLOCK_BYTES)
            part = memoryview(self._block(index))[offset : offset + len(target) - filled]
            target[filled : filled + len(part)] = part
            filled += len(part)
            self._position += len(part)
        return filled

    def sha256(self) -> str:
        """Read whatever has not been hashed yet."""
        if self.failure:
            raise self.failure
        while self._hashed_blocks * BLOCK_BYTES < self.size:
            self._block(self._hashed_blocks)
        return self._hash.hexdigest()

    def _block(self, index: int) -> bytes:
        if index not in self._blocks:
            self._blocks[index] = self._fetch(index)
            while self._hashed_blocks in self._blocks:
                self._hash.update(self._blocks[self._hashed_blocks])
                self._hashed_blocks += 1
        self._blocks.move_to_end(index)
        if len(self._blocks) > CACHED_BLOCKS:
            self._blocks.popitem(last=False)
        return self._blocks[index]

    def _fetch(self, index: int) -> bytes:
        wanted = min(BLOCK_BYTES, self.size - index * BLOCK_BYTES)
        try:
            block = self.location.read_range(index * BLOCK_BYTES, wanted)
            if len(block) != wanted:
                raise OSError(errno.ESTALE, "the file changed while it was being read", self.location.uri)
        except OSError as error:
            self.failure = error
            raise
        self._on_block()
        return block
