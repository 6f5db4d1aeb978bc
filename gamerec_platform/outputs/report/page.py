"""One page on a whole delivery, to send back to its supplier."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from gamerec_platform.model.findings import TO_MEND, WHY_NOT_CERTIFIED, Code, is_fault_of_another_stream
from gamerec_platform.outputs import inspection
from gamerec_platform.outputs.acceptance import ABSENT, Decision, Report
from gamerec_platform.outputs.new_play import PADDING_IN_WORDS, Filler, listed_filler
from gamerec_platform.outputs.pages import templates_of
from gamerec_platform.outputs.report.entries import ReportEntry
from gamerec_platform.outputs.report.pairs import Pair

FATES = ("accepted", "padding", "repeated", "repairable", "salvageable", "unverified", "lost")
MOST_FINDINGS = 30  # For each session.
MOST_PADDING = 500  # So many stretches are listed.
SEND_AGAIN, RECORD_AGAIN = "Send the files that are named again.", "Record the session again."
FIXES = {
    Code.LAG_OUT_OF_TOLERANCE: "Shift the stream by the lag that is named, and correct the recorder's latency.",
    Code.LAG_DRIFT: "Stamp every stream from one clock, and check that no row is lost.",
    Code.LAG_SLIP: "Cut the stretch out, and check for dropped frames or rows where it begins.",
    Code.STREAM_FROZEN: "Cut the stretch out, and find out why the stream stopped.",
    Code.STREAM_UNMATCHED: "Check that the stream's file belongs to this session.",
    Code.COUNT_MISMATCH: "Write every stream again, with one row or map for each frame of the video.",
    Code.DUPLICATE_ID: "Give each recording an id of its own.",
    Code.NOT_VERIFIED: "Send depth, pose or input that can be measured. That takes some seconds of a moving camera.",
    Code.QUICK_AUDIT: "Nothing yet: a full audit has to follow.",
    **dict.fromkeys((*ABSENT, Code.UNREADABLE, Code.HASH_MISMATCH, Code.FILE_TRUNCATED), SEND_AGAIN),
    **dict.fromkeys((Code.MEDIA_DAMAGED, Code.DECODE_ERRORS), SEND_AGAIN),
}


def figures_of(
    entries: Sequence[ReportEntry],
    fillers: Mapping[str, Filler],
    decision: Decision,
    failed: Sequence[str],
    absent: Sequence[str],
) -> dict[str, Any]:
    """In every row, the hours of the fates add up to those delivered."""
    by_title, faulty, missing = (
        defaultdict(list),
        [],
        [f"{name}: the index lists it, and it is absent." for name in absent],
    )
    for entry in entries:
        report, name = entry.report, entry.report["session_id"]
        refusals = decision.refused_sessions.get(name, [])
        by_title[report["title"]].append(hours := _hours(entry, fillers.get(name, Filler()), refusals))
        missing += [f"{name}: {each['message']}" for each in report["findings"] if each["code"] in ABSENT]
        if refusals:
            about = {key: report[key] for key in ("session_id", "title", "sync_status")}
            faulty.append(about | hours | _causes(report, refusals))
    return {
        "total": _summed([hours for own in by_title.values() for hours in own]),
        "titles": [{"title": title} | _summed(own) for title, own in sorted(by_title.items())],
        "faulty_sessions": faulty,
        "faults_of_other_streams": [
            {"session_id": entry.report["session_id"], "message": finding["message"]}
            for entry in entries
            for finding in entry.report["findings"]
            if is_fault_of_another_stream(finding)
        ],
        **listed_filler(fillers),
        "missing": missing + [f"{name}: its audit did not finish, and no figure counts it." for name in failed],
        "sessions_of_unknown_length": decision.sessions_of_unknown_length,
    }


def _hours(entry: ReportEntry, filler: Filler, refusals: Sequence[str]) -> dict[str, float]:
    delivered, best = entry.report["duration_s"] or 0, entry.mended or entry.report
    seconds, status = dict.fromkeys(FATES, 0.0), best["sync_status"]
    seconds |= {"padding": filler.padding_s, "repeated": filler.repeated_s}
    new_play = max(delivered - filler.padding_s - filler.repeated_s, 0)
    if not refusals:
        seconds["accepted"] = new_play
    elif status == "partial":
        if entry.salvaged and entry.salvaged["sync_status"] == "partial":
            seconds["salvageable"] = min(entry.salvaged["aligned_s"], best["aligned_s"])
        seconds["repairable"] = best["aligned_s"] - seconds["salvageable"]
    elif status == "unverified" or (status == "certified" and entry.mended):
        seconds["repairable" if status == "certified" else status] = new_play
    seconds["lost"] = max(round(delivered - sum(seconds.values()), 9), 0)
    seconds = {"delivered": delivered, "proved": entry.report["proved_s"] or 0} | seconds
    return {f"{name}_hours": value / 3600 for name, value in seconds.items()}


def _summed(sessions: Sequence[dict[str, float]]) -> dict[str, float]:
    names = (f"{fate}_hours" for fate in ("delivered", "proved", *FATES))
    return {"sessions": len(sessions)} | {name: math.fsum(each[name] for each in sessions) for name in names}


def _causes(report: Report, refusals: Sequence[str]) -> dict[str, list[str]]:
    found = [f for f in report["findings"] if f["severity"] == "error" or f["code"] in WHY_NOT_CERTIFIED]
    unfit = [f"{fault.capitalize()}." for fault in refusals if fault != f"it is {report['sync_status']}"]
    causes, fixes = [], []
    for finding in found:
        cause, _, own_fix = finding["message"].partition(TO_MEND)
        causes.append(cause)
        fixes.append(own_fix[0].upper() + own_fix[1:] if own_fix else FIXES.get(finding["code"], RECORD_AGAIN))
    if unfit:
        fixes.append("Record it as the brief asks.")
    return {"causes": causes + unfit, "fixes": list(dict.fromkeys(fixes))}


def render_report(
    entries: Sequence[ReportEntry], pairs: Sequence[Pair], figures: dict[str, Any], decision: Decision, has_brief: bool
) -> str:
    page = templates_of(__package__, inspection.__name__).get_template("report.html")
    entry_of = {entry.report["session_id"]: entry for entry in entries}
    is_quick = any(entry.report["audit_mode"] == "quick" for entry in entries)
    return page.render(
        figures,
        fates=FATES,
        entries=entry_of,
        pairs=pairs,
        padding_in_words=PADDING_IN_WORDS,
        most_padding=MOST_PADDING,
        decision=decision,
        has_brief=has_brief,
        is_quick=is_quick,
        has_charts=any(entry.evidence and entry.evidence["charts"] for entry in entries),
        most_findings=MOST_FINDINGS,
    )
