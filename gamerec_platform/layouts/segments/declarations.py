"""Each session's own session.json, which may declare more than was delivered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from gamerec_platform.errors import ContentError
from gamerec_platform.findings import Code, Finding
from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.reading.documents import as_time, pick
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.layouts.segments import fields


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
