"""An export as tensors of fixed shape, for PyTorch."""

import hashlib
import io
import json
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from av.video.reformatter import VideoReformatter
from torch.utils.data import Dataset

from gamerec_platform.layouts.keys import BUTTONS, CHARACTER_KEYS, PAD_BUTTONS, is_unplaced
from gamerec_platform.media.images import decode_image
from gamerec_platform.model.columns import MOUSE_COLUMNS
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.schemas import FRAMES, PAD_AXES, conform
from gamerec_platform.model.wording import listed
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.lerobot.features import Vocabulary, row_features
from gamerec_platform.outputs.export.lerobot.parts import DATA, DEPTH, EPISODES, INFO, PICTURE, VIDEO
from gamerec_platform.outputs.export.manifest import MANIFEST, ExportedSession, Manifest
from gamerec_platform.outputs.export.options import SPLITS
from gamerec_platform.steps.frame_tables.step import MASK_KEYS

AXES = (*MOUSE_COLUMNS, *PAD_AXES)
PRESSES = {"key": MASK_KEYS, "button": BUTTONS, "pad": PAD_BUTTONS}
Columns = dict[str, np.ndarray]  # each (rows,), under LeRobot's names, with NaN for what is absent
Members = dict[str, tuple[int, int]]  # The offset and the size of each of a clip's files in its shard, by suffix.


@dataclass(frozen=True)
class _Clip:
    session: ExportedSession
    first_frame: int
    caption: str
    pictures: np.ndarray
    columns: Columns
    codes: np.ndarray | None
    metres: np.ndarray | None = None


class ClipDataset(Dataset[dict[str, Any]]):
    """The clips of a `gamerec export`, in either format. docs/python-api.md lists the keys of an item."""

    action_names = (*AXES, *(f"{device}.{name}" for device, names in PRESSES.items() for name in names))

    def __init__(
        self, path: str | os.PathLike[str], split: str | None = "train", *, rank: int = 0, world_size: int = 1
    ) -> None:
        if not (manifest := Manifest.read(folder := Path(path))):
            raise UsageError(f"{path} holds no finished export: it lacks a readable {MANIFEST}")
        if split not in (None, *SPLITS) or not 0 <= rank < world_size:
            raise UsageError(f"`split` is None or one of {', '.join(SPLITS)}, and `rank` is below `world_size`")
        self._manifest = manifest
        for name, size in manifest.files.items():
            is_needed = not name.endswith(".tar") or split in (None, name.split("/")[0])
            if is_needed and (not (folder / name).is_file() or (folder / name).stat().st_size != size):
                raise ContentError(str(folder / name), f"is missing, or has another size than {MANIFEST} gives")
        self._reader = (_Episodes if manifest.options.format == "lerobot" else _Shards)(folder, manifest, split)
        self._places = range(rank, len(self._reader.clips), world_size)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> dict[str, Any]:
        clip = self._reader.read(self._places[index])
        columns, absent = clip.columns, np.full(len(clip.pictures), np.nan, np.float32)
        up = {
            device: reduce(np.fmax, (0 * columns[key] for key in columns if key.startswith(f"{device}_held.")), absent)
            for device in PRESSES
        }
        # A character of unknown place may be on any key that types one.
        unplaced = (own for key, own in columns.items() if key.startswith("key_") and is_unplaced(key.split(".", 1)[1]))
        is_unsure = reduce(np.fmax, unplaced, absent) == 1

        def pressed(device: str, name: str) -> np.ndarray:
            """An export lists only the keys that it holds; any other is up wherever its device is known."""
            down = np.fmax(*(columns.get(f"{device}_{edge}.{name}", up[device]) for edge in ("held", "pressed")))
            return np.where(is_unsure & (down == 0), np.nan, down) if name in CHARACTER_KEYS else down

        actions = [columns.get(name, absent) for name in AXES]
        actions += [pressed(device, name) for device, names in PRESSES.items() for name in names]
        arrays = {
            "action": np.column_stack(actions),
            "pose": np.column_stack(
                [columns[name] for name in FRAMES.names if name.startswith("pos_") or name.endswith("_deg")]
            ),
            "intrinsics": np.column_stack([columns[name] for name in ("fx", "fy", "cx", "cy")]),
        }
        if self._manifest.options.depth:
            arrays["depth"] = _metres(clip)
        item: dict[str, Any] = {"pictures": torch.from_numpy(clip.pictures).permute(0, 3, 1, 2).contiguous()}
        for name, values in arrays.items():
            item[f"{name}_mask"] = torch.from_numpy(known := np.isfinite(values))
            item[name] = torch.from_numpy(np.where(known, values, 0).astype(np.float32))
        height, width = clip.pictures.shape[1:3]
        box = clip.session.picture_box or Box(0, 0, width, height)
        is_picture = box.placed(np.ones(box.size[::-1], bool), (width, height), False)
        return item | {
            "pictures_mask": torch.from_numpy(np.ascontiguousarray(is_picture)),
            "duration_s": torch.from_numpy(columns["duration_s"].astype(np.float32)),
            "pose_is_metric": bool(clip.session.pose_is_metric),
            "session_id": clip.session.session_id,
            "title": clip.session.title,
            "first_frame": clip.first_frame,
            "caption": clip.caption,
        }


