"""An export as tensors of fixed shape, for PyTorch."""

import json
import math
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.recfunctions import structured_to_unstructured
from torch.utils.data import Dataset

from gamerec_platform.model.columns import MOUSE_COLUMNS
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.schemas import LOOK_COLUMNS, PAD_AXES, POSE_COLUMNS
from gamerec_platform.model.settings import load_settings
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.manifest import MANIFEST, Manifest
from gamerec_platform.outputs.export.named_actions import NAMED_ACTIONS
from gamerec_platform.outputs.export.options import AUDIO, EVENTS, HEARD, NORMALS, POSTHUD, SPLITS, STATE
from gamerec_platform.outputs.export.other_streams import CHANNELS, samples_a_row
from gamerec_platform.outputs.export.records import AXES, LENS_FIELDS, NAMED_FIELDS, PRESS_FIELDS
from gamerec_platform.outputs.loading.episodes import Episodes
from gamerec_platform.outputs.loading.geometry import Views, cameras_to_world
from gamerec_platform.outputs.loading.overlays import overlay
from gamerec_platform.outputs.loading.shards import Clips, Stretches
from gamerec_platform.outputs.loading.window import ExportFiles, Reader, Window
from gamerec_platform.store.storage import Storage

EXTRAS = ("rays", "flow", "moving", "hud")
FROM_DEPTH = {"flow", "moving"}


