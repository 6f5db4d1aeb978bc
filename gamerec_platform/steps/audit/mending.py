"""Undo what the audit has named, where a second audit then passes; and keep the aligned part of a faulty session."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.repair import Correction, Repair
from gamerec_platform.steps.audit.measurement import Delivered, Measured
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.verdicts import MISALIGNED, Fault, StreamVerdict, lag_text, span_text
from gamerec_platform.steps.stored import block_frames
from gamerec_platform.steps.tracks import TRACK_SIZE

UNCHANGED = "The source files are unchanged."


@dataclass(frozen=True)
class Mended:
    measured: Measured  # after the repair
    repair: Repair = field(default_factory=Repair)
    findings: list[Finding] = field(default_factory=list)
    corrections: list[dict[str, Any]] = field(default_factory=list)  # rows of CORRECTIONS


@dataclass(frozen=True)
class Mender:
    delivered: Delivered
    options: Options
    measure: Callable[[Repair], Measured]
    salvages: bool

    def mend(self, first: Measured) -> Mended:
        """Whole streams first, and with salvage then their stretches."""
        whole = self._with_geometry(self._with_shifts(Mended(first)))
        if whole.repair and self._passes(again := self.measure(whole.repair), whole.repair):
            return replace(whole, measured=again)
        if self.salvages and (parts := self._with_stretches(whole)).repair.stretches:
            again = self.measure(parts.repair)
            if self._passes(again, parts.repair):
                seams = {
                    name: replace(
                        again.streams[name],
                        faults=[*again.streams[name].faults, *self._seams(first.streams[name], stretches)],
                    )
                    for name, stretches in parts.repair.stretches.items()
                }
                return replace(parts, measured=replace(again, streams=again.streams | seams))
        if not any(verdict.status == MISALIGNED for verdict in first.streams.values()):
            return Mended(first)
        message = "No repair was made: no one shift of a stream mends it, and no named convention."
        return Mended(first, findings=[Finding("info", Code.NOT_REPAIRED, message)])

    def _passes(self, again: Measured, repair: Repair) -> bool:
        """What was changed must now be measured and right. With salvage, faults in stretches may be left."""
        for name, verdict in again.streams.items():
            is_whole = any(fault.finding.start_frame is None for fault in verdict.faults)
            is_slipping = name in repair.stretches and any(fault.lag is not None for fault in verdict.faults)
            if verdict.status == MISALIGNED and (is_whole or is_slipping or not self.salvages):
                return False
            is_changed = name in {*repair.shifts, *repair.stretches} or (
                name in ("depth", "pose") and repair.correction != Correction()
            )
            if (is_changed and not verdict.is_measured) or (name in repair.shifts and verdict.lag_frames != 0):
                return False
        return True

    def _with_shifts(self, mended: Mended) -> Mended:
        shifts = {
            name: fault.lag
            for name, verdict in mended.measured.streams.items()
            for fault in verdict.faults
            if fault.finding.code == Code.LAG_OUT_OF_TOLERANCE and fault.lag
        }
        words = "The {} stream was delivered {}, and is shifted in the derived tables. "
        words += "The source files are still misaligned."
        findings = [_repaired(words.format(name, lag_text(lag, self.delivered.fps))) for name, lag in shifts.items()]
        return replace(mended, repair=Repair(shifts=shifts), findings=findings)

    def _with_geometry(self, mended: Mended) -> Mended:
        geometry = mended.measured.geometry
        if geometry is None:
            return mended
        found, scale = geometry.camera.correction, geometry.depth_scale
        is_lost = any(finding.code == Code.DEPTH_SCALE_DIFFERS for finding in mended.measured.findings)
        is_relative = is_lost or found.loses_scale or not self.delivered.claims_metres
        scales = bool(scale and self.delivered.is_pose_metric and is_relative)
        if not (geometry.causes or scales):
            return mended
        keeps = {"depth_scale": None} if not (scales or found.loses_scale) else {}
        correction = found.model_copy(update=keeps | ({} if self.delivered.lens else {"focal_ratio": 1.0}))
        findings, rows = [*mended.findings], []
        for change in (change for change in geometry.changes if change.cause):
            findings.append(_repaired(f"{change.words}. That is undone in the derived tables. {UNCHANGED}"))
            factor = correction.focal_ratio if change.cause == "focal_length" else None
            rows.append({"stream": change.stream, "cause": change.cause, "factor": factor})
        if scales and scale:
            words = f"The depth is made metric by the pose: it is multiplied by {scale.value:.3g} ± {scale.error:.1g}."
            findings.append(_repaired(f"{words} {UNCHANGED}"))
            rows.append({"stream": "depth", "cause": "depth_scale", "factor": scale.value})
        lens = tuple((np.array(geometry.camera.lens) / TRACK_SIZE).ravel().tolist())
        repair = mended.repair.model_copy(update={"correction": correction, "lens": lens})
        return replace(mended, repair=repair, findings=findings, corrections=rows)

    def _with_stretches(self, mended: Mended) -> Mended:
        stretches, findings, rows, fps = {}, [*mended.findings], [*mended.corrections], self.delivered.fps
        for name, verdict in mended.measured.streams.items():
            if name in mended.repair.shifts or not any(fault.lag for fault in verdict.faults):
                continue
            earliest, latest = self.options.limits(name, fps)
            own = verdict.stretches
            edges = [0, *((before[1] + after[0]) // 2 for before, after in pairwise(own)), len(verdict.shown)]
            stretches[name] = [
                (start, end, lag)
                for (start, end), (_, _, lag) in zip(pairwise(edges), own, strict=True)
                if not earliest <= lag <= latest
            ]
            for start, end, lag in stretches[name]:
                words = f"The {name} stream was delivered {lag_text(lag, fps)} {span_text(start, end, fps)}"
                findings.append(_repaired(f"{words}, and is shifted there. {UNCHANGED}", start, end))
                place = {"start_frame": start, "end_frame": end, "shift_frames": lag}
                rows.append({"stream": name, "cause": Code.LAG_SLIP, **place})
        repair = mended.repair.model_copy(update={"stretches": stretches})
        return replace(mended, repair=repair, findings=findings, corrections=rows)

    def _seams(self, first: StreamVerdict, shifted: list[tuple[int, int, int]]) -> Iterator[Fault]:
        """Where the lag jumps, the frame at which it does is not known."""
        block = block_frames(self.delivered.fps)
        for (_, end, before), (start, _, after) in pairwise(first.stretches):
            if abs(after - before) > 1 and any(own[0] <= start and end <= own[1] for own in shifted):
                span = max(end - block, 0), min(start + block, len(first.shown))
                message = f"The {first.stream} stream's lag changes somewhere {span_text(*span, self.delivered.fps)}."
                yield Fault(Finding("warning", Code.LAG_SLIP, message, *span), *span)


def _repaired(message: str, start: int | None = None, end: int | None = None) -> Finding:
    return Finding("warning", Code.REPAIRED, message, start, end)
