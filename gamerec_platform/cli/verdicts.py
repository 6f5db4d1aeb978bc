"""The table of verdicts that `audit`, `run` and `demo` end with."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gamerec_platform.cli.printing import print_table
from gamerec_platform.model.findings import Code, is_fault_of_another_stream
from gamerec_platform.model.progress import printable
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.settings import BUILT_IN_LAYOUTS

COMMON = 20  # A reason that so many sessions share is printed once.
Report = Mapping[str, Any]  # a session's audit columns, with its title and its findings


def print_verdicts(reports: Sequence[Report], warnings: bool = False) -> None:
    rows = (
        [
            r["session_id"],
            r["title"],
            r["layout"],
            verdict_in_words(r),
            "?" if r["proved_s"] is None else f"{r['proved_s'] / (r['duration_s'] or 1):.0%}",
            *(_lag(r, s) for s in AUDITED_STREAMS),
        ]
        for r in reports
    )
    print_table(rows, ["session", "title", "layout", "verdict", "proved", *AUDITED_STREAMS])
    print("\nProved is the share of all frames that were shown to be right; `sync_spans` says what the rest lack.")
    print("Lags are in frames, and positive is late. ? = too little signal; - = no such stream.")
    shown = ("error", "warning") if warnings else ("error",)
    reasons = _each_common_one_once(
        (report["session_id"], f"{finding['severity']}: {finding['message']}")
        for report in reports
        for finding in report["findings"]
        if finding["severity"] in shown
        or finding["code"] in (Code.NOT_VERIFIED, Code.REPAIRED, Code.SALVAGED)
        or is_fault_of_another_stream(finding)
    )
    warned = sum(
        r["sync_status"] == "certified" and any(f["severity"] == "warning" for f in r["findings"]) for r in reports
    )
    if warned and not warnings:
        reasons.append(
            f"Certified with warnings: {warned}. `gamerec inspect SESSION` and the `findings` table have them."
        )
    mapped = (r["layout"] for r in reports if r["sync_status"] == "withheld" and r["layout"] not in BUILT_IN_LAYOUTS)
    if layout := next(mapped, None):
        reasons.append(
            f"A wrong mapping looks like a faulty session. Compare {layout} with `gamerec layout guess FOLDER`."
        )
    counts = Counter(report["sync_status"] for report in reports)
    if reasons:
        print("", *reasons, sep="\n")
    print("\n" + ", ".join(f"{count} {status}" for status, count in sorted(counts.items())))


def _each_common_one_once(found: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each session and reason. What many sessions share comes first, so that it buries no other."""
    reasons = list(found)
    common = {reason: count for reason, count in Counter(reason for _, reason in reasons).items() if count >= COMMON}
    shared = (f"{count:,} sessions: {reason}" for reason, count in common.items())
    return [*map(printable, shared), *(printable(f"{name}: {why}") for name, why in reasons if why not in common)]


def verdict_in_words(report: Report) -> str | None:
    return f"{report['sync_status']} (repaired)" if report["repaired"] else report["sync_status"]


def _lag(report: Report, stream: str) -> str:
    lag = report[f"{stream}_lag_frames"]
    return "-" if not report[f"has_{stream}"] else "?" if lag is None else f"{lag:+d}" if lag else "0"
