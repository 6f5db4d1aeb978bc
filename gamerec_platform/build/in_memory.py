"""A session's declared steps without a home: no store, no Dagster and no model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.settings import Settings, usual_spellings
from gamerec_platform.steps.declaration import AUDIT, USUAL_EFFORT, Effort, Inputs
from gamerec_platform.steps.registry import step_of
from gamerec_platform.steps.stored import KEYFRAME_INDEX
from gamerec_platform.store.outputs import Result
from gamerec_platform.store.records import SessionRecord
from gamerec_platform.store.storage import Storage


@dataclass(frozen=True)
class InMemorySteps:
    """`steps[name]` runs the step that makes this output, unless it has run, and so the steps that it needs."""

    record: SessionRecord
    settings: Settings
    effort: Effort = USUAL_EFFORT
    made: dict[str, Result] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        recording: RecordingInfo,
        settings: Settings,
        quick: bool = False,
        effort: Effort = USUAL_EFFORT,
        inherited: Restrictions | None = None,
    ) -> Self:
        own = settings.for_session(recording.source, recording.layout, recording.title)
        restrictions = (inherited or Restrictions()).under(settings, recording.source, own.title)
        record = SessionRecord(recording=recording, settings=own, model="", quick=quick, restrictions=restrictions)
        return cls(record, settings, effort)

    def __getitem__(self, name: str) -> Result:
        if name not in self.made:
            self.made.update(self._run(name, {name, step_of(name).name}))
        return self.made[name]

    def _run(self, name: str, wanted: Collection[str]) -> Mapping[str, Result]:
        inputs = Inputs(self.record, self.storage, self.settings, self.__getitem__, wanted, self.effort)
        return step_of(name).results(inputs)

    def undecoded(self) -> Self:
        """Return the steps after a scan that only counts packets. They can read the logs, and cannot audit."""
        return replace(self, made=dict(self._run(KEYFRAME_INDEX, [KEYFRAME_INDEX])))

    @property
    def storage(self) -> Storage:
        return Storage(self.settings.storage)

    def salvaged(self, repair: bool) -> Self:
        """Return the steps as `run --salvage` would do them, with `--repair` or without. Nothing is decoded again."""
        record = self.record.model_copy(update={"salvage": True, "repair": repair})
        return replace(self, record=record, made={name: self[name] for name in step_of(AUDIT).needs})

    def report(self) -> dict[str, Any]:
        """Return the audit's columns of `sessions`, and the session's rows of the audit's other tables."""
        recording = self.record.recording
        return (
            {"session_id": recording.session_id, "title": self.record.settings.title}
            | {"layout": recording.layout, "source": recording.source}
            | self[AUDIT].table("audits").drop_columns(["depth_has_scale", "depth_was_scaled"]).to_pylist()[0]
            | {"has_normals": bool(recording.present("normals")), "size_bytes": recording.size_bytes}
            | recording.model_dump(include={"claimed_sync_status", "production_certified"})
            | {name: self.rows(name) for name in ("stream_verdicts", "sync_spans")}
            | {"geometry": next(iter(self.rows("geometry")), None), "findings": self.rows("findings")}
        )

    def rows(self, table: str) -> list[dict[str, Any]]:
        """Return one of the audit's tables."""
        return self[AUDIT].table(table).drop_columns("session_id").to_pylist()


def titles_of(recordings: Sequence[RecordingInfo], settings: Settings) -> list[str]:
    titles = [settings.for_session(each.source, each.layout, each.title).title for each in recordings]
    usual = usual_spellings(titles)
    return [usual[title] for title in titles]
