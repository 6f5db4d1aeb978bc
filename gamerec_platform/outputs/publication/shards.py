"""Deal an export's clips into a publication's shards, which are of about one size whatever the sessions' lengths."""

import hashlib
import math
import tarfile
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from gamerec_platform.model.errors import StepError
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.options import SPLITS
from gamerec_platform.outputs.export.webdataset import StoredClip, stored_clips

SHARD_BYTES = 10**9  # The Hub advises this.
MOST_SHARDS_A_SPLIT = 9_999  # A folder on the Hub must stay under 10,000 files, so from there on the shards grow.
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
CHUNK_BYTES = 1 << 20


class Shard(NamedTuple):
    """Tar files join end to end, so a shard is read from the export's own, and takes no room until it is sent."""

    clips: Sequence[StoredClip]

    @property
    def size(self) -> int:
        return sum(clip.size for clip in self.clips) + len(END_OF_TAR)

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self._chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self._chunks())

    def _chunks(self) -> Iterator[bytes]:
        for clip in self.clips:
            with clip.tar.open("rb") as file:
                file.seek(clip.offset)
                for done in range(0, clip.size, CHUNK_BYTES):
                    yield file.read(min(CHUNK_BYTES, clip.size - done))
        yield END_OF_TAR


def shards_of(export: Path, manifest: Manifest) -> dict[str, Shard]:
    """Return the shards by name. The same export gives the same ones, so an upload can go on."""
    shards = {}
    for split in SPLITS:
        parts = [export / name for name in manifest.files if name.startswith(f"{split}/")]
        parts.sort(key=lambda part: [int(number) for number in part.stem.split("-")])
        for number, shard in enumerate(dealt([clip for part in parts for clip in stored_clips(part)])):
            shards[f"{split}/{number:05d}.tar"] = shard
    found, due = sum(len(shard.clips) for shard in shards.values()), sum(each.clips for each in manifest.sessions)
    if found != due:
        raise StepError(f"{export} is damaged: {found} of its {due} clips are there; delete it, and publish again")
    return shards


def dealt(clips: Sequence[StoredClip]) -> list[Shard]:
    """Return them in their order, cut into equal shares of the bytes. A clip goes where it begins."""
    *starts, total = accumulate((clip.size for clip in clips), initial=0)
    count = min(math.ceil(total / SHARD_BYTES), MOST_SHARDS_A_SPLIT)
    shares = groupby(zip(starts, clips, strict=True), lambda pair: pair[0] * count // total)
    return [Shard([clip for _, clip in share]) for _, share in shares]
