"""Find the runs of a `segments` delivery. Each run is one session."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_jsonable_python

from gamerec_platform.layouts.folders import Folder, Found, Layout, NotDownloaded, described, half_session
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.reading.parquet import parse_parquet
from gamerec_platform.layouts.segments import fields
from gamerec_platform.layouts.segments.fields import ALL_FIELDS
from gamerec_platform.layouts.segments.logs import read
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding, unreadable
from gamerec_platform.model.recording import RecordingInfo, SourceFile, Stream

Row = dict[str, Any]
EARLIEST_YEAR = 2000  # an offset from UTC, or its uncertainty, reads as a time in 1970
TABLES: dict[str, Stream] = {fields.SEGMENTS: "manifest", fields.FRAMES: "input", fields.EVENTS: "input"}


@dataclass(frozen=True)
class Declaration:
    path: str | None = None
    document: dict[str, Any] = field(default_factory=dict)
    title: str | None = None
    recorded_at: datetime | None = None
    segments: int | None = None
    run_segments: dict[str, int] = field(default_factory=dict)
    fault: Finding | None = None


def read_declarations(folder: Folder, renames: Renames) -> Iterator[tuple[str, Declaration]]:
    for path in folder.paths():
        if not (path.lower().startswith(fields.DECLARATIONS) and path.lower().endswith(".json")):
            continue
        name = PurePosixPath(path[len(fields.DECLARATIONS) :])
        if len(name.parts) > 1 and name.stem.lower() != "session":
            continue
        session_id = name.parts[0] if len(name.parts) > 1 else name.stem
        try:
            document = folder.document(path)
            values = pick(document, fields.DECLARATION_FIELDS, path, renames)
            listed = values["runs"] if isinstance(values["runs"], list) else []
            runs = [pick(run, fields.RUN_FIELDS, path, renames) for run in listed]
        except ContentError as error:
            yield (
                session_id,
                Declaration(
                    path, fault=Finding("warning", Code.INDEX_UNREADABLE, f"{error}. The run is not held to it.")
                ),
            )
            continue
        recorded_at, counts = as_time(values["recorded_at"]), {run["run_id"]: run["num_segments"] for run in runs}
        yield (
            values["session_id"] or session_id,
            Declaration(path, document, values["game_id"], recorded_at, values["num_segments"], counts),
        )


def find(folder: Folder, renames: Renames) -> Found:
    found = {path: folder.find(path) for path in TABLES}
    if not found[fields.SEGMENTS]:
        if found[fields.FRAMES] and found[fields.EVENTS]:
            yield half_session(folder, "segments", found, own_folder="videos/")
        return
    shared = tuple(folder.file(path, stream, is_shared=True) for path, stream in TABLES.items())
    delivery = RecordingInfo(session_id=folder.location.name, layout="segments", root=folder.location.uri, files=shared)
    try:
        table = parse_parquet(
            folder.reader(fields.SEGMENTS), fields.SEGMENT_FIELDS, fields.SEGMENTS, renames, keep_others=True
        )
    except ContentError as error:
        yield delivery.model_copy(update={"findings": (unreadable(error),)})
        return
    table = _in_microseconds(table).sort_by([(name, "ascending") for name in ("session_id", "run_id", "segment_index")])
    written = [(row, len(list(copies))) for row, copies in groupby(table.to_pylist())]
    rows, doubled = [row for row, _ in written], {(row["session_id"], row["run_id"]) for row, n in written if n > 1}
    runs = {key: list(run) for key, run in groupby(rows, lambda row: (row["session_id"], row["run_id"]))}
    delivered = Counter(row["session_id"] for row in rows)
    declarations = dict(read_declarations(folder, renames))
    for session, declared in declarations.items():
        for run_id in declared.run_segments or ([""] if declared.segments and not delivered[session] else []):
            runs.setdefault((session, run_id), [])
    for (session, run_id), run in runs.items():
        name = f"{session}.{run_id}" if run_id else session
        if run and _is_untouched(folder, run):
            yield NotDownloaded(name, (folder.location / fields.SEGMENTS).uri)
            continue
        bare = delivery.model_copy(
            update={
                "session_id": name,
                "anchor": f"videos/{session}/{run_id}".rstrip("/"),
                "supplier_session_id": session,
            }
        )
        declared = declarations.get(session, Declaration())
        findings = (*filter(None, [declared.fault]), *_absent_segments(run, run_id, declared, delivered[session]))
        if (session, run_id) in doubled:
            message = f"{fields.SEGMENTS} has rows that are written twice, and are counted once."
            findings += (Finding("warning", Code.ROWS_REPEATED, message),)
        yield described(bare, partial(_describe, folder, bare, run, declared, findings))


def _in_microseconds(table: pa.Table) -> pa.Table:
    """Python's times hold no nanoseconds."""
    for index, column in enumerate(table.schema):
        if pa.types.is_timestamp(column.type):
            table = table.set_column(
                index, column.name, pc.cast(table[index], pa.timestamp("us", column.type.tz), safe=False)
            )
    return table


