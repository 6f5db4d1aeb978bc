"""Each stream's verdict and spans, and the session's verdict from those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gamerec_platform.model.findings import DOUBTS, Code, Finding, has_error
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.estimate import Fault, Judgement, Window

ALIGNED, MISALIGNED, UNMEASURED = "aligned", "misaligned", "unmeasured"
UNPROVEN = (Code.STREAM_UNMATCHED, Code.LAG_SLIP, Code.INPUT_SILENT, Code.STREAM_PAUSED, Code.POSE_GAP, *DOUBTS)


@dataclass(frozen=True)
class StreamVerdict:
    """One stream against the picture. At lag L, the stream's row k + L describes video frame k."""

    stream: str
    frames: int
    lag_frames: int | None = None  # the lag that holds longest; None with too little signal
    measured_share: float = 0.0
    stretches: list[tuple[int, int, int]] = field(default_factory=list)  # the start, end and lag of each measured one
    windows: list[Window] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # that prove no fault
    is_in_doubt: bool = False

    def judged(self, judgements: Sequence[Judgement]) -> Self:
        return replace(
            self.with_faults(fault for each in judgements for fault in each.faults),
            findings=[*self.findings, *(finding for each in judgements for finding in each.findings)],
            is_in_doubt=self.is_in_doubt or any(each.is_in_doubt for each in judgements),
        )

    def with_faults(self, faults: Iterable[Fault]) -> Self:
        return replace(self, faults=[*self.faults, *faults])

    @property
    def all_findings(self) -> list[Finding]:
        return [*(fault.finding for fault in self.faults), *self.findings]

    @property
    def is_measured(self) -> bool:
        return self.lag_frames is not None and not self.is_in_doubt

    @property
    def status(self) -> str:
        return MISALIGNED if has_error(self.all_findings) else ALIGNED if self.is_measured else UNMEASURED

    def spans(self) -> Iterator[dict[str, Any]]:
        """They tile the session. Each layer paints over the one before."""
        layers: list[tuple[int, int, str, int | None, str | None]] = [(0, self.frames, UNMEASURED, None, None)]
        layers += [(start, end, ALIGNED, lag, None) for start, end, lag in self.stretches]
        layers += [(*_extent(f, self.frames), UNMEASURED, None, f.code) for f in self.findings if f.code in UNPROVEN]
        for fault in self.faults:
            cause = fault.cause or fault.finding.code
            layers.append((fault.start, fault.end, MISALIGNED, fault.lag, cause))
            if (
                fault.lag is not None and cause != Code.LAG_OUT_OF_TOLERANCE
            ):  # a drift has a lag of its own in each stretch
                inside = (each for each in self.stretches if fault.start <= each[0] and each[1] <= fault.end)
                layers += [(start, end, MISALIGNED, lag, cause) for start, end, lag in inside]
        kinds = {kind: number for number, kind in enumerate(dict.fromkeys(layer[2:] for layer in layers))}
        painted = np.zeros(self.frames, int)
        for layer in layers:
            painted[layer[0] : layer[1]] = kinds[layer[2:]]
        for start, end in pairwise(np.flatnonzero(np.diff(painted, prepend=-1, append=-1)).tolist()):
            described = zip(("status", "lag_frames", "cause"), list(kinds)[painted[start]], strict=True)
            yield {"stream": self.stream, "start_frame": start, "end_frame": end, **dict(described)}


Verdicts = dict[str, StreamVerdict]


def _extent(finding: Finding, frames: int) -> tuple[int, int]:
    return finding.start_frame or 0, frames if finding.end_frame is None else finding.end_frame


def aligned_frames(verdicts: Verdicts, frames: int) -> np.ndarray:
    aligned = np.ones(frames, bool)
    for fault in (fault for verdict in verdicts.values() for fault in verdict.faults):
        aligned[fault.start : fault.end] = False
    return aligned


def added_up(verdicts: Verdicts, edges_s: np.ndarray, slip_s: float) -> Verdicts:
    """Short faults, of any streams, are errors where they reach the slip limit within a minute, or a share of all."""
    seen = np.zeros(len(edges_s) - 1, bool)
    for fault in (fault for verdict in verdicts.values() for fault in verdict.faults):
        seen[slice(*_extent(fault.finding, len(seen)))] = True
    so_far_s = np.append(0, np.cumsum(seen * np.diff(edges_s)))
    ahead = np.searchsorted(edges_s, edges_s + max(tuning.WITHIN_S, slip_s), side="right") - 1
    if (so_far_s[ahead] - so_far_s).max() < slip_s - 1e-6 and so_far_s[-1] < tuning.FAULTY_SHARE * edges_s[-1]:
        return verdicts

    def grave(fault: Fault) -> Fault:
        if fault.finding.severity == "error":
            return fault
        message = f"{fault.finding.message} In all, {so_far_s[-1]:.1f} s of the session are faulty."
        return replace(fault, finding=replace(fault.finding, severity="error", message=message))

    return {name: replace(each, faults=list(map(grave, each.faults))) for name, each in verdicts.items()}


def reason_to_doubt(findings: Sequence[Finding], verdicts: Mapping[str, StreamVerdict]) -> str | None:
    if doubts := sorted({DOUBTS[f.code] for f in findings if f.code in DOUBTS and f.severity == "warning"}):
        return "; ".join(doubts)
    if unmatched := [stream for stream, verdict in verdicts.items() if verdict.is_in_doubt]:
        return f"part or all of the {' and the '.join(unmatched)} stream could not be matched to the picture"
    if not verdicts.keys() - {"video"}:
        return "it has no depth, pose or input to hold against the picture"
    if unmeasured := [stream for stream, verdict in verdicts.items() if verdict.lag_frames is None]:
        return f"there is too little signal to measure the lag of {' or '.join(unmeasured)}"
    return None


def decide(findings: Sequence[Finding], verdicts: Verdicts, quick: bool) -> tuple[str, list[Finding]]:
    """The verdict, and for `unverified` a finding that says why."""
    if errors := {finding.code for finding in findings if finding.severity == "error"}:
        return ("unreadable" if errors == {Code.UNREADABLE} else "withheld"), []
    if reason := reason_to_doubt(findings, verdicts):
        return "unverified", [Finding("warning", Code.NOT_VERIFIED, f"Not certified: {reason}.")]
    if quick:
        return "unverified", [
            Finding("warning", Code.QUICK_AUDIT, "Not certified: a quick audit can miss a short slip.")
        ]
    return "certified", []
