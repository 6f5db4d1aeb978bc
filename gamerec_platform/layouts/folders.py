"""The files under a source, listed once, and what a layout provides in order to find its sessions there."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Literal

from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.reading.manifests import MAX_DOCUMENT_BYTES, parse_document
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import unreadable
from gamerec_platform.model.recording import Clock, Logs, RecordingInfo, SourceFile, Stream
from gamerec_platform.store.location import MAX_FOLDER_DEPTH, Entry, Location
from gamerec_platform.store.source_reader import SourceReader

_LITTER = re.compile(r"^(\.|~\$)|^(thumbs\.db|desktop\.ini|__macosx|@eadir|icon\r)$", re.IGNORECASE)


@dataclass
class Folder:
    location: Location
    parent: "Folder | None" = None
    files: dict[str, Entry] = field(default_factory=dict)
    folders: dict[str, "Folder"] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)  # the names of the files that are passed over
    memo: dict[str, Any] = field(default_factory=dict)  # what a layout has read here on behalf of several sessions
    notes: list[str] = field(default_factory=list)  # of the listed folder: what lies too deep to be read

    @classmethod
    def listed(cls, location: Location) -> "Folder":
        root = cls(location)
        for entry in location.walk():
            *parents, name = entry.path.split("/")
            if any(_LITTER.search(part) or not part for part in parents):
                continue
            if len(parents) > MAX_FOLDER_DEPTH or not name:
                root._leave_out(parents)
                continue
            folder = root
            for part in parents:
                if part not in folder.folders:
                    folder.folders[part] = cls(folder.location / part, folder)
                folder = folder.folders[part]
            if _LITTER.search(name):
                folder.hidden.add(name.lower())
            else:
                folder.files[name] = entry
        return root

    def _leave_out(self, path: list[str]) -> None:
        cause = "its path is longer than the system allows"
        if len(path) > MAX_FOLDER_DEPTH:
            cause = f"it lies more than {MAX_FOLDER_DEPTH} folders deep, which is the limit"
        note = f"{(self.location / '/'.join(path[: MAX_FOLDER_DEPTH + 1])).uri} is left out: {cause}."
        if note not in self.notes[-1:]:
            self.notes.append(note)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.lower(): name for name in (*self.folders, *self.files)}

    def find(self, path: str) -> str | None:
        """The path of this file as it is spelled here, if it is here in any letter case."""
        name, _, rest = path.partition("/")
        if name not in self.files and name not in self.folders:
            name = self._spellings.get(name.lower(), name)
        if not rest:
            return name if name in self.files else None
        inner = self.folders[name].find(rest) if name in self.folders else None
        return inner and f"{name}/{inner}"

    def has_content(self, path: str) -> bool:
        return bool(self.file(path, "other").size_bytes)

    def entry(self, path: str) -> Entry:
        name, _, rest = path.partition("/")
        return self.folders[name].entry(rest) if rest else self.files[name]

    def paths(self) -> Iterator[str]:
        yield from self.files
        for name, folder in self.folders.items():
            yield from (f"{name}/{path}" for path in folder.paths())

    def video(self, stem: str) -> str | None:
        return next(filter(None, (self.find(stem + suffix) for suffix in VIDEO_SUFFIXES)), None)

    def stems(self, suffix: str) -> list[str]:
        return [name[: -len(suffix)] for name in self.files if name.lower().endswith(suffix)]

    def file(self, path: str, stream: Stream, **declared: Any) -> SourceFile:
        if (found := self.find(path)) is None:
            return SourceFile(path=path, stream=stream, **declared)
        entry = self.entry(found)
        return SourceFile(path=found, stream=stream, size_bytes=entry.size, version=entry.version, **declared)

    def present(self, streams: dict[str, Stream]) -> list[SourceFile]:
        return [self.file(path, stream) for path, stream in streams.items() if self.find(path)]

    def reader(self, path: str) -> SourceReader:
        file = self.file(path, "other")
        return SourceReader(self.location / file.path, file.size_bytes or 0)

    def document(self, path: str) -> dict[str, Any]:
        reader = self.reader(path)
        if reader.size > MAX_DOCUMENT_BYTES:
            raise ContentError(path, f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, which is the limit")
        return parse_document(reader.location.read_bytes(), path)

    def inside(self, declared: str, manifest: str, index: str | None = None) -> str:
        """A path that `manifest` gives, or an `index` above it, once it is known to stay within this delivery."""
        path = PurePosixPath(declared.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0].endswith(":"):
            raise ContentError(index or manifest, f"names {declared!r}, which lies outside the delivery")
        if (found := self.find(str(path))) and (target := self.entry(found).link_target):
            # A delivery that is all links, as a Hugging Face download is, really lies where its manifest does.
            homes = [os.path.realpath(self.location.uri)]
            if manifest_target := self.entry(self.find(manifest) or manifest).link_target:
                homes.append(manifest_target.rsplit("/", manifest.count("/") + 1)[0])
            if not any(target.startswith(f"{home}/") for home in homes):
                raise ContentError(index or manifest, f"names {declared!r}, a link that leads outside the delivery")
        return str(path)


@dataclass(frozen=True)
class HalfSession:
    """Files that begin a recording of some layout, and what they lack."""

    source: str
    layout: str
    lacks: Sequence[str]
    files: Sequence[str]  # their addresses


def half_session(
    folder: Folder, layout: str, parts: dict[str, str | None], anchor: str = "", own_folder: str | None = None
) -> HalfSession:
    """`parts` maps each file that the layout needs to the one that was found for it. `own_folder` holds its videos."""
    videos = [path for path in folder.paths() if path.lower().startswith(own_folder)] if own_folder else []
    return HalfSession(
        (folder.location / anchor).uri if anchor else folder.location.uri,
        layout,
        [name for name, found in parts.items() if not found],
        [(folder.location / found).uri for found in (*parts.values(), *videos) if found],
    )


@dataclass(frozen=True)
class NotDownloaded:
    """A session that a delivery's index lists, and of which no file is here."""

    session_id: str
    index: str


