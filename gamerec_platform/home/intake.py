"""Record what the sources hold now, so that fingerprints tell what is missing or stale. It decodes nothing."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.home.inheritance import Inheritance
from gamerec_platform.home.migrations import MigratingSteps, keep_sound_scan
from gamerec_platform.home.revisions import history_lengths, remember
from gamerec_platform.home.same_footage import shows_other_footage
from gamerec_platform.layouts import video
from gamerec_platform.layouts.discovery import READER_VERSION, Discovery, clash_message, discover, is_copy
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.steps.embedding.model import model_identity
from gamerec_platform.steps.registry import session_steps
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Entry, LocalLocation
from gamerec_platform.store.records import Release, Removal, SessionRecord


@dataclass
class Intake:
    records: dict[str, SessionRecord]  # every session in the home
    found: list[str] = field(default_factory=list)  # those under the sources
    refusals: list[str] = field(default_factory=list)  # recordings whose id already belongs to another
    removed: list[str] = field(default_factory=list)  # Those that were found, and stay out since a takedown.


def register(
    home: Home,
    found: Discovery,
    release: str | None,
    quick: bool = False,
    repair: bool | None = None,
    salvage: bool | None = None,
    supersede: bool = False,
    restore: Collection[str] = (),
) -> Intake:
    """Store a record for each recording, add them to the release, and apply today's settings to all the others.

    A `repair` or `salvage` of None leaves each session's own as it is. Any other is for the recordings that were
    found or, if there are none, for every session of the home. A removed session comes back only by `restore`.
    """
    mends = {name: value for name, value in (("repair", repair), ("salvage", salvage)) if value is not None}
    with home.lock("records"):
        target = (home.releases.get(release) or Release(name=release)) if release and found.recordings else None
        stored = {record.session_id: record for record in home.sessions.all()}
        intake = Intake({name: resettled(home, record) for name, record in stored.items()})
        inheritance = Inheritance(stored.values())
        names, removals = {recording.session_id for recording in found.recordings}, set(home.removals.keys())
        intake.removed = sorted(name for name in names - {*stored, *restore} if Removal.name_of(name) in removals)
        names -= set(intake.removed)
        members = {*(target.members if target else ()), *names}
        if target and target.pins and members != set(target.members):
            raise UsageError(
                f"the release {release!r} is frozen, so no session can join it; name another with --release"
            )
        full_scan = session_steps()[EVIDENCE].version
        for recording in (each for each in found.recordings if each.session_id in names):
            known = stored.get(recording.session_id)
            candidates = found.clashes.get(recording.session_id, [recording])
            if known and (original := _still_there(home, known.recording, candidates)):
                rivals = _rivals(home, original, candidates)
                if supersede and len(rivals) == 1:
                    original = rivals[0]
                elif rivals:
                    advice = f" Or run {rivals[-1].source} with --supersede, to make it the session's next revision."
                    places = [each.source for each in (original, *rivals)]
                    intake.refusals.append(clash_message(places, recording.session_id) + advice)
                    if original not in candidates:  # the one in the home is not what was asked for
                        continue
                recording = original
            if known and not supersede and (refusal := _why_no_revision(home, known, recording)):
                intake.refusals.append(refusal)
                continue
            if known and _is_as_found(home, known, recording):
                record = intake.records[recording.session_id]
            else:
                record = _record(home, recording, known or inheritance.first_record(home, recording))
            scan_version = record.scan_version if quick else full_scan
            record = record.having(quick=False, scan_version=scan_version, **mends)
            # A full scan answers all that a quick one would.
            if quick and not _is_scanned(SessionSteps(home, record)):
                record = record.having(quick=True)
            intake.records[recording.session_id] = record
            intake.found.append(recording.session_id)
        if not found.recordings:
            intake.records = {name: record.having(**mends) for name, record in intake.records.items()}
        _upgrade_others(home, intake, stored)
        forgotten = _forget_absent(home, intake, found.absent)
        for name, record in intake.records.items():
            if record != stored.get(name):
                _put(home, record, stored.get(name))
            if name not in stored:
                home.removals.delete(Removal.name_of(name))
        if target and not target.pins:
            members, since = {*target.members, *intake.found} - forgotten, history_lengths(home, intake.found)
            filled = target.model_copy(update={"members": tuple(sorted(members)), "since": target.since | since})
            if filled != target:
                home.releases.put(target.name, filled)
    return intake


def _is_as_found(home: Home, known: SessionRecord, found: RecordingInfo) -> bool:
    """Whether `_record` would only apply today's settings to it."""
    keeps_old_mapping = known.settings.mapping and not home.settings_today(known).mapping
    return not (is_outdated(known) or keeps_old_mapping) and known.recording == found


