"""One recording as its mapping reads it: its logs are found, and their rows placed on the video's clock."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.mapped.patterns import is_numbered, is_timed, look_up, matching
from gamerec_platform.layouts.mapped.rows import Fields, Rows, read_one_row_each, read_table
from gamerec_platform.layouts.mapped.runs import Run
from gamerec_platform.layouts.reading.arrays import IMAGE_ENDING
from gamerec_platform.layouts.reading.casting import STRAY_SHARE
from gamerec_platform.layouts.reading.fields import Kind
from gamerec_platform.layouts.row_order import check_forward, place_rows, without_copies
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.mapping import Log, Lookup, Mapping
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, SourceFile

SHORTEST_SPAN = 200  # a busy log that is so many times shorter than its video has a wrong unit
FRAME, TIME = "(frame)", "(time)"  # the columns of what a file's name or a lookup says


@dataclass
class Session:
    mapping: Mapping
    files: LogFiles
    clock: Clock
    row_counts: dict[str, int] = field(default_factory=dict)

    def matching(self, pattern: str) -> list[tuple[float, SourceFile]]:
        recording = self.files.recording
        logs = {file.path: file for file in recording.files if not file.is_media}
        return [
            (m.number, logs[m.path])
            for m in matching(pattern, logs)
            if m.name.lower() in ("", recording.anchor.lower())
        ]

    def value(self, key: str, given: Any, kind: Kind = "number") -> Any:
        """None where the file of an optional section is absent."""
        if not isinstance(given, Lookup):
            return given
        file = next((file for _, file in self.matching(given.file)), None)
        return file and look_up(key, given, self.files.reader(file), file.path, kind)

    def positive(self, key: str, given: Any) -> float | None:
        if (value := self.value(key, given)) is not None and value <= 0:
            raise ContentError(given.file, f"gives {value:g} for {key}, which must be above 0")
        return value

    def rows(self, log: Log, fields: Fields, are_events: bool = False, may_skip: bool = False) -> Rows | None:
        """In the order of their times. With `may_skip`, a log that names its frames need not have them all."""
        if not (rows := self.unplaced(log, fields)):
            return None
        clock = self.clock
        if not log.image and (log.time or TIME in rows.table.column_names):
            rows = self._by_time(log, rows)
            return self._in_order(rows, are_events / clock.fps)
        if (places := self._places(log, rows)) is not None:
            return self._by_place(rows, places, are_events, may_skip)
        if (numbers := self._numbers(log, rows)) is None:
            self.row_counts[rows.path] = len(rows)
            return replace(rows, frames=(frames := np.arange(len(rows))), times_s=clock.time_of(frames))
        numbers = np.where((numbers % 1 == 0) & (np.abs(numbers) <= MAX_FRAMES), numbers, np.nan)
        table, numbers = self._known(rows, numbers, "frame")
        table = table.with_column(FRAME, numbers.astype(int))
        if not are_events and (not may_skip or abs(len(table) - clock.frames) <= 1):
            early = int((numbers < 0).sum()) if log.first_frame and numbers.max() >= 0 else 0
            table = table.filter(numbers >= 0) if early else table
            placed = place_rows(self.files, rows.path, table.unpacked(), FRAME, clock)
            self.row_counts[rows.path] = min(placed.count, placed.count + early, key=lambda n: abs(n - clock.frames))
            table = PackedTable.of(placed.rows)
            return replace(rows, table=table, frames=placed.frames, times_s=clock.time_of(placed.frames))
        if not are_events and numbers.max() > clock.frames:
            self.row_counts[rows.path] = int(numbers.max()) + 1
        table = without_copies(self.files, rows.path, table, numbers, alike="often")
        frames = table.numbers(FRAME)
        return self._in_order(replace(rows, table=table, frames=frames, times_s=clock.time_of(frames)), 1 / clock.fps)

    @cached_property
    def _pictures(self) -> Run | None:
        if not is_numbered((picture := self.mapping.picture).path):
            return None
        paths = (file.path for file in self.files.recording.present("video") if self.clock.file_frames.get(file.path))
        return Run.of(picture.path, matching(picture.path, paths), picture.ticks_per_s)

    def _numbers(self, log: Log, rows: Rows) -> np.ndarray | None:
        """Return each row's frame number less the first frame's, or None if the rows have no numbers."""
        if not log.frame and FRAME not in rows.table.column_names:
            return None
        numbers = rows.table.numbers(FRAME) if FRAME in rows.table.column_names else rows.number("frame")
        return numbers - (self.files.recording.hints["first_frame"] if log.first_frame is None else log.first_frame)

    def _places(self, log: Log, rows: Rows) -> np.ndarray | None:
        """Return each row's place in the run of pictures, or None if the rows simply count the frames."""
        if not (run := self._pictures):
            return None
        if log.image:
            paths = pa.array([path for path, frames in self.clock.file_frames.items() if frames])
            return np.append(run.places, np.nan)[_named_among(rows, paths)]
        numbers, is_counted = self._numbers(log, rows), "{n}" in self.mapping.picture.path
        if numbers is not None:
            is_whole = run.lost and np.fmax.reduce(numbers) == run.places[-1]
            return numbers / run.step if is_counted else numbers if is_whole else None
        if len(rows) == len(run.places):
            return run.places if is_counted else None
        # The rows are of every frame that was taken, and the depth maps may show that some at either end are lost.
        hints = self.files.recording.hints
        first, last = min(hints.get("first_map", 0), 0), max(hints.get("last_map", 0), run.places[-1])
        for start, end in ((0, run.places[-1]), (first, last)):
            if len(rows) == end + 1 - start:
                return np.arange(start, end + 1)
        if run.lost:
            words = f"has {len(rows):,} rows for {len(run.places):,} pictures, which skip {run.lost:,} more"
            raise ContentError(rows.path, f"{words}; say by `frame`, `image` or `time` which row is whose")
        return None

    def _by_place(self, rows: Rows, places: np.ndarray, are_events: bool, may_skip: bool) -> Rows:
        """A pose or a lens is one picture's own. Input goes on through a gap, and counts to the picture before it."""
        assert self._pictures
        clock, edges = self.clock, np.append(self._pictures.places, self._pictures.places[-1] + 1)
        if "image" in rows.fields.named:  # A row of an image that was thrown out is no fault.
            table, places = rows.table.filter(np.isfinite(places)), places[np.isfinite(places)]
        else:
            table, places = self._known(rows, np.where(np.abs(places) <= MAX_FRAMES, places, np.nan), "frame")
        table = table.with_column("(place)", places)
        table = without_copies(self.files, rows.path, table, places, alike="often" if are_events else "never")
        places = table.numbers("(place)")
        within = places.clip(0, edges[-1])
        times_s = np.interp(within, edges, clock.edges_s) + (places - within) / clock.fps
        rows = replace(rows, table=table, frames=clock.frame_at(times_s), times_s=times_s)
        advice = f"If it counts from another number than the pictures, give that as {rows.fields.key}.first_frame"
        if not np.isin(np.floor(places), np.arange(edges[-1])).any():
            raise ContentError(rows.path, f"has no row for any picture. {advice}")
        if are_events:
            return self._in_order(rows, 1 / clock.fps)
        distinct, from_end = np.unique(places[::-1], return_index=True)
        if repeats := len(places) - len(distinct):
            self.files.warn(Code.INDEX_REPEAT, f"{rows.path} has {repeats:,} more rows for frames that have one.")
        rows, is_own = rows.take(len(places) - 1 - from_end), np.isin(distinct, edges[:-1])
        if is_own.sum() < clock.frames and (not may_skip or len(rows) == clock.frames):
            words = f"{rows.path} has no row for {clock.frames - is_own.sum():,} of the pictures."
            self.files.warn(Code.INDEX_GAP, f"{words} {advice}.")
        # What the hand did is not known for a frame if the rows of its gap are lost too.
        is_short = np.diff(np.searchsorted(distinct, edges)) < np.diff(edges)
        return rows.take(np.flatnonzero(is_own if may_skip else ~np.isin(rows.frames, np.flatnonzero(is_short))))

    def _known(self, rows: Rows, places: np.ndarray, name: str) -> tuple[PackedTable, np.ndarray]:
        if not (lacking := np.isnan(places)).any():
            return rows.table, places
        what = "whole number" if name == "frame" else "value"
        words = f"no {what} for {rows.fields.key}.{name} in {lacking.sum():,} of its {len(places):,} rows"
        if lacking.mean() > STRAY_SHARE:
            raise ContentError(rows.path, f"has {words}")
        self.files.warn(Code.FIELD_MISSING, f"{rows.path} has {words}. They are left out.")
        return rows.table.filter(~lacking), places[~lacking]

    def _seconds(self, log: Log, key: str, ticks: np.ndarray) -> np.ndarray:
        """From the video's start. Without a `start`, a log is on the pictures' own clock, or begins at 0."""
        rate, start = (
            self.positive(f"{key}.ticks_per_s", log.ticks_per_s) or 1,
            self.value(f"{key}.start", log.start, "time"),
        )
        if start is not None:
            return (ticks - (ticks[np.isfinite(ticks).argmax()] if start == "first" else start)) / rate
        if (shown_s := self._shown_s) is None:
            return ticks / rate - (self.files.recording.present("video")[0].time_s or 0)
        within_s = (ticks / rate).clip(shown_s[0], shown_s[-1])
        return np.interp(within_s, shown_s, self.clock.time_of(np.arange(len(shown_s)))) + (ticks / rate - within_s)

    @cached_property
    def _shown_s(self) -> np.ndarray | None:
        """When each frame was taken, on the logs' clock."""
        if not (log := self.mapping.picture.times) or not (rows := self.unplaced(log, Fields("picture.times"))):
            return None
        if (places := self._places(log, rows)) is not None:
            rows = self._by_place(rows, places, are_events=False, may_skip=True)
            if len(rows) < self.clock.frames:
                raise ContentError(rows.path, "must give each picture a time (picture.times), and leaves some out")
        times_s = rows.number("time") / (self.positive("picture.times.ticks_per_s", log.ticks_per_s) or 1)
        if np.isnan(times_s).any() or (np.diff(times_s) < 0).any():
            raise ContentError(rows.path, "must give each frame a time (picture.times.time), and never an earlier one")
        self.row_counts[rows.path] = len(rows)
        return times_s

    def _by_time(self, log: Log, rows: Rows) -> Rows:
        """The result is without the columns that placed it, which are a long log's largest."""
        times_s = rows.table.numbers(TIME) if TIME in rows.table.column_names else rows.number("time")
        times_s = self._seconds(log, rows.fields.key, times_s)
        table, times_s = self._known(rows, times_s, "time")
        frames, key = self.clock.frame_at(times_s), rows.fields.key
        inside = ((frames >= 0) & (frames < self.clock.frames)).mean()
        is_shared = any(file.is_shared for file in self.files.recording.files if file.path == rows.path)
        if len(frames) > 2 and inside <= (0 if is_shared else STRAY_SHARE):
            raise ContentError(
                rows.path,
                f"runs from {times_s.min():,.2f} s to {times_s.max():,.2f} s, and the video from 0 to "
                f"{self.clock.edges_s[-1]:.6g} s; see to {key}.start and {key}.ticks_per_s",
            )
        span_s, length_s = float(np.ptp(times_s)), self.clock.edges_s[-1]
        if len(frames) > self.clock.frames / 2 and span_s * SHORTEST_SPAN < length_s:
            words = f"has {len(frames):,} rows within {span_s:.3g} s of a video of {length_s:.3g} s"
            raise ContentError(rows.path, f"{words}; see to {key}.ticks_per_s, and that its times were saved in full")
        once = without_copies(self.files, rows.path, table.with_column("(s)", times_s), times_s, alike="seldom")
        if len(once) < len(table):
            frames = self.clock.frame_at(times_s := once.numbers("(s)"))
        clocks = (each.name for each in rows.fields.wanted.values() if each.kind == "time")
        table = once.without("(s)", "line", *clocks)
        return replace(rows, table=table, frames=frames, times_s=times_s, is_timed=True)

    def _in_order(self, rows: Rows, slack_s: float) -> Rows:
        if (rows.times_s[1:] >= rows.times_s[:-1]).all():
            return rows
        kinds = rows.table.codes("type") if pa.field("type", pa.string()) in rows.table.schema else None
        jump = check_forward(self.files, rows.path, rows.frames, rows.times_s, slack_s, kinds)
        return replace(rows.take(np.argsort(rows.times_s, kind="stable")), jump=jump)

    def unplaced(self, log: Log, fields: Fields) -> Rows | None:
        fields.add("frame", log.frame)
        fields.add("time", log.time, "time")
        fields.add("image", log.image)
        if not (found := self.matching(log.path)):
            return None
        path = log.path.replace("{name}", self.files.recording.anchor) if found[1:] else found[0][1].path
        if is_numbered(log.path):
            table = read_one_row_each(self.files, [file for _, file in found], log, fields)
            numbers = np.array([number for number, _ in found], float)
            is_named = not (log.frame or log.time or log.image)
            return Rows(
                path,
                fields,
                table.with_column(TIME if is_timed(log.path) else FRAME, numbers) if is_named else table,
            )
        parts = [read_table(self.files, file, log, fields) for _, file in found]
        if isinstance(log.frame, Lookup):
            listed = self.value(key := f"{fields.key}.frame", log.frame, "any")
            lists = listed if "{part}" in log.path and isinstance(listed, list) else [listed]
            for place, (number, file) in enumerate(found):
                own = lists[place : place + 1] if len(lists) == len(found) else lists[int(number) : int(number) + 1]
                parts[place] = parts[place].with_column(FRAME, _frame_list(own, len(parts[place]), file.path, key))
        return Rows(path, fields, PackedTable.joined([part for part in parts if len(part)] or parts[:1]))


def _named_among(rows: Rows, paths: pa.Array) -> np.ndarray:
    """Return the index of the picture that each row names, or −1.

    Folders are moved and images converted, so a name is matched without its suffix, and by its last folder at most.
    """
    for ending in ("[^/]*/[^/]*?", "[^/]*?"):
        named, held = (
            pc.replace_substring_regex(
                pc.replace_substring(pc.utf8_lower(names), "\\", "/"), rf"^.*?({ending})(?:{IMAGE_ENDING})?$", r"\1"
            )
            for names in (rows.column("image"), paths)
        )
        if (found := pc.index_in(named, held).fill_null(-1).to_numpy()).max() >= 0:
            return found
    words = f"names {rows.column('image')[0].as_py()!r} and no picture in {rows.fields.key}.image"
    raise ContentError(rows.path, f"{words}; the first picture is {paths[0]}")


def _frame_list(lists: list[Any], rows: int, path: str, key: str) -> np.ndarray:
    try:
        frames = np.array(lists, float).ravel()
    except (TypeError, ValueError) as error:
        raise ContentError(path, f"has no list of frame numbers in {key}") from error
    if len(frames) != rows:
        raise ContentError(path, f"has {rows} rows, and {key} lists {len(frames)} frames for it")
    return frames