class ClipDataset(Dataset[dict[str, Any]]):
    """Windows of a `gamerec export`, in any format. docs/training.md lists the keys of an item."""

    action_names = (*AXES, *PRESS_FIELDS)
    named_actions = NAMED_ACTIONS

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | None = "train",
        *,
        rows: int | None = None,
        stride: int | None = None,
        step: int = 1,
        extras: Collection[str] = (),
        rank: int = 0,
        world_size: int = 1,
        config: str | os.PathLike[str] | None = None,
    ) -> None:
        if split not in (None, *SPLITS):
            raise UsageError(f"`split` is None or one of {', '.join(SPLITS)}")
        if not 0 <= rank < world_size:
            raise UsageError("`rank` counts from 0, and is below `world_size`")
        if not all(isinstance(n, int | np.integer) and n > 0 for n in (rows, stride, step) if n is not None):
            raise UsageError("`rows`, `stride` and `step` are whole numbers above 0")
        self._extras = {extras} if isinstance(extras, str) else set(extras)
        if not self._extras <= set(EXTRAS):
            raise UsageError(f"`extras` takes {', '.join(EXTRAS)}")
        storage = Storage(load_settings(None if config is None else Path(config)).storage)
        self._manifest, self._reader = _opened(storage, os.fspath(path), split)
        if (needing := self._extras & FROM_DEPTH) and not any(each.depth for each in self._manifest.sessions):
            raise UsageError(f"`{min(needing)}` is worked out from depth, and {path} has none; export it with --depth")

        self._rows, self._step = rows or max(1, self._manifest.rows_a_clip // step), step
        span, lengths = self._rows * step, self._reader.lengths
        self._stride = stride or span
        if len(lengths) and lengths.max() < span:
            kind = "stretch" if self._manifest.options.whole_stretches else "clip"
            advice = "" if kind == "stretch" else "; `export --whole-stretches` keeps longer ones"
            raise UsageError(f"a window spans {span:,} rows, and the longest {kind} has {lengths.max():,}{advice}")
        self._firsts = np.cumsum([0, *((lengths - span) // self._stride + 1).clip(0)])  # Each sample's first window.
        # DDP hangs unless every rank has as many, so the last ranks take the first windows again.
        self._places = range(rank, math.ceil(self._firsts[-1] / world_size) * world_size, world_size)

    def __len__(self) -> int:
        return len(self._places)

    def order(self, epoch: int, *, seed: int = 0, done: int = 0) -> list[int]:
        """Return this epoch's shuffled indices, less the first `done`. A DataLoader takes them as its `sampler`."""
        return np.random.default_rng((seed, epoch, self._places.start)).permutation(len(self))[done:].tolist()

    def __getitem__(self, index: int) -> dict[str, Any]:
        place = self._places[index] % self._firsts[-1]
        sample = int(np.searchsorted(self._firsts, place, side="right")) - 1
        start = int(place - self._firsts[sample]) * self._stride
        window = self._reader.read(sample, range(start, start + self._rows * self._step, self._step))
        session, pictures = window.session, torch.from_numpy(window.pictures)
        size = self._manifest.width, self._manifest.height
        box = session.picture_box or Box(0, 0, *size)
        is_picture = torch.from_numpy(box.placed(np.ones(box.size[::-1], bool), size, False).copy())
        item = {
            "pictures": pictures,
            "pictures_mask": is_picture,
            "duration_s": torch.from_numpy(self._grouped(window, ["duration_s"]).sum(axis=1)[:, 0]),
            "pose_is_metric": bool(session.pose_is_metric),
            "session_id": session.session_id,
            "title": session.title,
            "first_frame": int(window.records["source_frame"][0]),
            "caption": window.caption,
        }
        values = self._numbers(window)
        for name, own in (values | self._extra(values, window, pictures, is_picture)).items():
            item[f"{name}_mask"] = known = own.isfinite()
            item[name] = own == 1 if name in ("moving", "hud") else torch.where(known, own, 0)
        return item | self._streams(window)

    def _grouped(self, window: Window, names: Sequence[str]) -> np.ndarray:
        """Return rows × step × names."""
        values = structured_to_unstructured(window.records[list(names)], np.float32)
        return values.reshape(self._rows, self._step, len(names))

    def _numbers(self, window: Window) -> dict[str, torch.Tensor]:
        def at_any_time(names: Sequence[str]) -> np.ndarray:
            values = self._grouped(window, names)
            return np.where((values == 1).any(axis=1), np.float32(1), values.max(axis=1))

        lengths_s, pose = self._grouped(window, ["duration_s"]), self._grouped(window, POSE_COLUMNS)[:, 0]
        pushed = (self._grouped(window, PAD_AXES) * (lengths_s / lengths_s.sum(axis=1, keepdims=True))).sum(axis=1)
        values = {
            "action": np.hstack([self._grouped(window, MOUSE_COLUMNS).sum(axis=1), pushed, at_any_time(PRESS_FIELDS)]),
            "look_deg": self._grouped(window, LOOK_COLUMNS).sum(axis=1),
            "named_actions": at_any_time(NAMED_FIELDS),
            "pose": pose,
            "camera_to_world": cameras_to_world(pose),
            "intrinsics": self._grouped(window, LENS_FIELDS)[:, 0],
        }
        if self._manifest.options.depth:
            values["depth"] = _metres(window)
        return {name: torch.from_numpy(np.array(own)) for name, own in values.items()}

    def _extra(
        self, values: dict[str, torch.Tensor], window: Window, pictures: torch.Tensor, is_picture: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        # Depth in metres says nothing of a camera that travels in the game's own units.
        depth = values.get("depth") if window.session.pose_is_metric else None
        nothing = torch.tensor(torch.nan).expand(self._rows, *is_picture.shape)
        views = Views(values["camera_to_world"], values["intrinsics"], nothing if depth is None else depth)
        makers = {
            "rays": views.rays,
            "flow": views.flow,
            "moving": lambda: views.moving(self._manifest.options.fps / self._step),
            "hud": lambda: overlay(pictures).expand_as(nothing),
        }
        return {name: torch.where(is_picture, makers[name](), torch.nan) for name in EXTRAS if name in self._extras}

    def _streams(self, window: Window) -> dict[str, Any]:
        """Return those that the export has. A session without one gets zeros or nulls, and a false mask."""
        streams, item, step = self._manifest.options.streams, dict[str, Any](), self._step
        notes: list[Any] = window.notes or [{}] * (self._rows * step)
        for name in (name for name in (NORMALS, POSTHUD) if name in streams):
            item[name] = torch.from_numpy(window.others.get(name, np.zeros_like(window.pictures)))
            item[f"{name}_mask"] = torch.full((self._rows,), name in window.others)
        if AUDIO in streams:
            shape = self._rows, step * samples_a_row(self._manifest.options.fps), CHANNELS
            sound = np.zeros(shape, np.int16) if window.sound is None else window.sound.reshape(shape)
            item[AUDIO] = torch.from_numpy(sound.transpose(0, 2, 1) / np.float32(1 << 15))
            item[f"{AUDIO}_mask"] = torch.tensor([bool(row.get(HEARD)) for row in notes]).view(-1, step).all(dim=1)
        # These differ in length from row to row, and the default collate takes text.
        if EVENTS in streams:
            groups = ([row.get(EVENTS) for row in notes[first : first + step]] for first in range(0, len(notes), step))
            item[EVENTS] = json.dumps([None if None in own else sorted(set().union(*own)) for own in groups])
        if STATE in streams:
            item[STATE] = f"[{','.join(row.get(STATE) or 'null' for row in notes[::step])}]"
        return item


def _opened(storage: Storage, path: str, split: str | None) -> tuple[Manifest, Reader]:
    folder = storage.locate(path)
    if not (manifest := Manifest.read(folder)):
        raise UsageError(f"{path} holds no finished export: it lacks a readable {MANIFEST}")
    there = {entry.path: entry.size for entry in folder.walk()}
    for name, size in manifest.files.items():
        if (not name.endswith(".tar") or split in (None, name.split("/")[0])) and there.get(name) != size:
            raise ContentError((folder / name).uri, f"is missing, or has another size than {MANIFEST} gives")
    files, options = ExportFiles(storage, folder.uri, manifest.files), manifest.options
    reader = Episodes if options.format == "lerobot" else Stretches if options.whole_stretches else Clips
    return manifest, reader(files, manifest, split)


def _metres(window: Window) -> np.ndarray:
    """Relative depth counts as absent."""
    if window.depth is None or not (curve := window.session.depth) or not curve.is_metric:
        return np.full(window.pictures[:, 0].shape, np.nan, np.float32)
    if window.depth.dtype.kind == "f":
        return window.depth
    codes = np.arange(1 << 16)
    metres = np.expm1(np.log1p(curve.k) * codes.clip(max=curve.top_code) / curve.top_code) / curve.k * curve.far_m
    return np.where(codes <= curve.max_valid_code, metres, np.nan).astype(np.float32)[window.depth]
