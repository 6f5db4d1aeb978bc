"""One session's clips: where they lie, their rows at the export's rate, and their pictures."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Self

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.keys import BUTTONS, is_known, is_unplaced
from gamerec_platform.media.depth import CODES, depth_codes, depth_values, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import (
    BUTTON_COLUMNS,
    KEY_COLUMNS,
    MOUSE_COLUMNS,
    PAD_COLUMNS,
    STREAM_COLUMNS,
    cuts,
    flattened,
    gathered,
    masked,
    renamed,
    runs,
    spanned,
)
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES
from gamerec_platform.outputs.export.encoder import converter
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.options import UNBOUND_KEYS
from gamerec_platform.outputs.export.plan import Clip, Picked, Plan, PlannedSession

# Where a session's clips lie, and which of its frames they show.
LONGEST_STEP = 2.5  # in intervals of the export: a clip may span one dropped frame, but not two
TIE_S = 1e-6
HELD = ("keys", "buttons", "pad_buttons")
AT_ANY_TIME = ("keys_down", "keys_up", "buttons_down", "buttons_up", "actions", "pad_buttons_down", "pad_buttons_up")
PRESSES = (*KEY_COLUMNS, *BUTTON_COLUMNS)
ONLY_WHERE_PRESENT = (PAD_COLUMNS, ("focal_scale",))  # so that other sessions' rows keep their shape


def usable_rows(frames: pa.Table, streams: Iterable[tuple[np.ndarray, int]] = ()) -> np.ndarray:
    """The rows whose input leads from their picture to the next. `streams` has each one's shifts and its length."""
    usable = np.append(~cuts(frames)[1:], False)
    for shifts, length in streams:
        source = np.arange(len(frames)) + shifts
        usable &= (source >= 0) & (source < length) & (np.diff(shifts, append=shifts[-1:]) == 0)
    return usable


def cut_clips(times_s: np.ndarray, usable: np.ndarray, fps: int, rows: int) -> np.ndarray:
    """A line for each clip: the frames that it shows, and then the frame that its last row leads to."""
    clips = [np.empty((0, rows + 1), np.int64)]
    stretches = runs(usable)
    for start, end in stretches[np.diff(stretches).ravel() >= rows]:
        shown = start + _nearest_to_ticks(times_s[start : end + 1] - times_s[start], fps)
        for first, last in runs(np.diff(times_s[shown]) <= LONGEST_STEP / fps):
            clips.append(shown[np.arange(first, last - rows + 1, rows)[:, None] + np.arange(rows + 1)])
    return np.concatenate(clips)


def _nearest_to_ticks(times_s: np.ndarray, fps: int) -> np.ndarray:
    """The frames that some tick lies nearest to, each once. A tie goes to the earlier frame."""
    steps = np.diff(times_s)
    reach_s = times_s + np.append(steps, steps[-1]) / 2 + TIE_S
    return np.flatnonzero(np.diff(np.floor(reach_s * fps), prepend=-1))


def merge_rows(frames: pa.Table, starts: np.ndarray, ends: np.ndarray) -> pa.Table:
    """One row for each range of frames. A sum or a union with an unknown part is unknown."""
    parts, owners = spanned(starts, ends), np.repeat(np.arange(len(starts)), ends - starts)
    times_s = frames["t_s"].to_numpy()
    columns = {"frame": starts, "t_s": times_s[starts], "duration_s": times_s[ends] - times_s[starts]}
    for name in MOUSE_COLUMNS:
        columns[name] = _finite(np.bincount(owners, frames[name].to_numpy()[parts], len(starts)))
    for name in (name for name in PAD_AXES if name in frames.column_names):
        lengths_s = times_s[parts + 1] - times_s[parts]
        summed = np.bincount(owners, frames[name].to_numpy()[parts] * lengths_s, len(starts))
        columns[name] = _finite((summed / np.bincount(owners, lengths_s, len(starts))).round(9))
    for name in (name for name in HELD if name in frames.column_names):
        columns[name] = frames[name].take(ends - 1)
    for name in (name for name in AT_ANY_TIME if name in frames.column_names):
        lists = frames[name].take(parts)
        places, names = flattened(lists)
        unknown = np.bincount(owners, np.asarray(pc.is_null(lists)), len(starts))
        columns[name] = masked(gathered(len(starts), owners[places], names), unknown == 0)
    for name in (name for name in STREAM_COLUMNS["pose"] if name in frames.column_names):
        columns[name] = _finite(frames[name].to_numpy()[starts])
    return pa.table(columns)


def count_presses(rows: pa.Table) -> int:
    return sum(len(pc.list_flatten(rows[name])) for name in ("keys_down", "buttons_down"))


def _finite(values: np.ndarray) -> pa.Array:
    """Tables that an earlier release stored can hold numbers that would be infinite in 32 bits."""
    return pa.array(values, pa.float64(), mask=~(np.abs(values) < np.finfo(np.float32).max))