def _why_no_revision(home: Home, known: SessionRecord, recording: RecordingInfo) -> str | None:
    if not shows_other_footage(home, known, recording):
        return None
    return (
        f"{recording.source} shows other footage than the session {known.session_id!r}, which came from "
        f"{known.recording.source}, so the session stays as it is. Give the new recording an id of its own, or run it "
        "with --supersede to replace the session."
    )


def _rivals(home: Home, original: RecordingInfo, candidates: Sequence[RecordingInfo]) -> list[RecordingInfo]:
    """Other recordings with its id. One that it superseded may lie beside it."""
    others = [other for other in candidates if other.files and other.source != original.source]
    if others and original in candidates and (history := home.histories.get(original.session_id)):
        others = [other for other in others if all(other.source != each.source for each in history.earlier)]
    return [other for other in others if not is_copy(original, other, home.storage)]


def _upgrade_others(home: Home, intake: Intake, stored: dict[str, SessionRecord]) -> None:
    """Sessions that this run does not name, and whose files are as an earlier release or mapping saw them."""
    named = set(intake.found)
    outdated = [
        record
        for name, record in intake.records.items()
        if record.recording.files
        and (is_outdated(record) or (name not in named and _is_read_otherwise(record, stored[name])))
    ]
    changed, roots = changed_sessions(home, outdated), dict[str, Discovery]()
    for known in outdated:
        if known.session_id not in changed and (recording := _found_again(home, known.recording, roots)):
            intake.records[known.session_id] = _record(home, recording, known)
        else:
            intake.records[known.session_id] = _with_mapping_of(stored.get(known.session_id, known), known)


def _with_mapping_of(old: SessionRecord, record: SessionRecord) -> SessionRecord:
    """A mapping holds only for the files that were found by it."""
    return record.model_copy(update={"settings": record.settings.model_copy(update={"mapping": old.settings.mapping})})


def _forget_absent(home: Home, intake: Intake, absent: Sequence[str]) -> set[str]:
    """An earlier release withheld each session that an index lists and that was never downloaded."""
    stubs = {name for name in absent if name in intake.records and not intake.records[name].recording.present("video")}
    releases = home.releases.all() if stubs else []
    stubs -= {name for release in releases if release.pins for name in release.members}
    for release in (release for release in releases if stubs & set(release.members)):
        members = tuple(name for name in release.members if name not in stubs)
        home.releases.put(release.name, release.model_copy(update={"members": members}))
    for name in stubs:
        home.sessions.delete(name)
        del intake.records[name]
    return stubs


def refresh(home: Home, record: SessionRecord) -> SessionRecord:
    """One session's record, brought up to date with its source and the settings."""
    recording, fresh = record.recording, resettled(home, record)
    is_stale = is_outdated(record) or _is_read_otherwise(fresh, record) or changed_sessions(home, [record])
    if is_stale:
        found = _found_again(home, recording)
        if found and (refusal := _why_no_revision(home, record, found)):
            raise UsageError(refusal)
        fresh = _record(home, found, record) if found else _with_mapping_of(record, fresh)
    if fresh != record:
        with home.lock("records"):
            _put(home, fresh, record)
    return fresh