def _metres(clip: _Clip) -> np.ndarray:
    """Relative depth counts as absent."""
    if clip.codes is None or not (curve := clip.session.depth) or not curve.is_metric:
        return np.full(clip.pictures.shape[:3], np.nan, np.float32)
    if clip.metres is not None:
        return clip.metres
    codes = np.arange(1 << 16)
    metres = np.expm1(np.log1p(curve.k) * codes.clip(max=curve.top_code) / curve.top_code) / curve.k * curve.far_m
    return np.where(codes <= curve.max_valid_code, metres, np.nan).astype(np.float32)[clip.codes]


def _decoded(file: Any, count: int, from_s: float = 0, fps: int = 1) -> np.ndarray:
    """On one thread, with a scaler of its own: the threads of PyAV's shared one do not survive a fork."""
    with av.open(file, format="mp4") as container:
        container.streams.video[0].codec_context.thread_count, scaler = 1, VideoReformatter()
        container.seek(int(from_s * av.time_base))
        frames = list(islice((each for each in container.decode(video=0) if each.time > from_s - 0.5 / fps), count))
        if len(frames) < count or any(frame.is_corrupt for frame in frames):
            raise ValueError("a clip's pictures are lost or spoilt")
        return np.stack([scaler.reformat(frame, format="rgb24", threads=1).to_ndarray() for frame in frames])


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ContentError(str(file), f"is damaged ({error}); export or fetch it again") from error


def _named(features: Mapping[str, tuple[Sequence[str], np.ndarray]]) -> Columns:
    return {name: own for names, values in features.values() for name, own in zip(names, values.T, strict=True)}


def _members_of(shard: Path) -> list[Members]:
    """For each clip. A tar file has no index, and zeros look like its end."""
    clips: dict[str, Members] = {}
    end = 0
    with _blaming(shard), tarfile.open(shard) as tar:
        for member in tar:
            key, _, kind = member.name.partition(".")
            clips.setdefault(key, {})[kind] = member.offset_data, member.size
            end = member.offset_data + member.size
        if not clips or shard.stat().st_size - end > tarfile.RECORDSIZE + 2 * tarfile.BLOCKSIZE:
            raise ValueError(f"its clips end at byte {end:,}, which is too early")
    return list(clips.values())


