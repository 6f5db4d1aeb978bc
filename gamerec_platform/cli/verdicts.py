"""The table of verdicts that `audit`, `run` and `demo` end with."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gamerec_platform.cli.printing import print_table
from gamerec_platform.findings import Code
from gamerec_platform.progress import printable
from gamerec_platform.schemas.session_tables import AUDITED_STREAMS

Report = Mapping[str, Any]  # a session's audit columns, with its title and its findings


def print_verdicts(reports: Sequence[Report], warnings: bool = False) -> None:
    rows = (
        [
            r["session_id"],
            r["title"],
            r["layout"],
            r["sync_status"] + " (repaired)" * r["repaired"],
            *(_lag(r, s) for s in AUDITED_STREAMS),
        ]
        for r in reports
    )
    print_table(rows, ["session", "title", "layout", "verdict", *AUDITED_STREAMS])
    print("\nLags are in frames, and positive is late. ? = too little signal; - = no such stream.")
    shown = ("error", "warning") if warnings else ("error",)
    reasons = [
        printable(f"{report['session_id']}: {finding['severity']}: {finding['message']}")
        for report in reports
        for finding in report["findings"]
        if finding["severity"] in shown or finding["code"] in (Code.NOT_VERIFIED, Code.REPAIRED)
    ]
    counts = Counter(report["sync_status"] for report in reports)
    print(
        *["", *reasons] * bool(reasons),
        "",
        ", ".join(f"{count} {status}" for status, count in sorted(counts.items())),
        sep="\n",
    )


def _lag(report: Report, stream: str) -> str:
    lag = report[f"{stream}_lag_frames"]
    return "-" if not report[f"has_{stream}"] else "?" if lag is None else f"{lag:+d}" if lag else "0"
