"""A release's own indexes of its sessions and files, in metadata/."""

from collections import defaultdict
from dataclasses import dataclass, field

from gamerec_platform.errors import ContentError
from gamerec_platform.findings import Code, Finding
from gamerec_platform.layouts.engine import fields
from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.layouts.reading.parquet import parse_parquet

SESSIONS_FOLDER, SAMPLES_FOLDER = "sessions", "samples"


@dataclass
class ReleaseIndex:
    titles: dict[str, str | None] = field(default_factory=dict)
    files: dict[str, dict[str, int | None]] = field(default_factory=lambda: defaultdict(dict))  # sizes, by session
    faults: list[Finding] = field(default_factory=list)


def index_above(session: Folder, renames: Renames) -> ReleaseIndex:
    """The index of the release that a session's folder lies in, even where only that folder was listed."""
    if session.location.parent.name.lower() not in (SESSIONS_FOLDER, SAMPLES_FOLDER):
        is_beside_it = session.parent and session.parent.find(fields.SESSION_INDEX)
        return index_in(session.parent, renames) if session.parent and is_beside_it else ReleaseIndex()
    if session.parent and session.parent.parent:
        return index_in(session.parent.parent, renames)
    holder, release = session.parent or session, session.location.parent.parent
    if "release" not in holder.memo:
        holder.memo["release"] = Folder(release, folders={"metadata": Folder.listed(release / "metadata")})
    return index_in(holder.memo["release"], renames)


def index_in(release: Folder, renames: Renames) -> ReleaseIndex:
    if "engine_index" not in release.memo:
        index = release.memo["engine_index"] = ReleaseIndex()
        for path, read in ((fields.SESSION_INDEX, _read_sessions), (fields.FILE_INDEX, _read_files)):
            try:
                if release.find(path):
                    read(release, renames, index)
            except ContentError as error:
                index.faults.append(
                    Finding("warning", Code.INDEX_UNREADABLE, f"{error}. The delivery is not held to it.")
                )
    return release.memo["engine_index"]


def _read_sessions(release: Folder, renames: Renames, index: ReleaseIndex) -> None:
    rows = parse_parquet(
        release.reader(fields.SESSION_INDEX), fields.SESSION_INDEX_FIELDS, fields.SESSION_INDEX, renames
    )
    index.titles = dict(zip(rows["session_uuid"].to_pylist(), rows["game"].to_pylist(), strict=True))


def _read_files(release: Folder, renames: Renames, index: ReleaseIndex) -> None:
    """A path counts from the release's top, as sessions/<uuid>/…, or from its session's folder."""
    rows = parse_parquet(release.reader(fields.FILE_INDEX), fields.FILE_INDEX_FIELDS, fields.FILE_INDEX, renames)
    for row in rows.to_pylist():
        top, *rest = row["path"].replace("\\", "/").split("/", 2)
        if top == SESSIONS_FOLDER and len(rest) == 2:
            index.files[row["session_uuid"] or rest[0]][rest[1]] = row["size_bytes"]
        elif row["session_uuid"] and top != SAMPLES_FOLDER:
            index.files[row["session_uuid"]][row["path"]] = row["size_bytes"]
