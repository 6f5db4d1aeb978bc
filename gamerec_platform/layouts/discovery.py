"""Find the recordings under the folders that a user names."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gamerec_platform.layouts import clip, csv, obs, owa, owl, video, vpt
from gamerec_platform.layouts.engine import layout as engine
from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, NotDownloaded
from gamerec_platform.layouts.mapped.layout import mapped_layout
from gamerec_platform.layouts.segments import layout as segments
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.mapping import Mapping
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import Settings
from gamerec_platform.store.home import HOME_MARKER
from gamerec_platform.store.location import LocalLocation, Location
from gamerec_platform.store.storage import Storage

PROBE_BYTES = 1 << 20
PROBES = 4


def is_copy(first: RecordingInfo, second: RecordingInfo, storage: Storage) -> bool:
    """The same files with the same sizes, declared hashes and bytes.

    A file of more than 4 MiB is compared at four places only: reading 35 GB twice on every run would cost more
    than all the rest, and only the first copy is ever audited or used.
    """
    ours, theirs = (
        [file.model_copy(update={"version": None}) for file in recording.files if not file.is_shared]
        for recording in (first, second)
    )
    if ours != theirs:
        return False
    roots = storage.locate(first.root), storage.locate(second.root)
    for file in ours:
        size = file.size_bytes or 0
        last = size - PROBE_BYTES
        offsets = (
            range(0, size, PROBE_BYTES)
            if size <= PROBES * PROBE_BYTES
            else (last * i // (PROBES - 1) for i in range(PROBES))
        )
        for offset in offsets:
            if len({(root / file.path).read_range(offset, PROBE_BYTES) for root in roots}) > 1:
                return False
    return True


LAYOUTS = {module.LAYOUT.name: module.LAYOUT for module in (engine, segments, csv, obs, clip, vpt, owa, owl, video)}
READER_VERSION = 3  # raise it when the same manifests would now be described otherwise
NAMES_SHOWN = 3
MACHINE_NAMES = re.compile(r"(host|computer|machine|hardware)[ _-]?(name|id)|(mac|ip)[ _-]?address", re.IGNORECASE)
ADVICE = (
    "`gamerec layout guess FOLDER` drafts a mapping for other files, and `--layout video` takes videos as they are."
)


def layout_named(name: str, mapping: Mapping | None) -> Layout:
    return mapped_layout(name, mapping) if mapping else LAYOUTS[name]


def sought_layouts(settings: Settings, only: str | None = None) -> list[Layout]:
    """The user's own come first, and so win a video that a built-in one would take too."""
    names = [*settings.mappings, *LAYOUTS]
    if only and only not in names:
        raise UsageError(f"there is no layout {only!r}; the layouts are {', '.join(names)}")
    wanted = [only] if only else [name for name in names if name != video.LAYOUT.name]
    return [layout_named(name, settings.mappings.get(name)) for name in wanted]


@dataclass
class Discovery:
    recordings: list[RecordingInfo] = field(default_factory=list)  # one for each id, sorted
    clashes: dict[str, list[RecordingInfo]] = field(default_factory=dict)  # the different recordings that share an id
    notes: list[str] = field(default_factory=list)  # files that no reader claimed, and copies
    absent: list[str] = field(default_factory=list)  # the ids that an index lists, and that were not downloaded


def discover(sources: Iterable[str], settings: Settings, storage: Storage, only: str | None = None) -> Discovery:
    _check_renames(settings)
    layouts = sought_layouts(settings, only)
    found, by_id = Discovery(), defaultdict[str, dict[str, RecordingInfo]](dict)
    listed = defaultdict[str, set[str]](set)
    for source in sources:
        for item in _search(storage.locate(source), settings, layouts):
            if isinstance(item, RecordingInfo):
                by_id[item.session_id][item.source] = item
            elif isinstance(item, NotDownloaded):
                listed[item.index].add(item.session_id)
            elif item not in found.notes:
                found.notes.append(item)
    for session_id, by_source in sorted(by_id.items()):
        # A release repeats some sessions under samples/, and its index may list one that came by another way.
        ranked = sorted(by_source.values(), key=lambda r: (not r.files, "/samples/" in r.source, r.source))
        first, rivals = ranked[0], []
        for other in (other for other in ranked[1:] if other.files):
            if is_copy(first, other, storage):
                found.notes.append(f"{other.source} is a copy of {first.source}, and is counted once.")
            else:
                rivals.append(other)
        if rivals:
            found.clashes[session_id] = [first, *rivals]
            found.notes.append(clash_message([each.source for each in (first, *rivals)], session_id))
        found.recordings.append(clash_of([first, *rivals]) if rivals else first)
    for index, ids in listed.items():
        if absent := sorted(ids - by_id.keys()):
            found.absent += absent
            found.notes.append(f"{index} lists {len(absent)} sessions that were not downloaded: {some_of(absent)}.")
    return found


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + ", …" * (len(names) > NAMES_SHOWN)


