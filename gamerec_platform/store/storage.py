"""Turn a path or an s3:// address into a location, and read a source file there."""

import errno
import hashlib
import io
import math
import os
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.location import LocalLocation, Location

S3_ATTEMPTS = 5
REQUESTER_PAYS = {"x-amz-request-payer": "requester"}
S3Client = Callable[[StorageSettings], Any]


def once_a_process(make_client: S3Client) -> S3Client:
    """A forked worker that kept its parent's connections would read answers that are meant for its siblings."""
    cached = cache(make_client)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=cached.cache_clear)
    return cached


@once_a_process
def plain_s3_client(settings: StorageSettings) -> Any:
    """For `gamerec audit` and the Python API, which do without Dagster."""
    import boto3
    from botocore.config import Config

    config = Config(retries={"max_attempts": S3_ATTEMPTS, "mode": "standard"}, signature_version="s3v4")
    client = boto3.Session().client(
        "s3", endpoint_url=settings.endpoint_url, region_name=settings.region, config=config
    )
    return with_access(client, settings)


def with_access(client: Any, settings: StorageSettings) -> Any:
    """Without credentials, requests go unsigned, which a public bucket accepts."""
    import boto3
    from botocore import UNSIGNED

    if boto3.Session().get_credentials() is None:
        client.meta.events.register_first("choose-signer.s3", lambda **_: UNSIGNED)
        client.meta.events.register("after-call.s3", _explain("no AWS credentials were found"))
    elif settings.requester_pays:
        client.meta.events.register("before-call.s3", lambda params, **_: params["headers"].update(REQUESTER_PAYS))
    else:
        client.meta.events.register("after-call.s3", _explain("a requester-pays bucket needs storage.requester_pays"))
    return client


def _explain(hint: str) -> Callable[..., None]:
    """S3 does not say why it refuses."""

    def add_hint(http_response: Any, parsed: dict[str, Any], **_: Any) -> None:
        if http_response.status_code == HTTPStatus.FORBIDDEN:
            parsed["Error"]["Message"] = f"{parsed['Error'].get('Message')} ({hint})"

    return add_hint


@dataclass(frozen=True)
class Storage:
    """It holds no connection, so it can be handed to a child process."""

    settings: StorageSettings = field(default_factory=StorageSettings)
    s3_client: S3Client = plain_s3_client

    def link(self, file: Location, days: float) -> str:
        """A presigned address of an object in S3."""
        bucket, _, key = file.uri.removeprefix("s3://").partition("/")
        place = {"Bucket": bucket, "Key": key}
        return plain_s3_client(self.settings).generate_presigned_url("get_object", place, math.ceil(days * 86_400))

    def locate(self, uri: str | Path) -> Location:
        if not str(uri).startswith("s3://"):
            return LocalLocation(local_path(uri))
        from gamerec_platform.store.s3 import S3Location

        bucket, _, key = str(uri).removeprefix("s3://").partition("/")
        return S3Location(self.s3_client(self.settings), bucket, key.strip("/"))


def local_path(given: str | Path) -> Path:
    """Folders are resolved. A file that is a link keeps its own name and neighbours."""
    path = Path(os.path.normpath(Path(given).expanduser().absolute()))
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


# Read a source file in blocks, and hash it on the way.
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
