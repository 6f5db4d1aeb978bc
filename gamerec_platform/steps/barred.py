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
from gamerec_platform.model.columns import declared_zooms, flags_in, runs
from gamerec_platform.model.findings import Code, findings_in
from gamerec_platform.model.schemas import UNCONTROLLED
from gamerec_platform.steps.scenes.activity import count_of, steering
from gamerec_platform.store.outputs import Readable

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
SAME_SHAPE = 0.01  # Two ratios of width to height that differ by less are one shape.


@dataclass(frozen=True)
class BarredStretches:
    """Those of a kept session. Each kind is worked out only when it is asked for."""

    frames: pa.Table  # FRAMES
    scan: Readable
    audit: Readable

    def flags(self, bars: Collection[Bar]) -> dict[Bar, np.ndarray]:
        """A flag for each frame, for each of these bars that a session's own frames can raise."""
        rules: Mapping[Bar, Callable[[], np.ndarray]] = {
            Bar.MISALIGNED: self._misaligned,
            Bar.TYPING: lambda: text_on_screen(self._flagged("is_typing"), self.frames, self._fps),
            Bar.MENU: lambda: self._flagged("is_menu"),
            Bar.BLACK: lambda: self._flagged("is_black"),
            Bar.UNFOCUSED: lambda: self._flagged("is_unfocused"),
            Bar.UNCONTROLLED: lambda: np.asarray(pc.equal(self.frames["scene"], UNCONTROLLED).fill_null(False)),
            Bar.ZOOMED: self._zoomed,
            Bar.UNPROVED: self._unproved,
            Bar.OTHER_SHAPE: self._of_another_shape,
            Bar.IDLE: lambda: self._flagged("is_idle"),
        }
        return {bar: rule() for bar, rule in rules.items() if bar in bars}

    def _flagged(self, name: str) -> np.ndarray:
        return np.asarray(self.frames[name].fill_null(False))

    def _misaligned(self) -> np.ndarray:
        """A warning counts as much as an error, unless the frame is proved."""
        faulty, margin = np.zeros(len(self.frames), bool), round(FAULT_MARGIN_S * self._fps)
        for finding in findings_in(self.audit.table("findings")):
            if finding.code in MEASURED_FAULTS:
                start, end = finding.start_frame or 0, finding.end_frame or len(faulty)
                faulty[max(start - margin, 0) : end + margin] = True
        faulty &= ~self._flagged("is_proved")
        faulty |= ~np.asarray(self.frames["is_aligned"].fill_null(True)) | self._flagged("is_damaged")
        changes = [size["frame"] for size in self._sizes if 0 < size["frame"] <= len(faulty)]
        faulty[np.array(changes, int) - 1] = True  # This row leads to a picture of another size.
        return faulty

    def _zoomed(self) -> np.ndarray:
        """A zoom that the files declare leaves with its own lens."""
        return self._flagged("is_zoomed") & ~declared_zooms(self.frames)

    def _unproved(self) -> np.ndarray:
        """An older audit has no proof to lack. Nor can what has a bar of its own, such as a menu, be proved."""
        lacks_proof = ~np.asarray(self.frames["is_proved"].fill_null(True))
        return lacks_proof & ~self._flagged("is_menu") & ~self._flagged("is_black") & ~self._flagged("is_typing")

    def _of_another_shape(self) -> np.ndarray:
        other = np.zeros(len(self.frames), bool)
        sizes = [size for size in self._sizes if size["stream"] == "video"]
        shapes = [size["width"] / size["height"] for size in sizes]
        for size, shape in zip(sizes, shapes, strict=True):
            other[size["frame"] :] = abs(shape / shapes[0] - 1) > SAME_SHAPE
        return other

    @cached_property
    def _sizes(self) -> list[dict]:
        return self.scan.table("sizes").to_pylist()

    @property
    def _fps(self) -> float:
        return self.scan.facts["fps"]


def text_on_screen(is_typing: np.ndarray, rows: pa.Table, fps: float) -> np.ndarray:
    """The frames that may show a text that is being typed: from where play stops to where it goes on."""
    if not is_typing.any():
        return is_typing
    is_playing = (steering(rows, fps) | (count_of(rows) > 0)) & ~is_typing
    starts, ends = runs(is_typing).T
    playing = np.concatenate([[-1], np.flatnonzero(is_playing), [len(rows)]])
    stopped, resumed = playing[np.searchsorted(playing, starts) - 1] + 1, playing[np.searchsorted(playing, ends)]
    lingers, margin = round(TEXT_LINGERS_S * fps), round(TEXT_MARGIN_S * fps)
    starts, ends = np.maximum(stopped, starts - lingers) - margin, np.minimum(resumed, ends + lingers) + margin
    return flags_in(len(rows), np.column_stack([starts, ends]))
