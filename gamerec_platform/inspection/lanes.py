"""What the logs say on each frame of a stretch, beside what the picture did."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag.motion import pose_steps
from gamerec_platform.audit.lag.timeline import column
from gamerec_platform.columns import flattened, runs
from gamerec_platform.inspection.stretch import Stretch
from gamerec_platform.inspection.subject import Subject
from gamerec_platform.scan.evidence.thumbnails import WIDTH
from gamerec_platform.tables.actions import bound_actions, merge_bindings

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


def curves(subject: Subject, stretch: Stretch) -> list[Curve]:
    """Each rises in a turn to the right, so that a lag shows as one curve running ahead of another."""
    frames, rows = len(stretch), subject.rows.slice(stretch.start, len(stretch) + 1)
    shift = column(subject.picture.slice(stretch.start + 1, frames), "shift_x", frames)
    found = [_curve("Picture pans", "% of width", -shift / WIDTH * 100)]
    if subject.audit["has_pose"]:
        found.append(_curve("Pose turns", "°", -pose_steps(rows, frames + 1)[3, :-1]))
    if subject.audit["has_input"]:
        names = {"mouse_dx": "Mouse right", "mouse_dy": "Mouse down"}
        found += [_curve(name, "counts", column(rows, axis, frames)) for axis, name in names.items()]
        if np.nan_to_num(scroll := column(rows, "scroll", frames)).any():
            found.append(_curve("Scroll", "", scroll))
    return found


def _curve(name: str, unit: str, values: np.ndarray) -> Curve:
    known = np.isfinite(values)
    heights = -values / (np.abs(values[known]).max(initial=0) or 1)
    path = "".join(
        f"M{start} 0" + "".join(f"V{height:.2f}h1" for height in heights[start:end]) + "V0"
        for start, end in runs(known)
    )
    return Curve(name, unit, pa.array(values.round(2) + 0.0, mask=~known).to_pylist(), path)


def presses(subject: Subject, stretch: Stretch) -> list[Presses]:
    if not subject.audit["has_input"]:
        return []
    rows = subject.rows.slice(stretch.start, len(stretch))
    bindings = merge_bindings(subject.recording.bindings, subject.settings.of_title.bindings)
    found = [
        _presses("Keys", rows["keys"], rows["keys_down"]),  # a tap within one frame is never held
        _presses("Mouse buttons", rows["buttons"], rows["buttons_down"]),
    ]
    if subject.rows["actions"].null_count < len(subject.rows):
        found.append(_presses("Actions", rows["actions"]))
    elif bindings:
        found.append(_presses("Actions", bound_actions(rows, bindings)))
    else:
        found.append(Presses("Actions", {}, "no key bindings are known for this title"))
    if len(gaps := runs(np.asarray(rows["keys"].is_null()) & np.asarray(rows["mouse_dx"].is_null()))):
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
