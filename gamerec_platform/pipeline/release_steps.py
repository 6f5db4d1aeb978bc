"""The steps that look across sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import EMBEDDED_SAMPLES, conform
from gamerec_platform.pipeline.snapshot import EMBEDDINGS, FinishedSession, Snapshot
from gamerec_platform.steps import contribution, coverage
from gamerec_platform.steps.embedding import PROMPTS_VERSION, embed_prompts
from gamerec_platform.steps.embedding.model import load_model
from gamerec_platform.steps.motion import REFERENCES_VERSION
from gamerec_platform.steps.motion.references import reference_windows
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.outputs import Output, Result, fingerprint

PAIR_SEPARATOR = "@"  # no safe name holds one
EVERYTHING = "all"
FITTED = "_fitted"  # a map's fact: the embeddings that UMAP saw
BY_TITLE = "_by_title"  # a fact of the contributions: what each title's sessions were scored on


def pair_key(release: str, against: str | None) -> str:
    return PAIR_SEPARATOR.join(safe_name(name) for name in (release, against) if name is not None)


@dataclass(frozen=True)
class ReleaseStep:
    name: str
    description: str
    doing: str  # for the progress line
    scope: Literal["home", "release", "pair"]
    needs: tuple[str, ...]
    writes: tuple[str, ...]  # the first is previewed
    needs_embeddings: bool = True


PROMPTS = ReleaseStep(
    "terrain_prompts",
    "Text embeddings of the terrain prompts, from the model that embedded the samples.",
    "Embedding the terrain prompts",
    scope="home",
    needs=(EMBEDDINGS,),
    writes=("terrain_prompts",),
)
REFERENCES = ReleaseStep(
    "reference_motion",
    "Motion windows of the reference trajectories that the settings name.",
    "Reading the reference trajectories",
    scope="home",
    needs=(),
    writes=("reference_windows",),
    needs_embeddings=False,
)
CONTRIBUTIONS = ReleaseStep(
    "vendi_contributions",
    "Leave-one-out Vendi scores of each title and session, similar titles, and near-duplicate sessions.",
    "Scoring contributions",
    scope="release",
    needs=("release_membership", EMBEDDINGS),
    writes=("title_contributions", "session_contributions", "title_similarities", "near_duplicates"),
)
COVERAGE = ReleaseStep(
    "coverage_maps",
    "The UMAP frame map and the scene coverage of a release, alone (`B`) or against another (`B@A`).",
    "Mapping coverage",
    scope="pair",
    needs=(PROMPTS.name, "release_membership", EMBEDDINGS),
    writes=("coverage_maps", "coverage_points", "coverage_cells"),
)
RELEASE_STEPS = (PROMPTS, REFERENCES, CONTRIBUTIONS, COVERAGE)


@dataclass(frozen=True)
class ReleaseTask:
    """A step for one release, or one pair."""

    step: ReleaseStep
    partition: str | None
    output: Output
    build: Callable[[], Result]
    config: dict[str, Any] = field(default_factory=dict)  # what its asset needs to be told

    def ensure(self) -> Output:
        if not self.output.is_complete():
            self.output.write(self.build())
        return self.output


@dataclass(frozen=True)
class ReleaseSteps:
    """Each method gives None where there is nothing to work on."""

    snapshot: Snapshot

    def routine(self) -> Iterator[ReleaseTask]:
        """What every run keeps up to date, in order. The coverage of a pair waits until a card asks for it."""
        per_release = (
            step for name in self.snapshot.releases for step in (self.contributions(name), self.coverage(name))
        )
        return filter(None, (self.reference_motion(), self.terrain_prompts(), *per_release))

    def for_card(self, release: str, against: str | None = None) -> Iterator[ReleaseTask]:
        steps = (
            self.reference_motion(),
            self.terrain_prompts(),
            self.contributions(release),
            self.coverage(release, against, refit=True),
        )
        return filter(None, steps)

    def task(self, step: ReleaseStep, *releases: str | None, **config: Any) -> ReleaseTask | None:
        makers: dict[ReleaseStep, Callable[..., ReleaseTask | None]] = {
            PROMPTS: self.terrain_prompts,
            REFERENCES: self.reference_motion,
            CONTRIBUTIONS: self.contributions,
            COVERAGE: self.coverage,
        }
        return makers[step](*releases, **config)

    def finished(self) -> list[ReleaseTask]:
        names = self.snapshot.releases
        pairs = (self.coverage(name, other) for name in names for other in names if other != name)
        return [step for step in (*self.routine(), *filter(None, pairs)) if step.output.is_complete()]

    def terrain_prompts(self) -> ReleaseTask | None:
        if not (embedded := next((s for s in self.snapshot.sessions.values() if s.is_embedded), None)):
            return None
        prompts, record = self.snapshot.settings.coverage.terrain_prompts, embedded.record

        def build() -> Result:
            model = load_model(record.settings.embedding, self.snapshot.home.settings.compute.for_queries)
            return Result({"terrain_prompts": embed_prompts(prompts, model)})

        return self._task(PROMPTS, None, (PROMPTS_VERSION, record.model, list(prompts.items())), build)

    def reference_motion(self) -> ReleaseTask | None:
        settings = self.snapshot.settings
        if not (references := {name: Path(path) for name, path in settings.card.references.items()}):
            return None
        files = {name: [LocalLocation(path).stat(), *LocalLocation(path).walk()] for name, path in references.items()}
        inputs = REFERENCES_VERSION, files, settings.motion.window_s

        def build() -> Result:
            return Result({"reference_windows": reference_windows(references, settings.motion)})

        return self._task(REFERENCES, None, inputs, build)

    def contributions(self, release: str) -> ReleaseTask | None:
        if not (members := self._embedded(release)):
            return None
        settings = self.snapshot.settings.contribution
        inputs = contribution.CONTRIBUTION_VERSION, _identity(members), settings

        def build() -> Result:
            titles = defaultdict(list)
            for path, title in _identity(members):
                titles[title].append(path)
            now = {title: fingerprint(inputs[0], paths, settings) for title, paths in titles.items()}

            def unchanged(stored: Output) -> list[str]:
                return [title for title, then in stored.facts.get(BY_TITLE, {}).items() if now.get(title) == then]

            best = max(self._stored(CONTRIBUTIONS, safe_name(release)), key=lambda s: len(unchanged(s)), default=None)
            rows, same = (best.table("session_contributions").to_pylist(), unchanged(best)) if best else ([], [])
            known = [row for row in rows if row["title"] in same]
            return Result(contribution.contributions(release, _samples(members), settings, known), {BY_TITLE: now})

        return self._task(CONTRIBUTIONS, safe_name(release), inputs, build)

    def coverage(self, release: str, against: str | None = None, refit: bool = False) -> ReleaseTask | None:
        """Without `refit`, a release that has grown keeps its map, and the new samples are placed on it."""
        members, others = self._embedded(release), [] if against is None else self._embedded(against)
        if not (members or others) or not (prompts := self.terrain_prompts()):
            return None
        settings, key = self.snapshot.settings.coverage, pair_key(release, against)
        inputs = coverage.COVERAGE_VERSION, _identity(members), _identity(others), prompts.output.path, settings
        basis = fingerprint(coverage.COVERAGE_VERSION, prompts.output.path, settings)

        def build(stored: Output | None = None) -> Result:
            if not prompts.output.is_complete():
                raise StepError(f"{COVERAGE.name} needs {PROMPTS.name}, which is not up to date; make it first")
            terrains, theirs = prompts.output.table("terrain_prompts"), None if against is None else _samples(others)
            fitted, points = _fitted(members, stored) if stored else members, None
            if stored:
                names = [session.record.session_id for session in fitted]
                points = stored.table("coverage_points").filter(pc.field("session_id").isin(names))
            tables = coverage.map_coverage(release, against, _samples(members), theirs, terrains, settings, points)
            paths = [path for path, _ in _identity(fitted)] * bool(len(tables["coverage_points"]))
            return Result(tables, {"basis": basis, FITTED: paths} if against is None else {})

        fit = replace(self._task(COVERAGE, key, inputs, build), config={"refit": True} if refit else {})
        if refit or against is not None or self.snapshot.frozen or fit.output.is_complete():
            return fit
        placing = self._task(COVERAGE, key, (*inputs, "placed"), build)
        if placing.output.is_complete():
            return placing
        stored = self._stored_map(key, basis, members)
        return replace(placing, build=partial(build, stored)) if stored else fit

    def _stored_map(self, key: str, basis: str, members: list[FinishedSession]) -> Output | None:
        """The one that was fitted to most of these samples, if that is at least half of them."""

        def samples(sessions: list[FinishedSession]) -> int:
            return sum(session.outputs[EMBEDDINGS].rows[EMBEDDINGS] for session in sessions)

        usable = (each for each in self._stored(COVERAGE, key) if each.facts.get("basis") == basis)
        best = max(usable, key=lambda each: samples(_fitted(members, each)), default=None)
        return best if best and 2 * samples(_fitted(members, best)) >= samples(members) else None

    def _stored(self, step: ReleaseStep, partition: str) -> Iterator[Output]:
        home, folder = self.snapshot.home, f"{step.name}/{partition}"
        names = sorted({entry.path.partition("/")[0] for entry in (home.outputs / folder).walk()})
        return filter(Output.is_complete, (home.output(f"{folder}/{name}") for name in names))

    def _embedded(self, release: str) -> list[FinishedSession]:
        return [session for session in self.snapshot.members(release) if session.is_embedded]

    def _task(
        self, step: ReleaseStep, partition: str | None, inputs: object, build: Callable[[], Result]
    ) -> ReleaseTask:
        folder, frozen = f"{step.name}/{partition or EVERYTHING}", self.snapshot.frozen
        pinned = frozen.pins.outputs.get(folder) if frozen and frozen.pins else None
        output = self.snapshot.home.output(pinned or f"{folder}/{fingerprint(inputs)}")
        return ReleaseTask(step, partition, output, build)


def _identity(sessions: list[FinishedSession]) -> list[tuple[str, str]]:
    return [(session.outputs[EMBEDDINGS].path, session.record.settings.title) for session in sessions]


def _fitted(sessions: list[FinishedSession], stored: Output) -> list[FinishedSession]:
    paths = set(stored.facts[FITTED])
    return [session for session in sessions if session.outputs[EMBEDDINGS].path in paths]


def _samples(sessions: list[FinishedSession]) -> pa.Table:
    parts = [EMBEDDED_SAMPLES.empty_table()]
    for session in sessions:
        is_blank = session.outputs["frame_samples"].table("samples", ["is_blank"])["is_blank"]
        vectors = session.outputs[EMBEDDINGS].table(EMBEDDINGS).filter(pc.invert(is_blank))
        parts.append(conform(EMBEDDED_SAMPLES, vectors, title=session.record.settings.title))
    return pa.concat_tables(parts)