def _is_untouched(folder: Folder, run: list[Row]) -> bool:
    """Whether none of its videos is here. A path that leads outside the delivery is a fault, and is reported."""
    try:
        return not any(folder.find(folder.inside(row["video_path"], fields.SEGMENTS)) for row in run)
    except ContentError:
        return False


def _started_at(first: Row) -> datetime | None:
    """The publisher gives an estimate in UTC, and not the name of its column."""
    times = (first[name] for name in ("recorded_at", *(name for name in first if "utc" in name.lower())))
    return next((time for time in map(as_time, times) if time and time.year >= EARLIEST_YEAR), None)


def _describe(
    folder: Folder, bare: RecordingInfo, run: list[Row], declared: Declaration, findings: tuple[Finding, ...]
) -> dict[str, object]:
    if not run:
        return {"title": declared.title, "files": (), "findings": findings}
    media = [_media(folder, row, "video", row["num_frames"]) for row in run]
    media += [_media(folder, row, "audio", row["audio_frames"]) for row in run if row["audio_path"]]
    if len({file.path for file in media}) < len(media):
        raise ContentError(fields.SEGMENTS, f"lists one file twice in run {bare.session_id}")
    own = [folder.file(declared.path, "manifest", is_shared=True)] if declared.path else []
    certified = [row["production_certified"] for row in run if row["production_certified"] is not None]
    common = {name: value for name, value in run[0].items() if all(row[name] == value for row in run)}
    return {
        "title": run[0]["game_id"] or declared.title,
        "fps": run[0]["fps"],
        "files": (*media, *bare.files, *own),
        "recorded_at": _started_at(run[0]) or declared.recorded_at,
        "batch": run[0]["batch"] or run[0]["batch_id"],
        "trainable": not any(row["non_trainable"] for row in run),
        "production_certified": all(certified) if certified else None,
        "run_stop_reason": next(filter(None, (row["run_stop_reason"] for row in reversed(run))), None),
        "metadata": to_jsonable_python(declared.document | common, bytes_mode="hex", inf_nan_mode="null", fallback=str),
        "hints": {
            "where": {"session_id": run[0]["session_id"], "run_id": run[0]["run_id"]},
            "qpc_frequency": run[0]["qpc_frequency"],
            "segments": [
                [row["segment_id"], video.path, row["num_events"]] for row, video in zip(run, media, strict=False)
            ],
        },
        "findings": findings,
    }


def _media(folder: Folder, row: Row, stream: Stream, frames: int | None) -> SourceFile:
    return folder.file(
        folder.inside(row[f"{stream}_path"], fields.SEGMENTS),
        stream,
        declared_bytes=row[f"{stream}_bytes"],
        declared_sha256=row[f"{stream}_sha256"],
        declared_frames=frames,
    )


def _absent_segments(run: list[Row], run_id: str, declared: Declaration, delivered: int) -> Iterator[Finding]:
    def absent(message: str) -> Finding:
        return Finding("error", Code.SEGMENT_MISSING, message)

    if declared.run_segments.get(run_id, 0) > len(run):
        yield absent(f"{declared.path} declares {declared.run_segments[run_id]} segments in this run; {len(run)} came.")
    elif not declared.run_segments and (declared.segments or 0) > delivered:
        yield absent(f"{declared.path} declares {declared.segments} segments in this run's session; {delivered} came.")
    indexes = [row["segment_index"] for row in run]
    if run and indexes[0] > 0 and (run[0]["run_t_us"] or 0) > 1e6:
        yield absent(f"{fields.SEGMENTS} begins this run at segment {indexes[0]}; the earlier ones are absent.")
    for before, after in pairwise(indexes):
        if after != before + 1:
            yield absent(f"{fields.SEGMENTS} goes from segment {before} to segment {after}.")


LAYOUT = Layout("segments", ALL_FIELDS, find, read)
