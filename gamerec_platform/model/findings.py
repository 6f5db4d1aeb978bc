"""What an audit has to say about a session."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from typing import Any, Literal

import pyarrow as pa

from gamerec_platform.model.schemas import FINDINGS

Severity = Literal["error", "warning", "info"]


class Code(StrEnum):
    """The kinds of finding. Their values are stored, so they never change. docs/findings.toml explains each."""

    # Lag
    LAG_OUT_OF_TOLERANCE = auto()
    LAG_DRIFT = auto()
    LAG_SLIP = auto()
    STREAM_FROZEN = auto()
    INPUT_SILENT = auto()
    STREAM_UNMATCHED = auto()
    POSE_MIRRORED = auto()  # of audit version 2 only
    STREAM_PAUSED = auto()
    TOO_LITTLE_SIGNAL = auto()
    NOT_VERIFIED = auto()
    QUICK_AUDIT = auto()
    REPAIRED = auto()
    NOT_REPAIRED = auto()
    SALVAGED = auto()
    OLD_EVIDENCE = auto()
    # Geometry
    GEOMETRY_WRONG = auto()
    DEPTH_SCALE_DIFFERS = auto()
    DEPTH_CURVE_FITTED = auto()
    ZOOM = auto()
    # The sound and the other pictures
    RENDITION_LAG = auto()
    NORMALS_AXES = auto()
    AUDIO_LAG = auto()
    AUDIO_SILENT = auto()
    AUDIO_CLIPPED = auto()
    AUDIO_DROPOUT = auto()
    # Files and the delivery
    UNREADABLE = auto()
    SESSION_MISSING = auto()
    SEGMENT_MISSING = auto()
    FILE_MISSING = auto()
    HASH_MISMATCH = auto()
    FILE_TRUNCATED = auto()
    MEDIA_DAMAGED = auto()
    DUPLICATE_ID = auto()
    TEXT_REDACTED = auto()
    TEXT_CHANGED = auto()
    DECODE_ERRORS = auto()
    SIZE_CHANGES = auto()
    INTERLACED = auto()
    PIXELS_NOT_SQUARE = auto()
    LOG_EMPTY = auto()
    LOG_CUT = auto()
    INDEX_UNREADABLE = auto()
    TELEMETRY_UNREADABLE = auto()
    RECORDER_REJECTED = auto()
    # Counts and clocks
    COUNT_MISMATCH = auto()
    AUDIO_MISMATCH = auto()
    COUNT_OFF_BY_ONE = auto()
    AUDIO_LENGTH = auto()
    EVENT_COUNT = auto()
    RATE_DIFFERS = auto()
    RATE_ASSUMED = auto()
    UNEVEN_TIMESTAMPS = auto()
    CLOCK_BACKWARD = auto()
    CLOCK_JUMP = auto()
    EVENTS_OUTSIDE = auto()
    CAPTURE_HOLE = auto()
    VIDEO_MARGIN = auto()
    INDEX_GAP = auto()
    INDEX_REPEAT = auto()
    INDEX_FROM_ONE = auto()
    SEGMENT_GAP = auto()
    POSE_GAP = auto()
    # Stretches
    DUPLICATE_FRAMES = auto()
    BLACK_STRETCH = auto()
    IDLE_STRETCH = auto()
    SUSPECTED_PAUSE = auto()
    # Reading the logs
    UNKNOWN_KEY = auto()
    KEYS_RENAMED = auto()
    UNKNOWN_EVENT_TYPE = auto()
    INPUT_UNREAD = auto()
    FIELD_MISSING = auto()
    FALSE_RELEASES = auto()
    ROWS_REPEATED = auto()
    IMPOSSIBLE_NUMBER = auto()
    NOT_A_NUMBER = auto()
    SUPPLIER_TABLE_DIFFERS = auto()
    NO_RAW_EVENTS = auto()
    NEAR_PLANE_DIFFERS = auto()
    UNKNOWN_BINDING = auto()
    AXES_INFERRED = auto()
    POSE_NOT_UPRIGHT = auto()
    LATENCY_UNDECLARED = auto()
    UNBOUND_KEYS = auto()
    SEVERAL_GAMEPADS = auto()


@dataclass(frozen=True)
class Finding:
    """One observation. `start_frame` is inclusive and `end_frame` exclusive; both are None for the whole session."""

    severity: Severity
    code: Code
    message: str
    start_frame: int | None = None
    end_frame: int | None = None


MAX_FINDINGS_A_KIND = 20
TO_MEND = " To mend it, "  # In a message, this stands between a cause and its fix.
CAUSES = {  # of wrong geometry, in words
    "depth_upside_down": "depth upside down",
    "depth_mirrored": "mirrored depth",
    "depth_place": "depth that is shifted or scaled",
    "depth_z_buffer": "a raw z-buffer",
    "depth_blank": "blank depth",
    "depth_inverse": "inverse depth",
    "depth_ray_length": "depth as the length of each ray",
    "depth_curve": "a wrong curve of the depth",
    "depth_scale": "depth without its scale",
    "scale": "a wrong unit",
    "radians": "angles in radians",
    "angle_sign": "an angle with the wrong sign",
    "angle_axes": "swapped angles",
    "position_axes": "swapped or mirrored axes",
    "focal_length": "a wrong focal length",
    "lens_shape": "a wrong fy or principal point",
    "pose_leap": "a leap of the pose",
    "position_lag": "a late position",
    "rotation_lag": "a late rotation",
    "unnamed": "geometry that no known convention explains",
}
DOUBTS = {
    Code.POSE_NOT_UPRIGHT: "its camera does not stand upright in the world that the mapping declares",
    Code.CLOCK_JUMP: "the clock of a log jumps",
    Code.INPUT_UNREAD: "its input could not be read, or is not what moved the picture",
    Code.LOG_EMPTY: "a log is empty",
    Code.OLD_EVIDENCE: "an earlier gamerec scanned it, and checking its geometry takes its source files",
}
"""The codes that, as warnings, keep a session from being certified whatever its lags; and how each is put."""

MEASURED_CODES = (
    Code.LAG_OUT_OF_TOLERANCE,
    Code.LAG_DRIFT,
    Code.LAG_SLIP,
    Code.STREAM_FROZEN,
    Code.GEOMETRY_WRONG,
    Code.DECODE_ERRORS,
)
"""Faults that are measured from the pixels. Their messages quote nothing from the files."""

OF_OTHER_STREAMS = (
    Code.RENDITION_LAG,
    Code.NORMALS_AXES,
    Code.AUDIO_LAG,
    Code.AUDIO_SILENT,
    Code.AUDIO_CLIPPED,
    Code.AUDIO_DROPOUT,
)
"""As warnings these change no verdict, and yet a supplier must hear of them."""

WHY_NOT_CERTIFIED = (Code.NOT_VERIFIED, Code.QUICK_AUDIT, Code.SALVAGED)


def unreadable(error: Exception) -> Finding:
    return Finding("error", Code.UNREADABLE, str(error))


def is_fault_of_another_stream(finding: Mapping[str, Any]) -> bool:
    """Return whether this row of `findings` is a warning about the sound, the normals or another picture."""
    return finding["code"] in OF_OTHER_STREAMS and finding["severity"] == "warning"


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def findings_table(session_id: str, findings: Iterable[Finding]) -> pa.Table:
    return pa.Table.from_pylist([asdict(finding) | {"session_id": session_id} for finding in findings], FINDINGS)


def findings_in(table: pa.Table) -> list[Finding]:
    return [Finding(**row | {"code": Code(row["code"])}) for row in table.drop_columns("session_id").to_pylist()]
