"""Tell when a delivery in a watched folder or prefix has finished arriving."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gamerec_platform.errors import GamerecError, explain
from gamerec_platform.findings import has_error
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.pipeline.planner import register
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.work import Work, session_work
from gamerec_platform.session import Recording
from gamerec_platform.settings.operations import WatchSettings
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.records import Removal


@dataclass
class Arrivals:
    """One look at every watched source."""

    home: Home
    now: float
    seen_before: dict[str, float]
    """When each state of a recording's files was first seen. Only our clock counts: a copy may keep old mtimes."""
    seen: dict[str, float] = field(default_factory=dict)
    waiting: int = 0
    faults: list[str] = field(default_factory=list)

    def work(self) -> Iterator[tuple[SessionSteps, Work]]:
        """Registers what has arrived. A source that cannot be read is noted, and the others go on."""
        removed = set(self.home.removals.keys())
        for watch in self.home.settings.watch:
            try:
                found = discover([watch.source], self.home.settings, self.home.storage)
                wanted = [each for each in found.recordings if Removal.name_of(each.session_id) not in removed]
                arrived = [recording for recording in wanted if self._has_arrived(recording, watch)]
                self.waiting += len(wanted) - len(arrived)
                plan = register(
                    self.home, replace(found, recordings=arrived), watch.release, repair=watch.repair or None
                )
                self.faults += plan.refusals
                sessions = [SessionSteps(self.home, plan.records[name]) for name in plan.found]
                yield from session_work(self.home, sessions, watch.embed)
            except (GamerecError, OSError) as error:
                self.faults.append(explain(error))

    def _has_arrived(self, recording: Recording, watch: WatchSettings) -> bool:
        state = fingerprint(recording.source, recording.session_id, recording.files)
        self.seen[state] = self.seen_before.get(state, self.now)
        patience_s = watch.settle_s if _is_complete(recording) else max(watch.settle_s, watch.incomplete_after_s)
        return self.now - self.seen[state] >= patience_s


def _is_complete(recording: Recording) -> bool:
    """All that its manifests declare is there, and no video is shorter than declared."""
    return not has_error(recording.findings) and all(
        file.is_present and not (file.is_media and (file.size_bytes or 0) < (file.declared_bytes or 0))
        for file in recording.files
    )
