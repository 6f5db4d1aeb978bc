"""Tell when a delivery in a watched folder or prefix has finished arriving."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.work import Work, work_of
from gamerec_platform.home.glance import listed_state
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import Discovery, discover, some_of
from gamerec_platform.model.errors import GamerecError, explain
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import WatchSettings, lies_in
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.records import Removal, SessionRecord

FIRST_SEEN = "first-seen.json"  # each state of a recording's files. Only our clock counts: a copy may keep old mtimes
NEWS_SHOWN = 10
MOST_NEW = 1000  # One look takes in so many new sessions of a source, since each record is synced to the disk.

_settled: dict[str, object] = {}  # It holds the state in which each session of a store in S3 had nothing to do.


@dataclass
class Arrivals:
    """One look at every watched source, and at the sessions that came by other ways."""

    home: Home
    now: float
    faults: list[str] = field(default_factory=list)
    _waiting: dict[str, str] = field(default_factory=dict)  # what each session still lacks
    _notes: list[str] = field(default_factory=list)
    _seen: dict[str, float] = field(default_factory=dict)

    def work(self) -> Iterator[tuple[SessionSteps, Work]]:
        """Registers what has arrived. A source that cannot be read is noted, and the others go on."""
        home, memory = self.home, LocalLocation(self.home.path / FIRST_SEEN)
        before = json.loads(memory.read_bytes()) if memory.stat() else {}
        removed, watched = set(home.removals.keys()), set[str]()
        known, records = set(home.sessions.keys()), None
        for watch in home.settings.watch:
            try:
                found = discover([watch.source], home.settings, home.storage, watch.layout)
                wanted = [each for each in found.recordings if Removal.name_of(each.session_id) not in removed]
                arrived = [recording for recording in wanted if self._has_arrived(recording, watch, before)]
                arrived = self._as_many_as_fit(arrived, known)
                mends = (watch.repair or None, watch.salvage or None) if arrived else (None, None)
                intake = register(home, replace(found, recordings=arrived), watch.release, False, *mends)
                records = intake.records
                self.faults += intake.refusals
                self._notes += found.notes
                if not (found.notes or found.recordings):
                    self._notes.append(f"{watch.source} holds no session.")
                watched.update(intake.found, self._waiting)
                yield from _work_on(home, [intake.records[name] for name in intake.found], watch.embed)
            except (GamerecError, OSError) as error:
                self.faults.append(f"Cannot watch {explain(error)}")
        if self._seen != before:
            memory.write_bytes(json.dumps(self._seen).encode())
        records = register(home, Discovery(), None).records if records is None else records
        yield from self._stale_work([record for name, record in records.items() if name not in watched])

    def news(self) -> list[str]:
        waiting = [f"{name} is still arriving: {lack}." for name, lack in self._waiting.items()]
        lines = [*waiting, *self._notes]
        return [*lines[:NEWS_SHOWN], f"And {len(lines) - NEWS_SHOWN} more."] if len(lines) > NEWS_SHOWN else lines

    def _stale_work(self, others: list[SessionRecord]) -> Iterator[tuple[SessionSteps, Work]]:
        """Sessions that were finished once are kept so, with the model if they had it."""
        gone = []
        for steps, work in _work_on(self.home, others, None):
            if work.assets[0] == "recordings" and not steps.is_source_there:
                gone.append(steps.record.session_id)
            else:
                yield steps, work
        gone += [
            record.session_id
            for record in others
            if any(lies_in(record.recording.source, watch.source) for watch in self.home.settings.watch)
            and not SessionSteps(self.home, record).is_source_there
        ]
        if gone:
            advice = "They stay in the catalog, and `gamerec remove` takes one out."
            self._notes.insert(0, f"The files of these have vanished or changed: {some_of(sorted({*gone}))}. {advice}")

    def _as_many_as_fit(self, arrived: list[RecordingInfo], known: set[str]) -> list[RecordingInfo]:
        """Return them without the new ones that one look has no time to store. `known` has the home's keys."""
        later = [each.session_id for each in arrived if safe_name(each.session_id) not in known][MOST_NEW:]
        if later:
            self._notes.append(f"{len(later):,} more sessions have arrived, and later ticks take them in.")
        left_out = set(later)
        return [each for each in arrived if each.session_id not in left_out]

    def _has_arrived(self, recording: RecordingInfo, watch: WatchSettings, before: dict[str, float]) -> bool:
        state = fingerprint(recording.source, recording.session_id, recording.files)
        self._seen[state] = before.get(state, self.now)
        lacks = _lacks(recording)
        left_s = (
            self._seen[state] + (max(watch.settle_s, watch.incomplete_after_s) if lacks else watch.settle_s) - self.now
        )
        if left_s > 0:
            self._waiting[recording.session_id] = some_of(lacks) or f"its files must rest for {left_s:.0f} s more"
        return left_s <= 0


def _work_on(home: Home, records: list[SessionRecord], embed: bool | None) -> list[tuple[SessionSteps, Work]]:
    """Return the work that these have left. With an `embed` of None, each only regains what its ledger names."""

    def plan(record: SessionRecord) -> tuple[SessionSteps, Work] | None:
        steps = SessionSteps(home, record)
        if embed is None and not steps.ledger.made:
            return None
        had_model = any(step.uses_model and step.name in steps.ledger.made for step in steps.steps.values())
        return (steps, work) if (work := work_of(steps, had_model if embed is None else embed)) else None

    states = {record.key: (state := listed_state(home, record.key)) and (state, embed) for record in records}
    unsettled = [
        record for record in records if not states[record.key] or _settled.get(record.key) != states[record.key]
    ]
    plans = home.store.map(plan, unsettled)
    _settled.update((each.key, states[each.key]) for each, found in zip(unsettled, plans, strict=True) if not found)
    return [found for found in plans if found]


def _lacks(recording: RecordingInfo) -> list[str]:
    """Return what its manifests declare, and is absent or shorter."""
    lacks = [finding.message.rstrip(".") for finding in recording.findings if finding.severity == "error"]
    for file in recording.files:
        if file.size_bytes is None:
            lacks.append(f"{file.path} is absent")
        elif file.is_media and file.size_bytes < (file.declared_bytes or 0):
            lacks.append(f"{file.path} has {file.size_bytes:,} of {file.declared_bytes:,} bytes")
    return lacks
