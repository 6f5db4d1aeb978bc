"""Hold a delivery to a buyer's brief: accept it or reject it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.model.columns import runs
from gamerec_platform.model.findings import Code
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.settings import folded
from gamerec_platform.model.toml import Section
from gamerec_platform.model.wording import counted, duration, percent
from gamerec_platform.outputs.new_play import COMPARED, Filler, Outputs, Span
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, stored_clock

Report = Mapping[str, Any]
RATE_WITHIN = 0.002  # 59.94 passes for 60
ROUNDING = 1e-9  # sixty minutes, added one by one, must make an hour
ABSENT = (Code.SESSION_MISSING, Code.SEGMENT_MISSING, Code.FILE_MISSING)
FALSE_CLAIMS = (
    *ABSENT,
    Code.AUDIO_MISMATCH,
    Code.COUNT_MISMATCH,
    Code.EVENT_COUNT,
    Code.FILE_TRUNCATED,
    Code.HASH_MISMATCH,
    Code.RATE_DIFFERS,
)


class Brief(Section):
    min_width: int = Field(0, ge=0)
    min_height: int = Field(0, ge=0)
    min_fps: float = Field(0, ge=0)
    streams: tuple[Literal["depth", "pose", "input", "audio", "normals"], ...] = ()
    measured: tuple[Literal["depth", "pose", "input"], ...] = ()
    min_measured_share: float = Field(0, ge=0, le=1)
    min_hours: float = Field(0, ge=0)
    min_proved_hours: float = Field(0, ge=0)
    hours: dict[str, float] = Field(default_factory=dict)
    min_certified_share: float = Field(1, ge=0, le=1)


@dataclass(frozen=True)
class Audited:
    """A session of a delivery. Only a kept one is compared with others."""

    report: Report
    compared: Outputs = field(default_factory=dict)
    proved: list[Span] = field(default_factory=list)

    @classmethod
    def of(cls, steps: InMemorySteps) -> Self:
        """Keep only what is small, so that a delivery of thousands of sessions fits in memory."""
        if not steps[AUDIT].facts["is_kept"]:
            return cls(steps.report())
        is_proved = np.asarray(steps[AUDIT].table("flags")["is_proved"].fill_null(False))
        proved = [(start, end) for start, end in stored_clock(steps[EVIDENCE]).edges_s[runs(is_proved)].tolist()]
        return cls(steps.report(), {name: steps[name].read(tables) for name, tables in COMPARED.items()}, proved)


@dataclass(frozen=True)
class Decision:
    accepted_hours: float
    delivered_hours: float
    certified_share: float
    hours_by_title: dict[str, float]  # accepted
    refused_sessions: dict[str, list[str]]
    reasons: list[str]  # why the delivery is rejected; none if it is accepted
    disputed_claims: list[str]
    sessions_of_unknown_length: int = 0
    proved_hours: float = 0  # Of the accepted ones.
    padding_hours: float = 0
    repeated_hours: float = 0

    @property
    def summary(self) -> str:
        lengths = self.accepted_hours, self.delivered_hours, self.proved_hours
        accepted, delivered, proved = (duration(hours, self.delivered_hours) for hours in lengths)
        shares = f"{percent(self.certified_share)} certified; {proved} proved"
        for hours, word in ((self.padding_hours, "padding"), (self.repeated_hours, "repeated")):
            if hours:
                shares += f"; {duration(hours, self.delivered_hours)} {word}"
        if self.sessions_of_unknown_length:
            unknown = f"{counted(self.sessions_of_unknown_length, 'session')} of unknown length"
            return f"{accepted} accepted, of {delivered} and {unknown}; about {shares}"
        return f"{accepted} of {delivered} accepted; {shares}"

    @property
    def is_accepted(self) -> bool:
        return not self.reasons


def decide(
    entries: Sequence[Audited],
    fillers: Mapping[str, Filler],
    brief: Brief,
    failed: Sequence[str] = (),
    absent: Sequence[str] = (),
) -> Decision:
    """`failed` names the sessions whose audit did not finish, and `absent` those that an index lists in vain."""
    reports = [entry.report for entry in entries]
    refused = {report["session_id"]: faults for report in reports if (faults := list(_session_faults(report, brief)))}
    by_title = dict.fromkeys(sorted({report["title"] for report in reports}), 0.0)
    proved = 0.0
    for entry in (entry for entry in entries if entry.report["session_id"] not in refused):
        filler = fillers.get(entry.report["session_id"], Filler())
        by_title[entry.report["title"]] += _beyond(entry.report["duration_s"], filler.padding_s + filler.repeated_s)
        proved += _beyond(entry.report["proved_s"], filler.overlap_s(entry.proved))
    accepted = sum(by_title.values())
    # A session whose length is unknown counts as one of average length, so that it cannot hide from the share.
    lengths = [_hours(report) for report in reports if report["duration_s"]]
    weights = [_hours(report) or (sum(lengths) / len(lengths) if lengths else 1) for report in reports]
    certified = sum(
        weight for report, weight in zip(reports, weights, strict=True) if report["sync_status"] == "certified"
    )
    share, unknown = certified / sum(weights) if reports else 0, len(reports) - len(lengths)

    reasons = [f"the audit of {name} did not finish" for name in failed]
    partial = [r["session_id"] for r in reports if any(finding["code"] in ABSENT for finding in r["findings"])]
    if incomplete := sorted([*partial, *absent]):
        reasons.append(f"what the delivery declares did not all come, in: {', '.join(incomplete)}")
    if unfit := [report["session_id"] for report in reports if any(_format_faults(report, brief))]:
        reasons.append(f"these are not in the format that the brief asks for: {', '.join(unfit)}")
    if share + ROUNDING < brief.min_certified_share:
        assumed = f" with {counted(unknown, 'session')} of unknown length taken as average" * bool(unknown)
        reasons.append(
            f"{percent(share)} is certified{assumed}, and the brief asks for {percent(brief.min_certified_share)}"
        )
    if accepted + ROUNDING < (wanted := brief.min_hours) or not accepted:
        reasons.append(
            f"{duration(accepted, wanted)} is accepted, and the brief asks for {duration(wanted) if wanted else 'some'}"
        )
    if proved + ROUNDING < (wanted := brief.min_proved_hours):
        reasons.append(f"{duration(proved, wanted)} is proved, and the brief asks for {duration(wanted)}")
    spelled = defaultdict[str, float](float)
    for title, hours in by_title.items():
        spelled[folded(title)] += hours
    for title, wanted in brief.hours.items():
        if wanted and folded(title) not in spelled:
            reasons.append(f"{title} has nothing accepted, since the titles that came are: {', '.join(by_title)}")
        elif spelled[folded(title)] + ROUNDING < wanted:
            reasons.append(
                f"{title} has {duration(spelled[folded(title)], wanted)} accepted, "
                f"and the brief asks for {duration(wanted)}"
            )
    disputes = [f"{report['session_id']}: {claim}" for report in reports for claim in _disputed(report)]
    disputes += [f"{name}: the delivery's index lists it, and it is absent." for name in absent]
    padding = sum(filler.padding_s for filler in fillers.values()) / 3600
    repeated = sum(filler.repeated_s for filler in fillers.values()) / 3600
    return Decision(
        accepted, sum(lengths), share, by_title, refused, reasons, disputes, unknown, proved, padding, repeated
    )


def _beyond(length_s: float, filler_s: float) -> float:
    """Return the hours that are left of a length without its filler, and no crumb of rounding."""
    return max(round(length_s - filler_s, 9), 0) / 3600


def _hours(report: Report) -> float:
    return (report["duration_s"] or 0) / 3600


def _session_faults(report: Report, brief: Brief) -> Iterator[str]:
    if report["sync_status"] != "certified":
        yield f"it is {report['sync_status']}"
    yield from _format_faults(report, brief)


def _misaligned_streams(report: Report) -> list[str]:
    return [row["stream"] for row in report["stream_verdicts"] if row["status"] == "misaligned"]


def _format_faults(report: Report, brief: Brief) -> Iterator[str]:
    """Of a kept session. One that is not certified is already counted against the certified share."""
    if report["sync_status"] not in ("certified", "unverified"):
        return
    if report["width"] < brief.min_width or report["height"] < brief.min_height:
        yield f"it is {report['width']}×{report['height']}, below {brief.min_width}×{brief.min_height}"
    if report["fps"] < brief.min_fps * (1 - RATE_WITHIN):
        yield f"it runs at {report['fps']:.5g} fps, below {brief.min_fps:g}"
    for stream in dict.fromkeys((*brief.streams, *brief.measured)):
        if not report[f"has_{stream}"]:
            yield f"it has no {stream}"
        elif stream not in AUDITED_STREAMS and stream in _misaligned_streams(report):
            yield f"its {stream} has a fault"
        elif stream in brief.measured and report["sync_status"] == "certified":
            share = report[f"{stream}_measured_share"]
            if report[f"{stream}_lag_frames"] is None:
                yield f"the lag of its {stream} could not be measured"
            elif share < brief.min_measured_share:
                yield f"its {stream} was measured on {share:.0%} of it, below {brief.min_measured_share:.0%}"


def _disputed(report: Report) -> Iterator[str]:
    ours, claimed = report["sync_status"], report["claimed_sync_status"]
    if claimed and claimed.lower() != ours:
        yield f"the supplier says {claimed}, and we find it {ours}"
    if report["production_certified"] and ours != "certified":
        yield f"the supplier marks it production_certified, and we find it {ours}"
    for finding in report["findings"]:
        if finding["code"] in FALSE_CLAIMS:
            yield finding["message"]
