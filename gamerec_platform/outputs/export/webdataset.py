"""WebDataset: tar shards in a folder for each split, with one sample a clip."""

import json
import math
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import yaml

from gamerec_platform.outputs.card.of_export import describe_export
from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.encoder import write_video
from gamerec_platform.outputs.export.folder import ExportFolder
from gamerec_platform.outputs.export.options import AUDIO, EVENTS, NORMALS, POSTHUD, SPLITS, STATE, ExportOptions
from gamerec_platform.outputs.export.other_streams import notes_of
from gamerec_platform.outputs.export.plan import Clip, Description, Plan, PlannedSession
from gamerec_platform.outputs.export.records import records_of_rows
from gamerec_platform.outputs.export.stretches import SEEK, packet_addresses, write_index, write_pieces, write_seek
from gamerec_platform.store.location import sha256_of

ABOUT, VIDEO, SOUND = "json", "mp4", "wav"
DEPTH, DEPTH_PIECES, NOTES = "depth.npz", "depth.zst", "notes.zst"
MEMBERS = (ABOUT, VIDEO, DEPTH, DEPTH_PIECES, f"{NORMALS}.{VIDEO}", f"{POSTHUD}.{VIDEO}", SOUND, NOTES, SEEK)
CODE_TYPE, METRES_TYPE = "<u2", "<f4"


def write_part(
    draft: Path, plan: Plan, session: PlannedSession, part: int, clips: Iterable[Clip], footage: SessionClips
) -> None:
    shard = draft / session.description.split / f"{session.number:05d}-{part:03d}.tar"
    shard.parent.mkdir(parents=True, exist_ok=True)
    (members := draft / "members").mkdir(exist_ok=True)  # They wait on disk, since a long clip may not fit in memory.
    with tarfile.open(shard, "w") as tar:
        for clip in clips:
            _write_members(members, plan, session.description, clip, footage)
            for suffix in (suffix for suffix in MEMBERS if (members / suffix).exists()):
                _move_into(tar, members / suffix, f"{session.number:05d}-{clip.first_frame:08d}.{suffix}")


def _write_members(folder: Path, plan: Plan, session: Description, clip: Clip, footage: SessionClips) -> None:
    (width, height), options = plan.size, plan.options
    sample = session.model_dump() | {
        "first_frame": clip.first_frame,
        "end_frame": clip.end_frame,
        "fps": options.fps,
        "width": width,
        "height": height,
        "rows": clip.rows.to_pydict(),
        "caption": clip.caption,
    }
    if clip.picked:
        sample["clip_id"] = clip.picked.id_in(session)
    videos = {VIDEO: footage.pictures(clip)} | {f"{k}.{VIDEO}": v for k, v in footage.other_pictures(clip).items()}
    for suffix, pictures in videos.items():
        write_video(folder / suffix, pictures, plan.size, options.fps)
        sample[f"{suffix}_sha256"] = sha256_of(folder / suffix)  # A decoder may conceal damage without a word.
    if footage.sound:
        footage.sound.write(folder / SOUND, clip.first_frame, clip.end_frame, len(clip.rows), options.fps)
    if options.whole_stretches:
        addresses = {suffix: packet_addresses(folder / suffix) for suffix in videos}
        if session.depth:
            maps = (codes.astype(CODE_TYPE, copy=False).tobytes() for codes, _ in footage.depth_maps(clip))
            addresses[DEPTH_PIECES] = write_pieces(folder / DEPTH_PIECES, maps)
        if {AUDIO, EVENTS, STATE}.intersection(session.streams):
            addresses[NOTES] = write_pieces(folder / NOTES, notes_of(clip.rows))
        sample["seek_type"] = write_seek(folder / SEEK, records_of_rows(clip.rows, session), addresses)
        sample["captions"] = [each._asdict() for each in clip.captions]
    elif session.depth:
        _write_depth(folder / DEPTH, footage.depth_maps(clip), (len(clip.rows), height, width))
    (folder / ABOUT).write_text(json.dumps(sample, separators=(",", ":")), "ascii")


def suffixes_of(session: Description, options: ExportOptions) -> set[str]:
    """Return those of the members that each of the session's samples has."""
    whole, streams = options.whole_stretches, set(session.streams)
    suffixes = {ABOUT, VIDEO, *(f"{name}.{VIDEO}" for name in streams & {NORMALS, POSTHUD})}
    has = {
        DEPTH_PIECES if whole else DEPTH: bool(session.depth),
        SOUND: AUDIO in streams,
        NOTES: whole and bool(streams & {AUDIO, EVENTS, STATE}),
        SEEK: whole,
    }
    return suffixes | {suffix for suffix in has if has[suffix]}


def loading_fields(sessions: Sequence[Description], options: ExportOptions) -> dict[str, Any]:
    """Return what a README tells `datasets`. Sessions differ, so it cannot infer the features from the first few."""
    arrays = {"codes": "uint16", "metres": "float32"}
    kinds: dict[str, dict[str, Any]] = {
        ABOUT: {"dtype": "json"},
        DEPTH: {"struct": [{"name": name, "list": {"list": {"list": kind}}} for name, kind in arrays.items()]},
    }
    suffixes = set().union(*(suffixes_of(session, options) for session in sessions))
    features: list[dict[str, Any]] = [{"name": name, "dtype": "string"} for name in ("__key__", "__url__")]
    features += [{"name": name} | kinds.get(name, {"dtype": "binary"}) for name in MEMBERS if name in suffixes]
    filled = {session.split for session in sessions}
    files = [{"split": split, "path": f"{split}/*.tar"} for split in SPLITS if split in filled]
    return {"configs": [{"config_name": "default", "data_files": files}], "dataset_info": {"features": features}}


def finish(folder: ExportFolder, plan: Plan, sessions: Sequence[Description], shards: Sequence[str]) -> dict[str, int]:
    """Write what loaders read before any shard, and return those files with their sizes."""
    with folder.draft("tables") as draft:
        fields = yaml.safe_dump(loading_fields(sessions, plan.options), sort_keys=False)
        (draft / "README.md").write_text(f"---\n{fields}---\n\n{describe_export(plan.options)}", "utf-8")
        if plan.options.whole_stretches:
            write_index(folder.path, shards, draft)
        return folder.publish(draft)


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