class SessionClips:
    """Asking for the clips in order decodes each stream once, from front to back."""

    def __init__(self, plan: Plan, session: PlannedSession, threads: int = 0) -> None:
        self._plan, self._session = plan, session
        source, self._files = session.source, ExitStack()
        keyframes = source.index.table("keyframes")
        self._video = self._files.enter_context(Footage(source.root, source.recording, "video", keyframes, threads))
        self._depth = self._files.enter_context(Footage(source.root, source.recording, "depth", keyframes, threads))
        self._repair = Repair.of(source.audit.facts)
        self._depth_shifts = self._repair.lags("depth", source.tables.rows["frames"])
        self._convert = converter(plan.size, session.description.picture_box, source.clearance.blanks)
        self.presses_dropped = 0
        self.barred_frames: dict[str, int] = {}  # A frame counts for the first bar that holds it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()

    def cut(self) -> list[Clip]:
        options, description, tables = self._plan.options, self._session.description, self._session.source.tables
        frames, barred = self._session.source.clearance.rows()
        lags = [(self._repair.lags(stream, len(frames)), len(frames)) for stream in ("pose", "input")]
        if description.depth:
            lags.append((self._depth_shifts, self._depth.frames))
        usable, length = usable_rows(frames, lags) & ~self._kept_in(frames, barred), options.clip_rows
        for group in ONLY_WHERE_PRESENT:
            if all(frames[name].null_count == len(frames) for name in group):
                frames = frames.drop_columns(list(group))
        times_s, shown = frames["t_s"].to_numpy(), list[tuple[np.ndarray, Picked | None]]()
        wanted: Sequence[Picked | None] = self._session.source.picked or (None,)
        for picked in wanted:
            start, end = picked[:2] if picked else (0, len(frames))
            own = cut_clips(times_s[start:], np.append(usable[start:end], False), options.fps, length)
            shown += [
                (start + line, picked and picked._replace(caption=self._plan.scrub(picked.caption))) for line in own
            ]
        if not shown:
            return []
        lines = np.array([line for line, _ in shown])
        rows = merge_rows(frames, lines[:, :-1].ravel(), lines[:, 1:].ravel())
        if UNBOUND_KEYS in options.without and (bound := set(tables.table("key_bindings")["key"].to_pylist())):
            if bound.isdisjoint(BUTTONS):  # bindings that list only keys say nothing of what the mouse does
                bound.update(BUTTONS)
            presses = count_presses(rows)
            # A character of unknown place may be a bound key, so a stand-in keeps the mask that it causes.
            rows = renamed(rows, PRESSES, lambda key: key if key in bound else "\ufffd" if is_unplaced(key) else None)
            self.presses_dropped = presses - count_presses(rows)
        if options.anonymize:
            named = (*PRESSES, *(name for name in PAD_PRESSES if name in rows.column_names))
            rows = renamed(rows, named, lambda key: key if is_known(key) else self._plan.scrub(key))
            rows = renamed(rows, ("actions",), self._plan.scrub)
        return [
            Clip(int(line[0]), int(line[-1]), rows.slice(n * length, length), own)
            for n, (line, own) in enumerate(shown)
        ]

    def _kept_in(self, frames: pa.Table, barred: dict[Bar, np.ndarray]) -> np.ndarray:
        """The frames that may not leave: the gate's own, the copies among them, and damage that no audit has seen."""
        source, times_s = self._session.source, frames["t_s"].to_numpy()
        if frames["is_damaged"].null_count:
            barred[Bar.MISALIGNED] |= self._damaged_now(len(frames))
        barred[Bar.DUPLICATES] = np.zeros(len(frames), bool)
        for start_s, end_s in source.copied_s:
            barred[Bar.DUPLICATES] |= (start_s <= times_s) & (times_s < end_s)
        kept_in, wanted = np.zeros(len(frames), bool), np.full(len(frames), not source.picked)
        for start, end, _ in source.picked or ():
            wanted[start:end] = True
        for bar, flags in barred.items():
            if count := int((flags & wanted & ~kept_in).sum()):
                self.barred_frames[str(bar)] = count
            kept_in |= flags
        return kept_in

    def _damaged_now(self, frames: int) -> np.ndarray:
        """A quick audit, or that of an earlier release, has not looked at every frame."""
        streams: list[tuple[Footage, np.ndarray | int]] = [(self._video, 0)]
        if self._session.description.depth:
            streams.append((self._depth, self._depth_shifts))
        damaged = np.zeros(frames, bool)
        for stream, shift in streams:
            for _ in stream.read(0, stream.frames):
                pass
            damaged |= np.isin(np.arange(frames) + shift, stream.damaged_frames())
        return damaged

    def pictures(self, clip: Clip) -> Iterator[av.VideoFrame]:
        return map(self._convert, _shown(self._video, clip, 0))

    def depth_maps(self, clip: Clip) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Each one's codes; and its distances too, where a mapping's files hold more than codes can."""
        recording, size = self._session.source.recording, self._plan.size
        assert recording.depth
        box = self._session.description.picture_box or Box(0, 0, *size)
        fine = self._repair.encoding(recording.depth).in_16_bits()
        for frame in _shown(self._depth, clip, int(self._depth_shifts[clip.first_frame])):
            if values := recording.depth_values:
                metres = self._repair.metres(values.metres(depth_values(frame, "depth")), recording.depth)
                metres = box.placed(resize_codes(metres, *box.size), size, np.nan)
                yield fine.codes(metres), metres
            else:
                codes = self._repair.depth(depth_codes(frame, "depth", recording), recording.depth)
                yield box.placed(resize_codes(codes, *box.size), size, CODES - 1), None


def _shown(footage: Footage, clip: Clip, shift: int) -> Iterator[av.VideoFrame]:
    """It reads on to the clip's end, where the next one starts without a seek."""
    wanted = set(clip.rows["frame"].to_pylist())
    for number, frame in footage.read(clip.first_frame + shift, clip.end_frame + shift):
        if number - shift in wanted:
            wanted.remove(number - shift)
            yield frame
    if wanted:
        raise StepError(f"frame {min(wanted) + shift} can no longer be decoded")
