"""What an audit has to say about a session."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One observation. `start_frame` is inclusive and `end_frame` exclusive; both are None for the whole session."""

    severity: Severity
    code: str
    message: str
    start_frame: int | None = None
    end_frame: int | None = None
