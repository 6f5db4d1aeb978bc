"""What an audit has to say about a session."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

import pyarrow as pa

from gamerec_platform.schemas.session_tables import FINDINGS

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One observation. `start_frame` is inclusive and `end_frame` exclusive; both are None for the whole session."""

    severity: Severity
    code: str
    message: str
    start_frame: int | None = None
    end_frame: int | None = None


UNREADABLE = "unreadable"
"""The code of the one error that does not withhold a session: a file that cannot be opened or parsed."""

DOUBTS = {
    "clock_jump": "the clock of a log jumps",
    "input_unread": "its input could not be read, or is not what moved the picture",
    "log_empty": "a log is empty",
}
"""The codes that, as warnings, keep a session from being certified whatever its lags; and how each is put."""


def unreadable(error: Exception) -> Finding:
    return Finding("error", UNREADABLE, str(error))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def findings_table(session_id: str, findings: Iterable[Finding]) -> pa.Table:
    return pa.Table.from_pylist([asdict(finding) | {"session_id": session_id} for finding in findings], FINDINGS)


def findings_in(table: pa.Table) -> list[Finding]:
    return [Finding(**row) for row in table.drop_columns("session_id").to_pylist()]
