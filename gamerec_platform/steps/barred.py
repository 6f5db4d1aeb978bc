"""The stretches of a session that may not leave the home as they are, and why. docs/gate.md has the rules.

Clips are cut at their edges, and `outputs/gate.py` decides which of them count for what.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import DEAD_ZONE, MOUSE_COLUMNS, column, moving_mean, runs, spanned
from gamerec_platform.model.findings import Code, findings_in
from gamerec_platform.model.schemas import PAD_AXES
from gamerec_platform.steps.activity import View, steering
from gamerec_platform.steps.stored import EVIDENCE_PREFIX
from gamerec_platform.store.outputs import Output

FAULT_MARGIN_S = 1.0  # The ends of a measured fault are known only to within a block or two.
MEASURED_FAULTS = (
    Code.LAG_OUT_OF_TOLERANCE,
    Code.LAG_DRIFT,
    Code.LAG_SLIP,
    Code.STREAM_FROZEN,
    Code.STREAM_UNMATCHED,
    Code.CLOCK_JUMP,
)
TEXT_MARGIN_S = 0.5  # A chat opens before the first stroke that is recognised, and closes after the last.
TEXT_LINGERS_S = 10.0  # A text stays on the screen for as long as its typist rests, up to this long.
UNEXPLAINED_S = 1.0  # A fall or a glide moves the camera for a moment without any input.
STEADY_PLAY_S = 5.0  # A key that is held with no other input explains motion for this long.
OBEYED_SHARE = 0.5  # The hand steers the camera if the camera turns in this share of the hand's motion.
SAME_SHAPE = 0.01  # Two ratios of width to height that differ by less are one shape.
DEVICES = ("keys", "buttons", "pad_buttons")


@dataclass(frozen=True)
class BarredStretches:
    """Those of a kept session. Each kind is worked out only when it is asked for."""

    frames: pa.Table  # FRAMES
    scan: Output
    audit: Output

    def flags(self, bars: Collection[Bar]) -> dict[Bar, np.ndarray]:
        """A flag for each frame, for each of these bars that a session's own frames can raise."""
        rules: Mapping[Bar, Callable[[], np.ndarray]] = {
            Bar.MISALIGNED: self._misaligned,
            Bar.TYPING: lambda: text_on_screen(self._flagged("is_typing"), self.frames, self._fps),
            Bar.MENU: lambda: self._flagged("is_menu"),
            Bar.BLACK: lambda: self._flagged("is_black"),
            Bar.UNFOCUSED: lambda: self._flagged("is_unfocused"),
            Bar.SILENT_INPUT: lambda: silent_input(
                self.scan.table(f"{EVIDENCE_PREFIX}picture"), self.frames, self._fps
            ),
            Bar.OTHER_SHAPE: self._of_another_shape,
            Bar.IDLE: lambda: self._flagged("is_idle"),
        }
        return {bar: rule() for bar, rule in rules.items() if bar in bars}

    def _flagged(self, name: str) -> np.ndarray:
        return np.asarray(self.frames[name].fill_null(False))

    def _misaligned(self) -> np.ndarray:
        """A warning counts as much as an error."""
        faulty = ~np.asarray(self.frames["is_aligned"].fill_null(True)) | self._flagged("is_damaged")
        margin = round(FAULT_MARGIN_S * self._fps)
        for finding in findings_in(self.audit.table("findings")):
            if finding.code in MEASURED_FAULTS:
                start, end = finding.start_frame or 0, finding.end_frame or len(faulty)
                faulty[max(start - margin, 0) : end + margin] = True
        changes = [size["frame"] for size in self._sizes if 0 < size["frame"] <= len(faulty)]
        faulty[np.array(changes, int) - 1] = True  # This row leads to a picture of another size.
        return faulty

    def _of_another_shape(self) -> np.ndarray:
        other = np.zeros(len(self.frames), bool)
        sizes = [size for size in self._sizes if size["stream"] == "video"]
        shapes = [size["width"] / size["height"] for size in sizes]
        for size, shape in zip(sizes, shapes, strict=True):
            other[size["frame"] :] = abs(shape / shapes[0] - 1) > SAME_SHAPE
        return other

    @cached_property
    def _sizes(self) -> list[dict]:
        return self.scan.table("sizes").to_pylist() if "sizes" in self.scan.rows else []

    @property
    def _fps(self) -> float:
        return self.scan.facts["fps"]


def text_on_screen(is_typing: np.ndarray, rows: pa.Table, fps: float) -> np.ndarray:
    """The frames that may show a text that is being typed: from where play stops to where it goes on."""
    if not is_typing.any():
        return is_typing
    is_playing = (steering(rows, fps) | (_count(rows, DEVICES) > 0)) & ~is_typing
    starts, ends = runs(is_typing).T
    playing = np.concatenate([[-1], np.flatnonzero(is_playing), [len(rows)]])
    stopped, resumed = playing[np.searchsorted(playing, starts) - 1] + 1, playing[np.searchsorted(playing, ends)]
    lingers, margin = round(TEXT_LINGERS_S * fps), round(TEXT_MARGIN_S * fps)
    starts, ends = np.maximum(stopped, starts - lingers) - margin, np.minimum(resumed, ends + lingers) + margin
    return _flags(len(rows), starts, ends)


def silent_input(picture: pa.Table, rows: pa.Table, fps: float) -> np.ndarray:
    """The stretches in which the input does not change under a moving camera.

    The files cannot tell a cutscene from a logger that has died, and neither teaches what an action does.
    """
    mouse, pad = (np.stack([column(rows, name, len(rows)) for name in names]) for names in (MOUSE_COLUMNS, PAD_AXES))
    is_logged = np.isfinite(mouse).any(axis=0) | np.isfinite(pad).any(axis=0) | np.asarray(pc.is_valid(rows["keys"]))
    mouse, pad = np.nan_to_num(mouse), np.nan_to_num(pad)
    edges = _count(rows, [f"{device}_{edge}" for device in DEVICES for edge in ("down", "up")])
    changes = mouse.any(axis=0) | np.diff(pad, prepend=pad[:, :1]).any(axis=0) | (edges > 0)
    stretches = runs(is_logged & ~changes)

    def seconds_of(flags: np.ndarray) -> np.ndarray:
        return np.diff(np.append(0, np.cumsum(flags))[stretches])[:, 0] / fps

    view, hand = View.of(picture, rows, fps), steering(rows, fps)
    unexplained = ~view.rests & (_count(rows, DEVICES) == 0) & (np.abs(pad) <= DEAD_ZONE).all(axis=0)
    if hand.any() and view.turns[hand].mean() > OBEYED_SHARE:
        # Where the hand turns the camera, a key that stays down does not.
        unexplained |= view.turns & (moving_mean(hand * 1.0, fps / 2) == 0)
    is_suspect = (seconds_of(unexplained) >= UNEXPLAINED_S) | (seconds_of(~view.rests) >= STEADY_PLAY_S)
    return _flags(len(rows), *stretches[is_suspect].T)


def _count(rows: pa.Table, lists: Collection[str]) -> np.ndarray:
    return np.sum([pc.list_value_length(rows[name]).fill_null(0).to_numpy() for name in lists], axis=0)


def _flags(frames: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    flags = np.zeros(frames, bool)
    flags[spanned(starts.clip(0, frames), ends.clip(0, frames))] = True
    return flags
