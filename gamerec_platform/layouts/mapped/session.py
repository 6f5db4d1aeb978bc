"""One recording as its mapping reads it: its logs are found, and their rows placed on the video's clock."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.mapped.patterns import is_numbered, look_up, matching
from gamerec_platform.layouts.mapped.rows import Fields, Rows, read_one_row_each, read_table
from gamerec_platform.layouts.reading.casting import STRAY_SHARE
from gamerec_platform.layouts.reading.fields import Kind
from gamerec_platform.layouts.row_order import check_forward, place_rows, without_copies
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.mapping import Log, Lookup, Mapping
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
        clock, hints, table = self.clock, self.files.recording.hints, rows.table
        if log.time or TIME in table.column_names:
            ticks = table[TIME].to_numpy() if TIME in table.column_names else rows.numbers("time", 1)[:, 0]
            return self._by_time(rows, self._seconds(log, fields.key, ticks), are_events)
        if not log.frame and FRAME not in table.column_names:
            self.row_counts[rows.path] = len(rows)
            return replace(rows, frames=(frames := np.arange(len(rows))), times_s=clock.time_of(frames))
        numbers = table[FRAME].to_numpy() if FRAME in table.column_names else rows.numbers("frame", 1)[:, 0]
        numbers = numbers - (hints["first_frame"] if log.first_frame is None else log.first_frame)
        if hints["stride"] > 1:
            return self._by_time(rows, numbers / hints["stride"] / clock.fps, are_events)
        numbers = np.where((numbers % 1 == 0) & (np.abs(numbers) <= MAX_FRAMES), numbers, np.nan)
        table, numbers = self._known(rows, numbers, "frame")
        table = pa.table({**dict(zip(table.column_names, table.columns, strict=True)), FRAME: numbers.astype(int)})
        if not are_events and (not may_skip or abs(len(table) - clock.frames) <= 1):
            placed = place_rows(self.files, rows.path, table, FRAME, clock)
            self.row_counts[rows.path] = placed.count
            return replace(rows, table=placed.rows, frames=placed.frames, times_s=clock.time_of(placed.frames))
        if not are_events and numbers.max() > clock.frames:
            self.row_counts[rows.path] = int(numbers.max()) + 1
        table = without_copies(self.files, rows.path, table, numbers, alike="often")
        frames = table[FRAME].to_numpy()
        return self._in_order(replace(rows, table=table, frames=frames, times_s=clock.time_of(frames)), 1 / clock.fps)

    def _known(self, rows: Rows, places: np.ndarray, name: str) -> tuple[pa.Table, np.ndarray]:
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
        times_s = rows.numbers("time", 1)[:, 0] / (self.positive("picture.times.ticks_per_s", log.ticks_per_s) or 1)
        if np.isnan(times_s).any() or (np.diff(times_s) < 0).any():
            raise ContentError(rows.path, "must give each frame a time (picture.times.time), and never an earlier one")
        self.row_counts[rows.path] = len(rows)
        return times_s

    def _by_time(self, rows: Rows, times_s: np.ndarray, are_events: bool) -> Rows:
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
        once = without_copies(self.files, rows.path, table.append_column("(s)", [times_s]), times_s, alike="seldom")
        if len(once) < len(table):
            table, frames = once, self.clock.frame_at(times_s := once["(s)"].to_numpy())
        return self._in_order(
            replace(rows, table=table, frames=frames, times_s=times_s, is_timed=True), are_events / self.clock.fps
        )

    def _in_order(self, rows: Rows, slack_s: float) -> Rows:
        if (np.diff(rows.times_s) >= 0).all():
            return rows
        types = (
            rows.table["type"].fill_null("")
            if "type" in rows.table.column_names and pa.types.is_string(rows.table["type"].type)
            else None
        )
        jump = check_forward(self.files, rows.path, rows.frames, rows.times_s, slack_s, types)
        return replace(rows.take(np.argsort(rows.times_s, kind="stable")), jump=jump)

    def unplaced(self, log: Log, fields: Fields) -> Rows | None:
        fields.add("frame", log.frame)
        fields.add("time", log.time, "time")
        if not (found := self.matching(log.path)):
            return None
        path = log.path.replace("{name}", self.files.recording.anchor) if found[1:] else found[0][1].path
        if is_numbered(log.path):
            table = read_one_row_each(self.files, [file for _, file in found], log, fields)
            numbers = [[float(number) for number, _ in found]]
            is_named = not (log.frame or log.time)
            return Rows(
                path,
                fields,
                table.append_column(TIME if "{time}" in log.path else FRAME, numbers) if is_named else table,
            )
        parts = [read_table(self.files, file, log, fields) for _, file in found]
        if isinstance(log.frame, Lookup):
            listed = self.value(key := f"{fields.key}.frame", log.frame, "any")
            lists = listed if "{part}" in log.path and isinstance(listed, list) else [listed]
            for place, (number, file) in enumerate(found):
                own = lists[place : place + 1] if len(lists) == len(found) else lists[int(number) : int(number) + 1]
                parts[place] = parts[place].append_column(FRAME, [_frame_list(own, len(parts[place]), file.path, key)])
        return Rows(path, fields, pa.concat_tables([part for part in parts if len(part)] or parts[:1]))


def _frame_list(lists: list[Any], rows: int, path: str, key: str) -> np.ndarray:
    try:
        frames = np.array(lists, float).ravel()
    except (TypeError, ValueError) as error:
        raise ContentError(path, f"has no list of frame numbers in {key}") from error
    if len(frames) != rows:
        raise ContentError(path, f"has {rows} rows, and {key} lists {len(frames)} frames for it")
    return frames