class _Shards:
    def __init__(self, folder: Path, manifest: Manifest, split: str | None) -> None:
        self._manifest, self._sessions = manifest, {each.session_id: each for each in manifest.sessions}
        names = [Path(name) for name in manifest.files if name.endswith(".tar") and split in (None, name.split("/")[0])]
        # An export's shard holds a part of one session, and a publication's may hold many sessions.
        names.sort(key=lambda name: (SPLITS.index(name.parts[0]), *map(int, name.stem.split("-"))))
        self.clips = [(folder / name, members) for name in names for members in _members_of(folder / name)]
        found = sum(len(members) for _, members in self.clips)
        due = sum(each.clips * (3 if each.depth else 2) for each in manifest.sessions if split in (None, each.split))
        if found != due:  # Only a few kilobytes at a shard's end can be lost in this way.
            cause = f"one of {listed(names, 10)} is damaged: {found} of the clips' {due} files are there"
            raise ContentError(str(folder), f"{cause}; export or fetch it again")

    def read(self, place: int) -> _Clip:
        with _blaming(self.clips[place][0]):
            return self._read(*self.clips[place])

    def _read(self, shard: Path, members: Members) -> _Clip:
        data = {}
        with shard.open("rb") as file:
            for kind, (offset, size) in members.items():
                file.seek(offset)
                data[kind] = io.BytesIO(file.read(size))
        about = json.load(data["json"])
        if about.get("mp4_sha256") not in (None, hashlib.sha256(data["mp4"].getbuffer()).hexdigest()):
            raise ValueError("a clip's pictures are not those that were written")
        session = self._sessions[about["session_id"]]
        rows = conform(
            FRAMES, {name: pa.array(values, FRAMES.field(name).type) for name, values in about["rows"].items()}
        )
        used = Vocabulary.of([rows])
        vocabulary = Vocabulary(sorted({*used.keys, *MASK_KEYS}), used.buttons, [], used.pad_buttons)
        features = row_features(rows, session, vocabulary, with_depth=False)
        columns = _named({key: (each.names, each.values) for key, each in features.items() if each.names})
        depth = dict(np.load(data["depth.npz"])) if "depth.npz" in data else {}  # Reading it checks it.
        if not (session.depth and session.depth.is_metric):
            depth = {}
        pictures = _decoded(data["mp4"], len(rows))
        return _Clip(
            session,
            about["first_frame"],
            about.get("caption") or "",
            pictures,
            columns,
            depth.get("codes"),
            depth.get("metres"),
        )


class _Episodes:
    def __init__(self, folder: Path, manifest: Manifest, split: str | None) -> None:
        self._folder, self._manifest = folder, manifest
        self._sessions = {each.session_id: each for each in manifest.sessions}
        features = json.loads((folder / INFO).read_bytes())["features"]
        self._names = {
            key: features[key]["names"] for key in ("action", "observation.state", "scroll", "intrinsics", "duration_s")
        }
        with _blaming(folder / EPISODES):
            episodes = pq.ParquetFile(folder / EPISODES).read().to_pylist()
        self.clips = [row for row in episodes if split in (None, row["split"])]

    def read(self, place: int) -> _Clip:
        episode, count, fps = self.clips[place], self._manifest.rows_a_clip, self._manifest.options.fps
        session, video = self._sessions[episode["session_id"]], f"videos/{PICTURE}"
        from_s = episode[f"{video}/from_timestamp"]
        data = self._folder / DATA.format(
            chunk_index=episode["data/chunk_index"], file_index=episode["data/file_index"]
        )
        with _blaming(data), pq.ParquetFile(data) as file:
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            first, last = np.searchsorted(ends, (start := round(from_s * fps)) + np.array([0, count - 1]), side="right")
            rows = file.read_row_groups(range(first, last + 1), [*self._names, *[DEPTH] * bool(session.depth)])
        rows = rows.slice(start - (ends[first - 1] if first else 0), count)
        columns = _named({key: (names, np.vstack(rows[key].to_numpy())) for key, names in self._names.items()})
        codes = np.stack([decode_image(image["bytes"]) for image in rows[DEPTH].to_pylist()]) if session.depth else None
        path = VIDEO.format(
            video_key=PICTURE, chunk_index=episode[f"{video}/chunk_index"], file_index=episode[f"{video}/file_index"]
        )
        with _blaming(self._folder / path), (self._folder / path).open("rb") as pictures:
            decoded = _decoded(pictures, count, from_s, fps)
        return _Clip(session, episode["first_frame"], episode.get("caption") or "", decoded, columns, codes)
