"""Record what the sources hold now, so that fingerprints tell what is missing or stale. It decodes nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gamerec_platform.embedding import model_identity
from gamerec_platform.errors import UsageError
from gamerec_platform.layouts.copies import is_copy
from gamerec_platform.layouts.discovery import Discovery, clash_of, discover
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.session import Recording
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Entry, LocalLocation
from gamerec_platform.store.records import Release, Removal, SessionRecord


@dataclass
class Plan:
    records: dict[str, SessionRecord]  # every session in the home
    found: list[str] = field(default_factory=list)  # those under the sources
    unrepaired: list[str] = field(default_factory=list)  # those whose repair no longer applies
    refusals: list[str] = field(default_factory=list)  # recordings whose id already belongs to another


def register(
    home: Home, found: Discovery, release: str | None, quick: bool = False, repair: bool | None = False
) -> Plan:
    """Store a record for each recording, add them to the release, and apply today's settings to all the others.

    A `repair` of None leaves each session's own as it is.
    """
    with home.lock("records"):
        target = (home.releases.get(release) or Release(name=release)) if release and found.recordings else None
        stored = {record.session_id: record for record in home.sessions.all()}
        plan = Plan({name: resettled(home, record) for name, record in stored.items()})
        members = {*(target.members if target else ()), *(recording.session_id for recording in found.recordings)}
        if target and target.pins and members != set(target.members):
            raise UsageError(
                f"the release {release!r} is frozen, so no session can join it; name another with --release"
            )
        for recording in found.recordings:
            known = stored.get(recording.session_id)
            candidates = found.clashes.get(recording.session_id, [recording])
            if known and (original := _still_there(home, known.recording, candidates)):
                rivals = [other for other in candidates if other.files and other.source != original.source]
                if rivals := [other for other in rivals if not is_copy(original, other, home.storage)]:
                    plan.refusals.append(clash_of([original, *rivals]).findings[0].message)
                    if original not in candidates:  # the one in the home is not what was asked for
                        continue
                recording = original
            record = _record(
                home, _as_stored(recording), False, bool(known and known.repair) if repair is None else repair
            )
            # A full scan answers all that a quick one would.
            if quick and not SessionSteps(home, record).output("scan").is_complete():
                record = record.model_copy(update={"quick": True})
            plan.records[recording.session_id] = record
            plan.found.append(recording.session_id)
            if known and known.repair and not record.repair and _was_shifted(SessionSteps(home, known)):
                plan.unrepaired.append(recording.session_id)
        for name, record in plan.records.items():
            if record != stored.get(name):
                home.sessions.put(name, record)
            if name not in stored:
                home.removals.delete(Removal.name_of(name))
        if target and (members := {*target.members, *plan.found}) != set(target.members):
            home.releases.put(target.name, target.model_copy(update={"members": tuple(sorted(members))}))
    return plan


def refresh(home: Home, record: SessionRecord) -> SessionRecord:
    """One session's record, brought up to date with its source and the settings."""
    recording = record.recording
    if changed_sessions(home, [record]) or record.settings.fields != home.settings.renamed_fields(recording.layout):
        recording = _as_stored(_found_again(home, recording) or recording)
    fresh = _record(home, recording, record.quick, record.repair)
    if fresh != record:
        with home.lock("records"):
            home.sessions.put(fresh.session_id, fresh)
    return fresh


def resettled(home: Home, record: SessionRecord) -> SessionRecord:
    return _record(home, record.recording, record.quick, record.repair)


def changed_sessions(home: Home, records: Iterable[SessionRecord]) -> set[str]:
    """The sessions whose files are not as they were when they were last listed."""
    listings: dict[str, dict[str, Entry]] = {}
    changed = set()
    for recording in (record.recording for record in records):
        if recording.root not in listings:
            listings[recording.root] = {entry.path: entry for entry in home.storage.locate(recording.root).walk()}
        for file in recording.files:
            entry = listings[recording.root].get(file.path)
            if (file.size_bytes, file.version) != ((entry.size, entry.version) if entry else (None, None)):
                changed.add(recording.session_id)
    return changed


def _record(home: Home, recording: Recording, quick: bool, repair: bool) -> SessionRecord:
    settings = home.settings.for_session(recording.source, recording.layout, recording.title)
    return SessionRecord(
        recording=recording, settings=settings, model=model_identity(settings.embedding), quick=quick, repair=repair
    )


def _was_shifted(steps: SessionSteps) -> bool:
    return steps.output("sync_audit").is_complete() and bool(steps.verdict["shifts"])


def _as_stored(recording: Recording) -> Recording:
    """JSON has no tuples and no NaN, and a fingerprint must not change once the record is read back."""
    return Recording.model_validate_json(recording.model_dump_json())


def _still_there(home: Home, known: Recording, candidates: Sequence[Recording]) -> Recording | None:
    """The recording that holds this id in the home, as it is now. None if it is gone, and so may have moved."""
    if not known.files:
        return None
    return next((other for other in candidates if other.source == known.source), None) or _found_again(home, known)


def _found_again(home: Home, known: Recording) -> Recording | None:
    root = home.storage.locate(known.root)
    if isinstance(root, LocalLocation) and not root.path.exists():
        return None
    found = discover([known.root], home.settings, home.storage)
    candidates = found.clashes.get(known.session_id, found.recordings)
    return next(
        (other for other in candidates if (other.session_id, other.source) == (known.session_id, known.source)), None
    )