def _is_read_otherwise(fresh: SessionRecord, known: SessionRecord) -> bool:
    return (fresh.settings.fields, fresh.settings.mapping) != (known.settings.fields, known.settings.mapping)


def _listing(record: SessionRecord) -> object:
    return record.recording.source, [(file.path, file.size_bytes, file.version) for file in record.recording.files]


def _put(home: Home, record: SessionRecord, known: SessionRecord | None) -> None:
    if known and is_outdated(known) and not is_outdated(record):
        keep_sound_scan(MigratingSteps(home, record))
    if known and known.recording.files and _listing(known) != _listing(record):
        remember(home, known)
    home.sessions.put(record.session_id, record)


def resettled(home: Home, record: SessionRecord) -> SessionRecord:
    """The record under today's settings."""
    settings = home.settings_today(record)
    # A session keeps the mapping that it was read by, if the settings no longer have one of that name.
    if record.settings.mapping and not settings.mapping:
        settings = settings.model_copy(update={"mapping": record.settings.mapping})
    return home.restricted(record.having(settings=settings, model=model_identity(settings.embedding)))


def changed_sessions(home: Home, records: Iterable[SessionRecord]) -> set[str]:
    """The sessions whose files are not as they were when they were last listed."""
    listings: dict[str, dict[str, Entry]] = {}
    changed = set()
    for recording in (record.recording for record in records):
        if recording.root not in listings:
            listings[recording.root] = {entry.path: entry for entry in home.storage.at(recording.root).walk()}
        for file in recording.files:
            entry = listings[recording.root].get(file.path)
            if (file.size_bytes, file.version) != ((entry.size, entry.version) if entry else (None, None)):
                changed.add(recording.session_id)
    return changed


def _record(home: Home, found: RecordingInfo, known: SessionRecord) -> SessionRecord:
    """The record with these files. All that belongs to the session stays, such as its restrictions and its repair."""
    settings = known.settings.model_copy(update={"mapping": None})  # Today's mapping found these files.
    update = {"recording": _as_stored(found), "settings": settings, "reader_version": READER_VERSION}
    return resettled(home, known.model_copy(update=update))


def is_outdated(record: SessionRecord) -> bool:
    return record.reader_version < READER_VERSION


def _is_scanned(steps: SessionSteps) -> bool:
    """At this version or an earlier one."""
    last = steps.ledger.made.get(EVIDENCE)
    return steps.output(EVIDENCE).is_complete() or bool(last and last.stamp == steps.stamp_at(EVIDENCE, 1))


def _as_stored(recording: RecordingInfo) -> RecordingInfo:
    """JSON has no tuples and no NaN, and a fingerprint must not change once the record is read back."""
    return RecordingInfo.model_validate_json(recording.model_dump_json())


def _still_there(home: Home, known: RecordingInfo, candidates: Sequence[RecordingInfo]) -> RecordingInfo | None:
    """The recording that holds this id in the home, as it is now. None if it is gone, and so may have moved."""
    if not known.files:
        return None
    return next((other for other in candidates if other.source == known.source), None) or _found_again(home, known)


def _found_again(home: Home, known: RecordingInfo, roots: dict[str, Discovery] | None = None) -> RecordingInfo | None:
    """`roots` remembers what was found, since one root may hold many sessions."""
    root = home.storage.locate(known.root)
    if isinstance(root, LocalLocation) and not root.path.exists():
        return None
    roots = {} if roots is None else roots
    only, place = known.layout if known.layout == video.LAYOUT.name else None, f"{known.layout}:{known.root}"
    found = roots[place] = roots.get(place) or discover([known.root], home.settings, home.storage, only)
    candidates = found.clashes.get(known.session_id, found.recordings)
    return next(
        (other for other in candidates if (other.session_id, other.source) == (known.session_id, known.source)), None
    )
