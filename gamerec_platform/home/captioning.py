"""Caption the clips of a release or a selection, and store each caption as a label when it comes."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import pyarrow.compute as pc

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.home.labels import add_labels
from gamerec_platform.model.errors import ContentError, StepError, explain
from gamerec_platform.model.labels import Span, Statement
from gamerec_platform.model.progress import Progress
from gamerec_platform.outputs.captions.questions import Question, questions
from gamerec_platform.outputs.captions.server import NoCaption, Server
from gamerec_platform.outputs.export.of_release import source_of
from gamerec_platform.outputs.gate import TRAINING, Gate
from gamerec_platform.outputs.selection.of_release import export_terms
from gamerec_platform.outputs.selection.picking import considered, lifted_by
from gamerec_platform.store.records import Rule, Selection

MOTIONS = (
    "select (start_frame + end_frame) // 2 as middle, motion_class from motion_windows where session_id = ? order by 1"
)


@dataclass
class Captioning:
    """The snapshot's catalog must be up to date."""

    snapshot: Snapshot
    server: Server
    frames: int
    task: str
    progress: Progress = field(default_factory=Progress)
    wanted: int = 0
    known: int = 0  # The model had captioned these before.
    made: int = 0
    failures: list[str] = field(default_factory=list)

    def run(self, release: str, selection: Selection | None, at_once: int) -> None:
        """A session that cannot be read is noted, and the others go on. A fault of the server ends the work."""
        rule = selection.rule if selection else Rule(release=release, include=("padding", "short"))
        spans = _selected(self.snapshot, selection) if selection else _exportable(self.snapshot, rule)
        self.wanted = sum(map(len, spans.values()))
        asked = set[Future[None]]()
        with ThreadPoolExecutor(at_once) as pool:
            for name, question in self._questions(spans, rule):
                asked.add(pool.submit(self._ask, name, question))
                asked = self._collect(asked, until=at_once - 1)
            self._collect(asked, until=0)

    def _questions(self, spans: dict[str, list[Span]], rule: Rule) -> Iterator[tuple[str, Question]]:
        gate = Gate(self.snapshot)
        for name, own in spans.items():
            session, clearance = self.snapshot.sessions[name], gate.clearance(name, TRAINING - lifted_by(rule))
            done = {
                (label.start_frame, label.end_frame)
                for label in session.labels
                if (label.kind, label.source) == ("caption", self.server.model) and session.is_current(label)
            }
            self.known += len(done.intersection(own))
            if clearance.refusal or not session.is_kept or not (todo := sorted(set(own) - done)):
                continue
            with open_catalog(self.snapshot.home.catalog) as db:
                motions = db.execute(MOTIONS, [name]).to_arrow_table()
            try:
                for question in questions(source_of(self.snapshot, clearance), todo, motions, self.frames, self.task):
                    yield name, question
            except (StepError, ContentError, OSError) as error:
                self.failures.append(f"{name}: {explain(error)}")

    def _ask(self, name: str, question: Question) -> None:
        start, end = question.span
        try:
            text = self.server.describe(question.jpegs, question.prompt)
        except NoCaption as error:
            raise NoCaption(f"{name}@{start}: {error}") from None
        said = Statement(
            session_id=name, kind="caption", start_frame=start, end_frame=end, value=text, source=self.server.model
        )
        add_labels(self.snapshot.home, [said])

    def _collect(self, asked: set[Future[None]], until: int) -> set[Future[None]]:
        """Wait until no more than so many questions are open, and return those."""
        while len(asked) > until:
            answered, asked = wait(asked, return_when=FIRST_COMPLETED)
            for future in answered:
                try:
                    future.result()
                except NoCaption as error:
                    self.failures.append(str(error))
                else:
                    self.made += 1
                    self.progress.say(f"[{self.known + self.made}/{self.wanted}] captioned")
        return asked


def _exportable(snapshot: Snapshot, rule: Rule) -> dict[str, list[Span]]:
    with open_catalog(snapshot.home.catalog) as db:
        every = considered(db, rule, export_terms(snapshot, rule))
        db.register("exportable", every.filter(pc.field("reason").is_null()))
        spans = db.sql("select session_id, start_frame, end_frame from clips semi join exportable using (clip_id)")
        return _by_session(*spans.order("session_id, start_frame").to_arrow_table().to_pydict().values())


def _selected(snapshot: Snapshot, selection: Selection) -> dict[str, list[Span]]:
    """The spans of a session whose pictures have changed since would show something else."""
    spans = _by_session(selection.clips.session_id, selection.clips.start_frame, selection.clips.end_frame)
    sessions = snapshot.sessions
    return {
        name: own
        for name, own in spans.items()
        if name in sessions and sessions[name].footage == selection.footage[name]
    }


def _by_session(names: list[str], starts: list[int], ends: list[int]) -> dict[str, list[Span]]:
    spans = defaultdict[str, list[Span]](list)
    for name, start, end in zip(names, starts, ends, strict=True):
        spans[name].append((start, end))
    return spans