Found = Iterable[RecordingInfo | HalfSession | NotDownloaded]


@dataclass(frozen=True)
class Layout:
    name: str
    fields: Sequence[Field]
    find: Callable[[Folder, Renames], Found]
    """The recordings whose root is this very folder."""
    read: Callable[[LogFiles, Clock], Logs]


def described(bare: RecordingInfo, describe: Callable[[], dict[str, object]]) -> RecordingInfo:
    """`bare` with what its manifest says. A manifest that cannot be read still leaves a session to report on."""
    try:
        declared = {name: value for name, value in describe().items() if value is not None}
    except ContentError as error:
        declared = {"findings": (unreadable(error),)}
    return RecordingInfo.model_validate(dict(bare) | declared)


# `clip` and `vpt` both lay NAME.jsonl beside NAME.mp4. Only the content tells them apart.
HEAD_BYTES = 1 << 14
META_SUFFIX = ".meta.json"


def stems_of(folder: Folder, layout: Literal["clip", "vpt"]) -> Iterator[str]:
    if "paired_logs" not in folder.memo:
        stems = dict.fromkeys([*folder.stems(".jsonl"), *folder.stems(META_SUFFIX)])
        folder.memo["paired_logs"] = {stem: _layout_of(folder, stem) for stem in stems}
    return (stem for stem, found in folder.memo["paired_logs"].items() if found == layout)


def _layout_of(folder: Folder, stem: str) -> str | None:
    log = folder.file(f"{stem}.jsonl", "input")
    head = (folder.location / log.path).read_range(0, HEAD_BYTES).lower() if log.size_bytes else b""
    if (
        b'"isguiopen"' in head
        or b'"newkeys"' in head
        or (b'"keyboard"' in head and b'"keys_down"' not in head and b'"type"' not in head)
    ):
        return "vpt"
    return "clip" if b'"keys_down"' in head or folder.find(stem + META_SUFFIX) else None


def id_from_name(folder: Folder, stem: str) -> str:
    return folder.location.name if stem.lower() == "clip" else stem
