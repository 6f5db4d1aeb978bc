"""The lag over the whole session, the logs on each previewed frame, and the route from above."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.columns import INPUT_COLUMNS, column, flattened, runs
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.outputs.inspection.subject import Excerpt, Subject
from gamerec_platform.steps.audit.lag.estimate import clock_text, lag_text
from gamerec_platform.steps.audit.lag.signals import logged_poses, pose_steps
from gamerec_platform.steps.frame_tables import bound_actions, merge_bindings
from gamerec_platform.steps.scan.picture import WIDTH

TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
MOST_TICKS = 10


@dataclass(frozen=True)
class Axis:
    clock: Clock
    start: int
    end: int

    def place(self, frame: int) -> float:
        return round(min(max((frame - self.start) / (self.end - self.start), 0), 1) * 100, 3)

    def width(self, start: int, end: int) -> float:
        return round(self.place(end) - self.place(start), 3)

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each with its place."""
        first, last = self.clock.edges_s[[self.start, self.end]]
        fewest = (last - first) / MOST_TICKS
        step = next((step for step in TICK_STEPS_S if step >= fewest), np.ceil(fewest / 3600) * 3600)
        times = np.arange(np.ceil(first / step), np.floor(last / step + 1e-6) + 1) * step
        return [
            (self.place(frame), clock_text(time).removesuffix(".0" if step >= 1 else ""))
            for frame, time in zip(self.clock.frame_at(times).tolist(), times.tolist(), strict=True)
        ]


# One stream's lag over the whole session.
MOST_MARKS = 300
LABEL_GAP = 13  # percent of the chart's height


@dataclass(frozen=True)
class LagChart:
    stream: str
    headline: str
    is_faulty: bool = False
    details: list[str] = field(default_factory=list)
    limits: tuple[int, int] = (0, 0)
    reach: tuple[int, int] = (0, 0)  # the lags at the bottom and at the top
    marks: list[dict[str, Any]] = field(default_factory=list)

    def place(self, lag: float) -> float:
        """In percent from the top."""
        low, high = self.reach
        margin = max(1, (high - low) / 8)
        return round((high + margin - lag) / (high - low + 2 * margin) * 100, 2)

    def labels(self) -> list[int]:
        """The lags that the scale has room to name."""
        named: list[int] = []
        for lag in (0, *self.reach, *self.limits):
            if all(abs(self.place(lag) - self.place(other)) >= LABEL_GAP for other in named):
                named.append(lag)
        return named


def lag_chart(subject: Subject, stream: str) -> LagChart:
    windows, limits = subject.windows.filter(pc.field("stream") == stream), subject.limits(stream)
    if not len(windows):
        is_declared = subject.audit[f"has_{stream}"] or any(file.stream == stream for file in subject.recording.files)
        is_unread = is_declared or subject.audit["sync_status"] == "unreadable" or not subject.clock.frames
        return LagChart(stream, "not measured: see the findings" if is_unread else "not in this recording")
    lags = windows["lag_frames"].cast(pa.float64()).to_numpy() + subject.shift(stream)
    measured = lags[np.isfinite(lags)].astype(int)
    seen = (int(measured.min()), int(measured.max())) if measured.size else (0, 0)
    reach = min(seen[0], limits[0]), max(seen[1], limits[1])
    details = [
        f"measured on {subject.audit[f'{stream}_measured_share']:.0%} of the session",
        f"allowed: {limits[0]:+} to {limits[1]:+} frames",
    ]
    if (lag := subject.delivered_lag(stream)) is None:
        headline = "no lag could be measured"
    elif seen[0] != seen[1] and reach != limits:
        headline = f"varies from {seen[0]:+} to {seen[1]:+} frames".replace("+0", "0")
    else:
        headline = lag_text(lag, subject.clock.fps) + " where measured" * (measured.size < lags.size)
    return LagChart(stream, headline, reach != limits, details, limits, reach, _marks(windows, lags, limits))


def _marks(windows: pa.Table, lags: np.ndarray, limits: tuple[int, int]) -> list[dict[str, Any]]:
    """In a long session a mark stands for several windows, and shows the worst, so that no slip is thinned away."""
    excess = np.maximum(limits[0] - lags, lags - limits[1]).clip(0)
    confidence = windows["confidence"].to_numpy()
    rank = np.nan_to_num(2 * excess + confidence, nan=-1)
    starts, ends = (windows[name].to_numpy() for name in ("start_frame", "end_frame"))
    marks = []
    for group in np.array_split(np.arange(len(lags)), min(len(lags), MOST_MARKS)):
        worst = group[rank[group].argmax()]
        marks.append(
            {
                "start": int(starts[group[0]]),
                "end": int(ends[group[-1]]),
                "lag": None if np.isnan(lags[worst]) else int(lags[worst]),
                "confidence": float(confidence[worst]),
                "is_outside": bool(excess[worst] > 0),
            }
        )
    return marks


# What the logs say on each frame of a stretch, beside what the picture did.
MOST_LANES = 16  # of a kind; typed chat presses every key there is


@dataclass(frozen=True)
class Curve:
    name: str
    unit: str
    values: list[float | None]
    path: str  # one unit a frame across, and from −1 to 1 upward


@dataclass(frozen=True)
class Presses:
    name: str
    lanes: dict[str, list[list[int]]]  # runs of frames, counted from the stretch's start
    note: str = ""


