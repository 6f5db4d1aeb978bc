"""Tables and JSON on standard output, and warnings on standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from gamerec_platform.model.progress import printable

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
