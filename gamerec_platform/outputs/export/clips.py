"""One session's clips: their rows as the gate lets them leave, their pictures and their depth."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.keys import BUTTONS, is_known, is_unplaced
from gamerec_platform.media.depth import CODES, depth_codes, depth_values, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import BUTTON_COLUMNS, KEY_COLUMNS, PAD_COLUMNS, column, flags_in, renamed
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import LOOK_COLUMNS, PAD_PRESSES
from gamerec_platform.outputs.export.cutting import (
    SHORTEST_STRETCH,
    cut_clips,
    cut_stretches,
    has_data,
    merge_rows,
    retimed,
    usable_rows,
)
from gamerec_platform.outputs.export.encoder import converter
from gamerec_platform.outputs.export.fitting import Box
from gamerec_platform.outputs.export.options import AUDIO, EVENTS, HEARD, NORMALS, POSTHUD, STATE, UNBOUND_KEYS
from gamerec_platform.outputs.export.other_streams import Soundtrack, other_footage
from gamerec_platform.outputs.export.plan import Clip, Picked, Plan, PlannedSession

PRESSES = (*KEY_COLUMNS, *BUTTON_COLUMNS)
ONLY_WHERE_PRESENT = (PAD_COLUMNS, ("focal_scale",))  # so that other sessions' rows keep their shape
STORED_AS = {EVENTS: "event_kinds", STATE: "state"}


def count_presses(rows: pa.Table) -> int:
    return sum(len(pc.list_flatten(rows[name])) for name in ("keys_down", "buttons_down"))


class SessionClips:
    """Asking for the clips in order decodes each stream once, from front to back."""

    def __init__(self, plan: Plan, session: PlannedSession, scratch: Path, threads: int = 0) -> None:
        self._plan, self._session, self._scratch = plan, session, scratch
        source, self._files = session.source, ExitStack()
        keyframes = source.index.table("keyframes")
        self._video = self._files.enter_context(Footage(source.root, source.recording, "video", keyframes, threads))
        self._depth = self._files.enter_context(Footage(source.root, source.recording, "depth", keyframes, threads))
        self._others = {
            name: self._files.enter_context(other_footage(source, name, threads))
            for name in session.description.streams
            if name in (NORMALS, POSTHUD)
        }
        self.sound: Soundtrack | None = None  # It is read when the clips are cut.
        self._repair = Repair.of(source.audit.facts)
        self._depth_shifts = self._repair.lags("depth", source.tables.rows["frames"])
        self._convert = converter(plan.size, session.description.picture_box, source.clearance.blanks)
        self.presses_dropped = 0
        self.is_accepted = np.zeros(0, bool)  # It is known once the clips are cut.
        self.barred_frames: dict[str, int] = {}  # A frame counts for the first bar that holds it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()

    def cut(self) -> list[Clip]:
        (frames, usable), options, scrub = self._usable_frames(), self._plan.options, self._plan.scrub
        captions = [each._replace(caption=scrub(each.caption)) for each in self._session.source.captions]
        times_s, shown = frames["t_s"].to_numpy(), list[tuple[np.ndarray, Picked | None]]()
        if options.whole_stretches:
            shown = [(line, None) for line in cut_stretches(times_s, usable, options.fps, SHORTEST_STRETCH)]
        elif self._session.source.picked:
            for selected in captions:
                start, end = selected.start_frame, selected.end_frame
                own = cut_clips(times_s[start:], np.append(usable[start:end], False), options.fps, options.clip_rows)
                shown += [(start + line, selected) for line in own]
        else:
            shown = [(line, None) for line in cut_clips(times_s, usable, options.fps, options.clip_rows)]
        if not shown:
            return []
        starts, ends = (np.concatenate([line[part] for line, _ in shown]) for part in (slice(-1), slice(1, None)))
        rows, clips, done = self._named_as_asked(merge_rows(frames, starts, ends)), [], 0
        caption_starts, caption_ends = ([each[edge] for each in captions] for edge in (0, 1))
        for line, picked in shown:
            first, end = int(line[0]), int(line[-1])
            overlapped = captions[bisect_right(caption_ends, first) : bisect_left(caption_starts, end)]
            clips.append(Clip(first, end, rows.slice(done, len(line) - 1), overlapped, picked))
            done += len(line) - 1
        return clips

    def _usable_frames(self) -> tuple[pa.Table, np.ndarray]:
        """Return the session's frames with the columns and the timing of the export, and flag those that it may use."""
        source, description = self._session.source, self._session.description
        notes = {STORED_AS[name]: name for name in description.streams if name in STORED_AS}
        frames, barred = source.clearance.rows(notes)
        self.is_accepted = source.clearance.accepted(frames)
        look = source.motion.table("look") if source.motion else pa.table({})
        for name in LOOK_COLUMNS:
            frames = frames.append_column(name, pa.array(column(look, name, len(frames))))
        is_wanted = flags_in(len(frames), [each[:2] for each in source.picked]) if source.picked else np.True_
        is_free = ~self._kept_in(frames, barred, is_wanted)
        # A row that a repair left without data must not be moved into a clip either.
        lags = [(self._repair.lags(stream, len(frames)), len(frames)) for stream in ("pose", "input")]
        if description.depth:
            lags.append((self._repair.lags("depth", len(frames)), self._depth.frames))
        for name, footage in self._others.items():
            lags.append((np.full(len(frames), description.timing_frames.get(name, 0)), footage.frames))
        is_free &= has_data(len(frames), lags)
        moved = {name: lag for name, lag in description.timing_frames.items() if name != "depth" or description.depth}
        frames, is_free = retimed(frames.rename_columns(notes), moved, is_free)
        if AUDIO in description.streams:
            edges_s = np.append(frames["t_s"], frames["t_s"][-1].as_py() + frames["duration_s"][-1].as_py())
            self.sound = self._files.enter_context(closing(Soundtrack(source, edges_s, self._scratch)))
            frames = frames.append_column(HEARD, pa.array(self.sound.is_heard))
        for group in ONLY_WHERE_PRESENT:
            if all(frames[name].null_count == len(frames) for name in group):
                frames = frames.drop_columns(list(group))
        return frames, is_free & is_wanted & usable_rows(frames)

    def _named_as_asked(self, rows: pa.Table) -> pa.Table:
        """Return the rows without the keys that are to be left out, and with any stand-ins."""
        options, tables = self._plan.options, self._session.source.tables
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
            rows = renamed(rows, tuple({"actions", EVENTS}.intersection(rows.column_names)), self._plan.scrub)
        return rows

    def _kept_in(self, frames: pa.Table, barred: dict[Bar, np.ndarray], wanted: np.ndarray | np.bool_) -> np.ndarray:
        """The frames that may not leave: the gate's own, the copies among them, and damage that no audit has seen."""
        source, times_s = self._session.source, frames["t_s"].to_numpy()
        if frames["is_damaged"].null_count:
            barred[Bar.MISALIGNED] |= self._damaged_now(len(frames))
        barred[Bar.DUPLICATES] = np.zeros(len(frames), bool)
        for start_s, end_s in source.copied_s:
            barred[Bar.DUPLICATES] |= (start_s <= times_s) & (times_s < end_s)
        kept_in = np.zeros(len(frames), bool)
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

    def other_pictures(self, clip: Clip) -> dict[str, Iterator[av.VideoFrame]]:
        """By stream. They are fitted and blanked as the picture is."""
        lags = self._session.description.timing_frames
        return {name: map(self._convert, _shown(own, clip, lags.get(name, 0))) for name, own in self._others.items()}

    def depth_maps(self, clip: Clip) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Each one's codes; and its distances too, where a mapping's files hold more than codes can."""
        recording, size = self._session.source.recording, self._plan.size
        assert recording.depth
        box = self._session.description.picture_box or Box(0, 0, *size)
        fine = self._repair.encoding(recording.depth).in_16_bits()
        lag = self._session.description.timing_frames.get("depth", 0)
        for frame in _shown(self._depth, clip, lag + int(self._depth_shifts[clip.first_frame + lag])):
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