def clash_message(places: Sequence[str], session_id: str) -> str:
    return f"{' and '.join(places)} are different recordings with one id, {session_id!r}. Give each its own."


def _shortest_endings(paths: Sequence[str]) -> list[str]:
    """Just enough of each path to tell them apart."""
    parts = [path.split("/") for path in paths]
    length = 1
    while length < max(map(len, parts)) and len({tuple(each[-length:]) for each in parts}) < len(parts):
        length += 1
    return ["/".join(each[-length:]) for each in parts]


def clash_of(recordings: list[RecordingInfo]) -> RecordingInfo:
    """What stands for an id that several recordings claim: none of them is read."""
    first = recordings[0]
    # Findings go into reports and cards, whose readers have no business with our folders.
    message = clash_message(_shortest_endings([each.source for each in recordings]), first.session_id)
    return RecordingInfo(
        session_id=first.session_id,
        layout=first.layout,
        root=first.root,
        anchor=first.anchor,
        title=first.title,
        findings=(Finding("error", Code.DUPLICATE_ID, message),),
    )


def _search(
    source: Location, settings: Settings, layouts: list[Layout]
) -> Iterator[RecordingInfo | NotDownloaded | str]:
    """Recordings, and a note for all that looks like part of one and is not."""
    is_file = source.stat() is not None
    if isinstance(source, LocalLocation) and not source.path.exists():
        raise UsageError(f"{source.uri}: no such file or folder")
    claimed: dict[str, str] = {}  # each file's layout
    halves: list[HalfSession] = []
    folders = list(_folders(Folder.listed(source.parent if is_file else source)))
    if folders and not is_file:
        yield from folders[0].notes
    for folder in folders[:1] if is_file else folders:
        for layout in layouts:
            for item in layout.find(folder, settings.renamed_fields(layout.name)):
                if isinstance(item, HalfSession):
                    halves.append(item)
                    continue
                if isinstance(item, NotDownloaded):
                    yield from [item] * (not is_file)
                    continue
                files = {f"{item.root}/{file.path}" for file in item.files}
                pictures = (f"{item.root}/{file.path}" for file in item.present("video"))
                is_taken = any(claimed.get(uri, layout.name) != layout.name for uri in pictures)
                if item.source not in claimed and not is_taken:  # a video with two logs beside it is still one session
                    claimed |= dict.fromkeys(files, layout.name)
                    if not is_file or source.uri in files:
                        yield _storable(item)
    for half in halves:
        if not claimed.keys() >= {*half.files} and (not is_file or source.uri in half.files):
            claimed |= dict.fromkeys(half.files, half.layout)
            yield f"{half.source} looks like the {half.layout} layout, and lacks {' and '.join(half.lacks)}."
    for folder in folders:
        for uri in ((folder.location / name).uri for name in folder.files if name.lower().endswith(VIDEO_SUFFIXES)):
            if uri not in claimed and (not is_file or uri == source.uri):
                yield f"{uri} belongs to no session: it lacks the log or the manifest of any known layout. {ADVICE}"


def _storable(recording: RecordingInfo) -> RecordingInfo | str:
    names = "".join([recording.session_id, recording.source, *(file.path for file in recording.files)])
    try:
        names.encode()
    except UnicodeEncodeError:
        return f"{recording.source!r} is left out: a name in it is not UTF-8. Rename it."
    return without_machine_names(recording)


def without_machine_names(recording: RecordingInfo) -> RecordingInfo:
    """What identifies a player's machine is not even stored, at whatever depth a manifest has it."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(inner) for key, inner in value.items() if not MACHINE_NAMES.fullmatch(key.strip())}
        return list(map(cleaned, value)) if isinstance(value, list) else value

    return recording.model_copy(update={"metadata": cleaned(recording.metadata)})


def _folders(folder: Folder) -> Iterator[Folder]:
    if HOME_MARKER not in folder.files:
        yield folder
        for inner in folder.folders.values():
            yield from _folders(inner)


def _check_renames(settings: Settings) -> None:
    for name, layout in LAYOUTS.items():
        known = sorted({known.name for known in layout.fields})
        for renamed in settings.renamed_fields(name).keys() - known:
            close = difflib.get_close_matches(renamed, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"its fields are {', '.join(known)}"
            raise UsageError(f"layouts.{name}.fields: the {name} layout has no field '{renamed}'; {hint}")
