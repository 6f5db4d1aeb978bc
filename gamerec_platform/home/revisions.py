"""What a session was before its files changed, and what differs between two releases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import FinishedSession, Snapshot
from gamerec_platform.outputs.new_play import Filler, find_filler
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import History, Revision, SessionRecord

STANDING = {"partial": 1, "unverified": 2, "repaired": 3, "certified": 4}
CHANGES = ("corrected", "made worse", "revised", "added", "removed", "unchanged")


def remember(home: Home, known: SessionRecord) -> None:
    """Before its record is replaced. Whether the bytes differ is known only once the new files are hashed."""
    if outputs := SessionSteps(home, known).listed():
        earlier = history.earlier if (history := home.histories.get(known.session_id)) else ()
        earlier = (*earlier, FinishedSession(known, outputs).revision)
        home.histories.put(known.session_id, History(session_id=known.session_id, earlier=earlier))


@dataclass(frozen=True)
class Difference:
    session_id: str
    before: Revision | None
    after: Revision | None
    filler: Filler = field(default_factory=Filler)  # It is looked for only in a session that was added.

    @property
    def change(self) -> str:
        if not (self.before and self.after):
            return "removed" if self.before else "added"
        before, after = ((STANDING.get(each.verdict, 0), round(each.kept_s, 1)) for each in (self.before, self.after))
        if before == after:
            return "unchanged" if self.before.content == self.after.content else "revised"
        return "corrected" if after > before else "made worse"


def differences(home: Home, first: str, second: str) -> list[Difference]:
    """A release against itself holds each session against its revision before."""
    fillers = {}
    if first == second:
        members = Snapshot.of(home, first).members(first)
        after = {each.record.session_id: each.revision for each in members}
        before = after | {each.record.session_id: old[-1] for each in members if (old := each.earlier_revisions)}
    else:
        later, earlier = Snapshot.of(home, second), Snapshot.of(home, first)
        after, before = dict(_as_put_in(later, second)), dict(_as_put_in(earlier, first))
        added = {name: later.sessions[name].outputs for name in after if name not in before}
        fillers = find_filler(added, {name: earlier.sessions[name].outputs for name in before})
    found = (
        Difference(name, before.get(name), after.get(name), fillers.get(name, Filler()))
        for name in sorted(before | after)
    )
    return sorted(found, key=lambda each: CHANGES.index(each.change))


def _as_put_in(snapshot: Snapshot, release: str) -> Iterator[tuple[str, Revision]]:
    for session in snapshot.members(release):
        name, now = session.record.session_id, session.revision
        then = next(iter(session.earlier[snapshot.releases[release].since.get(name, 0) :]), now)
        yield name, now if then.content == now.content else then


def history_lengths(home: Home, names: Iterable[str]) -> dict[str, int]:
    """For `Release.since`."""
    wanted = set(names)
    return {each.session_id: len(each.earlier) for each in home.histories.all() if each.session_id in wanted}
