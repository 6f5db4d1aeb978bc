"""Results on standard output, such as the table of verdicts."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from gamerec_platform.model.findings import Code
from gamerec_platform.model.progress import printable
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.settings import BUILT_IN_LAYOUTS

MAX_CELL = 300


def print_table(rows: Iterable[Sequence[Any]], headers: Sequence[str]) -> None:
    rows = list(rows)
    numeric = [all(type(row[i]) in (int, float, type(None)) for row in rows) for i in range(len(headers))]
    align = ["right" if is_number else "left" for is_number in numeric] if rows else None
    print(tabulate([[_cell(value) for value in row] for row in rows], headers, disable_numparse=True, colalign=align))


def print_records(records: Sequence[Mapping[str, Any]]) -> None:
    print_table((list(record.values()) for record in records), [name.replace("_", " ") for name in records[0]])


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(record, default=str), flush=True)


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))
    return text if len(text) <= MAX_CELL else f"{text[:MAX_CELL]}…"


# The table of verdicts that `audit`, `run` and `demo` end with.
Report = Mapping[str, Any]  # a session's audit columns, with its title and its findings


def print_verdicts(reports: Sequence[Report], warnings: bool = False) -> None:
    rows = (
        [
            r["session_id"],
            r["title"],
            r["layout"],
            r["sync_status"] + " (repaired)" * r["repaired"],
            "?" if r["proved_s"] is None else f"{r['proved_s'] / (r['duration_s'] or 1):.0%}",
            *(_lag(r, s) for s in AUDITED_STREAMS),
        ]
        for r in reports
    )
    print_table(rows, ["session", "title", "layout", "verdict", "proved", *AUDITED_STREAMS])
    print("\nProved is the share of all frames that training data may hold; `sync_spans` says what the rest lack.")
    print("Lags are in frames, and positive is late. ? = too little signal; - = no such stream.")
    shown = ("error", "warning") if warnings else ("error",)
    reasons = [
        printable(f"{report['session_id']}: {finding['severity']}: {finding['message']}")
        for report in reports
        for finding in report["findings"]
        if finding["severity"] in shown or finding["code"] in (Code.NOT_VERIFIED, Code.REPAIRED, Code.SALVAGED)
    ]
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
    print(
        *["", *reasons] * bool(reasons),
        "",
        ", ".join(f"{count} {status}" for status, count in sorted(counts.items())),
        sep="\n",
    )


def _lag(report: Report, stream: str) -> str:
    lag = report[f"{stream}_lag_frames"]
    return "-" if not report[f"has_{stream}"] else "?" if lag is None else f"{lag:+d}" if lag else "0"
