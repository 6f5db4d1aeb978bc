"""The lag over the whole session, the logs on each previewed frame, and the route from above."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import INPUT_COLUMNS, column, flattened, logged_poses, pose_steps, runs
from gamerec_platform.model.findings import CAUSES, Code, has_error
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import AUDITED_STREAMS, PAD_AXES
from gamerec_platform.outputs.inspection.excerpts import PreviewSpan
from gamerec_platform.outputs.inspection.subject import Span, Subject
from gamerec_platform.steps.audit.verdicts import clock_text, lag_text
from gamerec_platform.steps.frame_tables.actions import bound_actions, merge_bindings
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

    def time(self, frame: int) -> str:
        return clock_text(self.clock.edges_s[min(max(frame, 0), self.clock.frames)])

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


# Each stream over the whole session. It is drawn from the spans that the verdict rests on, and from nothing else.
LABEL_GAP = 13  # percent of the chart's height
LAGS = (None, Code.LAG_SLIP, Code.LAG_DRIFT)  # The causes that a range of lags says all of.
ALTERED = (Code.HASH_MISMATCH, Code.FILE_TRUNCATED)  # Damage that comes with these is never allowed.
FAULTS = CAUSES | {
    "mouse_axes": "swapped axes",
    Code.STREAM_FROZEN: "frozen",
    Code.STREAM_UNMATCHED: "not that of this picture",
    Code.DECODE_ERRORS: "damaged",
    Code.INPUT_SILENT: "silent",
    Code.POSE_GAP: "missing",
}


@dataclass(frozen=True)
class LagChart:
    stream: str
    headline: str
    tone: str = "aligned"  # the gravest kind among its spans
    details: list[str] = field(default_factory=list)
    limits: tuple[int, int] = (0, 0)
    reach: tuple[int, int] = (0, 0)  # the lags at the bottom and at the top
    spans: list[tuple[Span, str]] = field(default_factory=list)  # each in words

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


def lag_charts(subject: Subject) -> list[LagChart]:
    """The picture has one only where it is at fault."""
    charts = [_lag_chart(subject, stream) for stream in ("video", *AUDITED_STREAMS)]
    return [chart for chart in charts if chart.stream != "video" or chart.tone != "aligned"]


def _lag_chart(subject: Subject, stream: str) -> LagChart:
    spans, limits, fps = subject.spans(stream), subject.limits(stream), subject.clock.fps
    if not spans:
        is_absent = stream == "video" or subject.is_absent(stream)
        return LagChart(stream, "not in this recording" if is_absent else "not measured: see the findings")
    tone = next((kind for kind in ("faulty", "repaired", "allowed") if any(s.kind == kind for s in spans)), "aligned")
    # A fault of the files, such as a wrong count, lies in no span. Then no stream may look sound.
    is_cleared = not has_error(subject.findings) or any(map(subject.is_faulty, ("video", *AUDITED_STREAMS)))

    def words(span: Span) -> str:
        if span.kind == "unmeasured":
            return "not proved"
        if span.kind == "margin":
            return "a safety margin, in which no fault was seen"
        if span.kind == "aligned":
            return lag_text(span.lag or 0, fps) if is_cleared or span.lag else "no lag, but see the findings"
        return lag_text(span.lag, fps) if span.lag else FAULTS.get(span.cause or "", "out of step")

    gravest = sorted((span for span in spans if span.kind == tone), key=lambda span: span.start - span.end)
    lags, length = [span.lag for span in gravest if span.lag], sum(span.end - span.start for span in gravest)
    if not gravest:
        headline = "no lag could be measured"
    elif tone == "aligned":
        headline = words(gravest[0]) + " where proved" * (is_cleared and length < subject.clock.frames)
    else:
        varies = [f"varies from {min(lags):+} to {max(lags):+}"] if len(set(lags)) > 1 else []
        headline = "; ".join(dict.fromkeys([*varies, *(words(s) for s in gravest if not (varies and s.cause in LAGS))]))
        headline += f" for {length / fps:.1f} s" * (length < subject.clock.frames)
        if tone == "allowed" and any(finding.code in ALTERED for finding in subject.findings):
            headline += ", and a file is not as it was declared"
        elif tone == "allowed" and is_cleared:
            headline += ", which is short enough to be allowed"
    seen = [*limits, *(span.lag or 0 for span in spans)]
    has_lags = stream != "video" and any(span.lag or span.kind == "aligned" for span in spans)
    details = [f"allowed: {limits[0]:+} to {limits[1]:+}"] * has_lags
    return LagChart(stream, headline, tone, details, limits, (min(seen), max(seen)), [(s, words(s)) for s in spans])


# What the logs say on each frame of a stretch, beside what the picture did.
MOST_LANES = 16  # of a kind; typed chat presses every key there is


@dataclass(frozen=True)
class Curve:
    name: str
    unit: str
    values: list[float | None]
    path: str  # one unit a frame across, and from −1 to 1 upward


@dataclass(frozen=True)
class PressChart:
    name: str
    lanes: dict[str, list[list[int]]]  # runs of frames, counted from the stretch's start
    note: str = ""


def curves(subject: Subject, stretch: PreviewSpan) -> list[Curve]:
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


def presses(subject: Subject, stretch: PreviewSpan) -> list[PressChart]:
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
        found.append(PressChart("Actions", {}, "no key bindings are known for this title"))
    if len(gaps := runs(np.all([np.asarray(rows[name].is_null()) for name in INPUT_COLUMNS], axis=0))):
        found.append(PressChart("Gaps", {"no input row": gaps.tolist()}))
    return found


def _presses(kind: str, *columns: pa.Array | pa.ChunkedArray) -> PressChart:
    places, lists = zip(*map(flattened, columns), strict=True)
    frames = np.concatenate(places)
    names, codes = np.unique([name for part in lists for name in part.to_pylist()], return_inverse=True)
    active = np.zeros((len(names), len(columns[0])), bool)
    active[codes, frames] = True
    shown = np.sort(np.argsort(-active.sum(axis=1), kind="stable")[:MOST_LANES])
    note = f"{len(names) - len(shown)} rarer ones are left out" if len(names) > len(shown) else ""
    lanes = {str(names[lane]): runs(active[lane]).tolist() for lane in shown}
    return PressChart(kind, lanes, note if lanes else "none in this stretch")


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


def route(subject: Subject, stretch: PreviewSpan) -> Route | None:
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
