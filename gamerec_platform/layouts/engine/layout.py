"""Find `engine` sessions, and read what their manifests declare."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from gamerec_platform.layouts.engine import fields
from gamerec_platform.layouts.engine.fields import ALL_FIELDS
from gamerec_platform.layouts.engine.logs import read
from gamerec_platform.layouts.folders import Folder, Found, Layout, NotDownloaded, described, half_session
from gamerec_platform.layouts.reading.fields import Renames
from gamerec_platform.layouts.reading.manifests import as_time, pick
from gamerec_platform.layouts.reading.parquet import parse_parquet
from gamerec_platform.media.depth import CODES, FAR_M
from gamerec_platform.media.video import MAX_FRAMES, VIDEO_SUFFIXES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.recording import DepthEncoding, Intrinsics, RecordingInfo, SourceFile, Stream
from gamerec_platform.model.settings import AXES, spell_axes

SESSIONS_FOLDER, SAMPLES_FOLDER = "sessions", "samples"
PUBLISHED_K = 4000.0
MAX_CONSTANT = 1e12
REDACTED = re.compile(r"\W*redacted\W*", re.IGNORECASE)
Tick = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
_TICK_RANGES = TypeAdapter(list[tuple[Tick, Tick]])
TRANSFORMS = {"2": 2, "2.0": 2, "3": 3, "3.0": 3, "log_sentinel_v3": 3}
OWN_FOLDERS = ("video/", "depth/", "telemetry/", "tables/")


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
        for path, read_index in ((fields.SESSION_INDEX, _read_sessions), (fields.FILE_INDEX, _read_files)):
            try:
                if release.find(path):
                    read_index(release, renames, index)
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


def find(folder: Folder, renames: Renames) -> Found:
    if folder.find(fields.SESSION_INDEX):
        yield from _undelivered(folder, renames)
    manifest = folder.find(fields.MANIFEST)
    if manifest and (any(map(folder.find, (fields.VIDEO, fields.DEPTH, fields.CAMERA))) or _lists_video(folder)):
        yield _recording(folder, renames)
    elif video := folder.find(fields.VIDEO):
        yield half_session(folder, "engine", {fields.MANIFEST: None, fields.VIDEO: video}, own_folder="video/")


def _lists_video(folder: Folder) -> bool:
    """Other layouts have a session.json too, so one that came without its files is known by its content."""
    try:
        return fields.VIDEO in str(folder.document(fields.MANIFEST)).lower()
    except ContentError:
        return False


def _undelivered(release: Folder, renames: Renames) -> Iterator[RecordingInfo | NotDownloaded]:
    """Sessions that the index lists and that have no manifest. One of which some files came is at fault."""
    sessions = release.folders.get(SESSIONS_FOLDER, Folder(release.location / SESSIONS_FOLDER))
    for name, title in index_in(release, renames).titles.items():
        if name not in sessions.folders:
            yield NotDownloaded(name, (release.location / fields.SESSION_INDEX).uri)
        elif not sessions.folders[name].find(fields.MANIFEST):
            message = f"{fields.SESSION_INDEX} lists this session, and its {fields.MANIFEST} is absent."
            yield RecordingInfo(
                session_id=name,
                layout="engine",
                root=release.location.uri,
                anchor=f"{SESSIONS_FOLDER}/{name}",
                title=title,
                findings=(Finding("error", Code.SESSION_MISSING, message),),
            )


def _recording(folder: Folder, renames: Renames) -> RecordingInfo:
    paths = [path for path in folder.paths() if path.lower().startswith((fields.MANIFEST, *OWN_FOLDERS))]
    files = tuple(folder.file(path, _stream(path)) for path in paths)
    bare = RecordingInfo(session_id=folder.location.name, layout="engine", root=folder.location.uri, files=files)
    return described(bare, lambda: _describe(folder, bare, renames))


def _stream(path: str) -> Stream:
    path = path.lower()
    if path in fields.STREAMS:
        return fields.STREAMS[path]
    if path.endswith(VIDEO_SUFFIXES):
        return "rendition"
    return "telemetry" if path.startswith("telemetry/") and path.endswith(".jsonl") else "other"


def _describe(folder: Folder, bare: RecordingInfo, renames: Renames) -> dict[str, object]:
    document = folder.document(fields.MANIFEST)
    session = pick(document, fields.SESSION_FIELDS, fields.MANIFEST, renames)
    session_id = session["session_uuid"] or bare.session_id
    index = index_above(folder, renames)

    world_file, world = fields.MANIFEST, pick(session["world"], fields.WORLD_FIELDS, fields.MANIFEST, renames)
    if folder.has_content(fields.WORLD):
        own = pick(folder.document(fields.WORLD), fields.WORLD_FIELDS, fields.WORLD, renames)
        world |= {name: value for name, value in own.items() if value is not None}
        world_file = fields.WORLD if own["coordinate_system"] else world_file
    if (axes := world["coordinate_system"] and spell_axes(world["coordinate_system"])) not in (None, *AXES):
        raise ContentError(world_file, f"'coordinate_system' is {axes!r}; the known ones are {', '.join(AXES)}")
    stated = folder.document(fields.DEPTH_CONTRACT) if folder.has_content(fields.DEPTH_CONTRACT) else {}
    contract = pick(stated, fields.CONTRACT_FIELDS, fields.DEPTH_CONTRACT, renames)
    holes, faults = _holes(contract["frame_accounting.alignment.missing_tick_ranges"])
    lens = {name.partition(".")[2]: value for name, value in contract.items() if name.startswith("intrinsics.")}
    return {
        "session_id": session_id,
        "title": index.titles.get(session_id)
        or (None if REDACTED.fullmatch(session["game"] or "") else session["game"]),
        "fps": session["fps"],
        "files": _files(folder, bare, session, index, renames),
        "depth": _depth_encoding(contract) if folder.find(fields.DEPTH) else None,
        "intrinsics": Intrinsics(**lens) if all(lens[name] for name in ("fx", "fy", "cx", "cy")) else None,
        "engine": world["engine"],
        "recorded_at": as_time(session["recorded_at"]),
        "trainable": not session["non_trainable"],
        "claimed_sync_status": session["sync_status"],
        "metadata": {key: value for key, value in document.items() if value is not session["files"] or not value},
        "hints": {
            "axes": axes,
            "units_per_metre": world["world_to_meters"] if (world["world_to_meters"] or 0) > 0 else None,
            "video0_qpc": contract["alignment.video0_qpc"],
            "qpc_frequency": contract["alignment.qpc_frequency"],
            "holes": holes,
        },
        "findings": (*index.faults, *faults),
    }


def _holes(listed: Any) -> tuple[list[tuple[int, int]], list[Finding]]:
    try:
        return [(first, last) for first, last in _TICK_RANGES.validate_python(listed or []) if first <= last], []
    except ValidationError:
        message = f"{fields.DEPTH_CONTRACT}: 'missing_tick_ranges' is not a list of [first, last], and is not read."
        return [], [Finding("warning", Code.FIELD_MISSING, message)]


def _files(
    folder: Folder, bare: RecordingInfo, session: dict[str, Any], index: ReleaseIndex, renames: Renames
) -> tuple[SourceFile, ...]:
    """Those that are there, and those that the release's index or the manifest says should be."""
    if not isinstance(session["files"], dict | None):
        raise ContentError(fields.MANIFEST, "'files' is not an object of paths")
    declared: dict[str, dict[str, Any]] = {fields.VIDEO: {}} | {file.path: {} for file in bare.files}
    listed = index.files.get(session["session_uuid"] or bare.session_id, {})
    claims = [(folder.inside(path, fields.MANIFEST, fields.FILE_INDEX), size, None) for path, size in listed.items()]
    for path, entry in (session["files"] or {}).items():
        size, sha256 = pick(entry, fields.FILE_FIELDS, fields.MANIFEST, renames).values()
        claims.append((folder.inside(path, fields.MANIFEST), size, sha256))
    for path, size, sha256 in claims:
        stated = {"declared_bytes": size, "declared_sha256": sha256}
        declared.setdefault(folder.find(path) or path, {}).update({k: v for k, v in stated.items() if v is not None})
    files = {}
    for path, values in declared.items():
        frames = session["alignment.rgb.frames"] if _stream(path) == "video" else None
        file = folder.file(path, _stream(path), declared_frames=frames, **values)
        files[file.path] = file
    return tuple(sorted(files.values(), key=lambda file: file.path))


def _depth_encoding(contract: dict[str, Any]) -> DepthEncoding:
    stated = (contract["depth_transform"] or "2").lower()
    if stated not in TRANSFORMS:
        raise ContentError(fields.DEPTH_CONTRACT, f"'depth_transform' is {stated!r}; the known ones are 2 and 3")
    k, far, near = (
        contract[name] for name in ("transform_constants.K", "transform_constants.far_plane_encode", "near_plane_cm")
    )
    top = CODES - 1
    if TRANSFORMS[stated] == 3:
        top = contract["transform_constants.max_valid_code10"] or top - 1
    if any(value is not None and not 0 < value < MAX_CONSTANT for value in (k, far, near, top)) or top >= CODES:
        raise ContentError(fields.DEPTH_CONTRACT, "has a near plane or a transform constant that is out of range")
    return DepthEncoding(
        transform=TRANSFORMS[stated],
        k=k or PUBLISHED_K,
        top_code=top,
        max_valid_code=min(top, CODES - 2),
        far_m=far * near / 100 if far and near else FAR_M,
        near_plane_cm=near,
        has_scale=bool(far and near and contract["depth_transform"]) and TRANSFORMS[stated] == 2,
    )


LAYOUT = Layout("engine", ALL_FIELDS, find, read)
