"""What is done, stale or failed."""

from dataclasses import dataclass
from typing import Any

from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.planner import changed_sessions, resettled
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.session_steps import EMBEDDINGS, SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.store.home import Home


@dataclass(frozen=True)
class Status:
    sessions: list[dict[str, Any]]
    releases: list[dict[str, Any]]
    deliveries: list[dict[str, Any]]
    catalog_is_current: bool


def read_status(home: Home) -> Status:
    records = home.sessions.all()
    changed, failures = (
        changed_sessions(home, records),
        {failure.session_id: failure for failure in home.failures.all()},
    )
    recorded = [SessionSteps(home, record) for record in records]
    snapshot, sessions = Snapshot.live(home, recorded), []
    for own in recorded:
        name, record = own.record.session_id, resettled(home, own.record)
        missing = (own if record == own.record else SessionSteps(home, record)).missing()
        state, detail = "done", ""
        if name in failures and failures[name].step in missing:
            state, detail = "failed", f"{failures[name].step}: {failures[name].message}"
        elif name in changed:
            state, detail = "stale", "its source files have changed or are gone"
        elif missing == [EMBEDDINGS]:
            state, detail = ("stale", "not embedded") if own.is_sampled else ("done", "")
        elif missing or record != own.record:
            state, detail = "stale", f"from {missing[0]} on" if missing else "its settings have changed"
        verdict = own.verdict["sync_status"] if own.output("sync_audit").is_complete() else None
        sessions.append(
            {
                "session_id": name,
                "title": record.settings.title,
                "sync_status": verdict,
                "state": state,
                "detail": detail,
            }
        )

    steps = ReleaseSteps(snapshot)
    releases = [
        {
            "release": name,
            "sessions": len(release.members),
            "kept": sum(session.is_kept for session in snapshot.members(name)),
            "frozen": release.pins is not None,
            "state": "done"
            if all(step.output.is_complete() for step in (steps.contributions(name), steps.coverage(name)) if step)
            else "stale",
        }
        for name, release in snapshot.releases.items()
    ]
    deliveries = [
        {"delivery": name, "sessions": sum(resettled(home, record).settings.delivery == delivery for record in records)}
        | delivery.model_dump(exclude={"path", "title"})
        for name, delivery in home.settings.deliveries.items()
    ]
    return Status(sessions, releases, deliveries, CatalogStep(snapshot).is_current())