def curves(subject: Subject, stretch: Excerpt) -> list[Curve]:
    """Each rises in a turn to the right, so that a lag shows as one curve running ahead of another."""
    frames, rows = len(stretch), subject.rows.slice(stretch.start, len(stretch) + 1)
    shift = column(subject.picture.slice(stretch.start + 1, frames), "shift_x", frames)
    found = [_curve("Picture pans", "% of width", -shift / WIDTH * 100)]
    if subject.audit["has_pose"]:
        found.append(_curve("Pose turns", "°", -pose_steps(logged_poses(rows, frames + 1))[3, :-1]))
    if subject.audit["has_input"]:
        names = {"mouse_dx": "Mouse right", "mouse_dy": "Mouse down"}
        found += [_curve(name, "counts", column(rows, axis, frames)) for axis, name in names.items()]
        if np.nan_to_num(scroll := column(rows, "scroll", frames)).any():
            found.append(_curve("Scroll", "", scroll))
        for axis in (axis for axis in PAD_AXES if subject.rows[axis].null_count < len(subject.rows)):
            name = axis.replace("_x", " right").replace("_y", " up").replace("_", " ").capitalize()
            found.append(_curve(name, "", column(rows, axis, frames)))
    return found


def _curve(name: str, unit: str, values: np.ndarray) -> Curve:
    known = np.isfinite(values)
    heights = -values / (np.abs(values[known]).max(initial=0) or 1)
    path = "".join(
        f"M{start} 0" + "".join(f"V{height:.2f}h1" for height in heights[start:end]) + "V0"
        for start, end in runs(known)
    )
    return Curve(name, unit, pa.array(values.round(2) + 0.0, mask=~known).to_pylist(), path)


def presses(subject: Subject, stretch: Excerpt) -> list[Presses]:
    if not subject.audit["has_input"]:
        return []
    rows = subject.rows.slice(stretch.start, len(stretch))
    bindings = merge_bindings(subject.recording.bindings, subject.settings.of_title.bindings)
    found = [
        _presses("Keys", rows["keys"], rows["keys_down"]),  # a tap within one frame is never held
        _presses("Mouse buttons", rows["buttons"], rows["buttons_down"]),
    ]
    if subject.rows["pad_buttons"].null_count < len(subject.rows):
        found.append(_presses("Gamepad buttons", rows["pad_buttons"], rows["pad_buttons_down"]))
    if subject.rows["actions"].null_count < len(subject.rows):
        found.append(_presses("Actions", rows["actions"]))
    elif bindings:
        found.append(_presses("Actions", bound_actions(rows, bindings)))
    else:
        found.append(Presses("Actions", {}, "no key bindings are known for this title"))
    if len(gaps := runs(np.all([np.asarray(rows[name].is_null()) for name in INPUT_COLUMNS], axis=0))):
        found.append(Presses("Gaps", {"no input row": gaps.tolist()}))
    return found


def _presses(kind: str, *columns: pa.Array | pa.ChunkedArray) -> Presses:
    places, lists = zip(*map(flattened, columns), strict=True)
    frames = np.concatenate(places)
    names, codes = np.unique([name for part in lists for name in part.to_pylist()], return_inverse=True)
    active = np.zeros((len(names), len(columns[0])), bool)
    active[codes, frames] = True
    shown = np.sort(np.argsort(-active.sum(axis=1), kind="stable")[:MOST_LANES])
    note = f"{len(names) - len(shown)} rarer ones are left out" if len(names) > len(shown) else ""
    lanes = {str(names[lane]): runs(active[lane]).tolist() for lane in shown}
    return Presses(kind, lanes, note if lanes else "none in this stretch")


# The camera's route from above, drawn in a square.
SIDE, MARGIN = 300, 28
MOST_POINTS = 3000
TELEPORT_RATIO = 20  # of the 95th percentile of steps, as for camera motion


@dataclass(frozen=True)
class Route:
    whole: str  # SVG paths
    previewed: str
    start: list[float]
    cameras: list[list[float] | None]  # x, y and yaw on each frame of the stretch
    scale_length: float
    scale_label: str


def route(subject: Subject, stretch: Excerpt) -> Route | None:
    east, north, yaw = (column(subject.rows, name, subject.clock.frames) for name in ("pos_x", "pos_y", "yaw_deg"))
    places = np.column_stack([east, -north])
    known = np.flatnonzero(np.isfinite(places).all(axis=1))
    if not known.size:
        return None
    low, high = places[known].min(axis=0), places[known].max(axis=0)
    extent = max((high - low).max(), 1.0)
    zoom = (SIDE - 2 * MARGIN) / extent
    points = ((places - (low + high) / 2) * zoom + SIDE / 2).round(1)

    steps = np.linalg.norm(np.diff(places, axis=0, prepend=np.nan), axis=1)
    usual = np.percentile(steps[steps > 0], 95) if (steps > 0).any() else 0
    legs = np.cumsum(~(steps <= TELEPORT_RATIO * usual))  # no line is drawn over a gap or a teleport

    def path(frames: np.ndarray) -> str:
        moves = np.where(np.diff(legs[frames], prepend=-1) == 0, "L", "M")
        return "".join(f"{move}{x:g} {y:g}" for move, (x, y) in zip(moves, points[frames], strict=True))

    cameras = np.column_stack([points, yaw.round(1)])[stretch.start : stretch.end]
    scale = 10 ** np.floor(np.log10(extent / 2))
    return Route(
        whole=path(known[:: -(-len(known) // MOST_POINTS)]),
        previewed=path(known[(known >= stretch.start) & (known < stretch.end)]),
        start=points[known[0]].tolist(),
        cameras=[camera.tolist() if np.isfinite(camera).all() else None for camera in cameras],
        scale_length=round(scale * zoom, 1),
        scale_label=f"{scale:g} {'m' if subject.audit['pose_is_metric'] else 'game units'}",
    )
