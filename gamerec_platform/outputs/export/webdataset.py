"""WebDataset: tar shards in a folder for each split, with one sample a clip."""

import hashlib
import json
import math
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.encoder import write_video
from gamerec_platform.outputs.export.plan import Clip, Plan, PlannedSession

CODE_TYPE, METRES_TYPE = "<u2", "<f4"


def write_part(
    draft: Path, plan: Plan, session: PlannedSession, part: int, clips: Iterable[Clip], footage: SessionClips
) -> None:
    shard = draft / session.description.split / f"{session.number:05d}-{part:03d}.tar"
    shard.parent.mkdir(parents=True, exist_ok=True)
    member, video = draft / "member", draft / "video"  # on disk, since a long clip may not fit in memory
    width, height = plan.size
    with tarfile.open(shard, "w") as tar:
        for clip in clips:
            key = f"{session.number:05d}-{clip.first_frame:08d}"
            sample = session.description.model_dump() | {
                "first_frame": clip.first_frame,
                "end_frame": clip.end_frame,
                "fps": plan.options.fps,
                "width": width,
                "height": height,
                "rows": clip.rows.to_pydict(),
            }
            if clip.picked:
                sample |= {"clip_id": clip.picked.id_in(session.description), "caption": clip.picked.caption}
            write_video(video, footage.pictures(clip), plan.size, plan.options.fps)
            with video.open("rb") as file:  # A decoder may conceal damage without a word.
                sample["mp4_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
            member.write_text(json.dumps(sample, separators=(",", ":")), "ascii")
            _move_into(tar, member, f"{key}.json")
            _move_into(tar, video, f"{key}.mp4")
            if session.description.depth:
                _write_depth(member, footage.depth_maps(clip), (len(clip.rows), height, width))
                _move_into(tar, member, f"{key}.depth.npz")


class StoredClip(NamedTuple):
    """A clip's members, which lie side by side in a tar file with their headers."""

    key: str
    tar: Path
    offset: int
    size: int

    def member(self, suffix: str) -> bytes:
        with self.tar.open("rb") as file:
            file.seek(self.offset)
            with tarfile.open(fileobj=file, mode="r:") as tar:
                content = tar.extractfile(next(each for each in tar if each.name == f"{self.key}.{suffix}"))
                assert content
                return content.read()


def stored_clips(path: Path) -> list[StoredClip]:
    clips = []
    with tarfile.open(path) as tar:
        for key, own in groupby(tar, lambda member: member.name.partition(".")[0]):
            members = list(own)
            first, last = members[0], members[-1]
            end = last.offset_data + math.ceil(last.size / tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE
            clips.append(StoredClip(key, path, first.offset, end - first.offset))
    return clips


def _write_depth(path: Path, maps: Iterable[tuple[np.ndarray, np.ndarray | None]], shape: tuple[int, ...]) -> None:
    """Like `np.savez_compressed`, but one map at a time. A zip takes one member at a time, so the second one waits."""
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        tempfile.TemporaryFile(dir=path.parent) as waiting,
    ):

        def opened(name: str, kind: str) -> IO[bytes]:
            array = archive.open(f"{name}.npy", "w", force_zip64=True)
            np.lib.format.write_array_header_1_0(array, {"descr": kind, "fortran_order": False, "shape": shape})
            return array

        with opened("codes", CODE_TYPE) as array:
            for codes, metres in maps:
                array.write(codes.astype(CODE_TYPE, copy=False).tobytes())
                waiting.write(b"" if metres is None else metres.astype(METRES_TYPE).tobytes())
        if waiting.tell():
            waiting.seek(0)
            with opened("metres", METRES_TYPE) as array:
                shutil.copyfileobj(waiting, array)


def _move_into(tar: tarfile.TarFile, file: Path, name: str) -> None:
    """With no owner and no time, which would name the user and differ from run to run."""
    entry = tarfile.TarInfo(name)
    entry.size = file.stat().st_size
    with file.open("rb") as content:
        tar.addfile(entry, content)
    file.unlink()
