"""What each title and session adds to a release's diversity, and how well each title covers each other one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.contribution import evenly_in_time, leave_one_out, rows_by_value
from gamerec_platform.model.schemas import SESSION_CONTRIBUTIONS, TITLE_CONTRIBUTIONS, TITLE_SIMILARITIES
from gamerec_platform.model.settings import ContributionSettings, SampleSettings
from gamerec_platform.steps.declaration import EMBEDDINGS, ReleaseInputs, Step
from gamerec_platform.steps.release.samples import Samples, at_one_density, embedded_samples
from gamerec_platform.store.outputs import Output, Result, fingerprint

VERSION = 4
BY_TITLE = "_by_title"  # This fact says what each title's sessions were scored on.
MOST_FRAMES = 512  # Enough for a mean that is good to about 0.002.
MOST_SEARCHED = 8192  # Their nearest are sought among so many frames of another title, which is 23 hours of it.


def title_similarities(samples: Samples, titles: np.ndarray, drawn: np.ndarray) -> Iterator[dict[str, Any]]:
    def spread(rows: np.ndarray, most: int) -> np.ndarray:
        return samples[rows[np.linspace(0, len(rows), min(len(rows), most), endpoint=False, dtype=int)]]

    names, codes = np.unique(titles[drawn], return_inverse=True)
    by_title = {name: drawn[rows] for name, rows in zip(names.tolist(), rows_by_value(codes), strict=True)}
    sought = {title: spread(rows, MOST_FRAMES) for title, rows in by_title.items()}
    for other_title, rows in by_title.items():
        searched = spread(rows, MOST_SEARCHED)
        for title, frames in sought.items():
            if other_title != title:
                nearest = (frames @ searched.T).max(axis=1)
                yield {"title": title, "other_title": other_title, "similarity": min(float(nearest.mean()), 1)}


Row = dict[str, Any]


def contributions(
    release: str, samples: Samples, settings: ContributionSettings, sampling: SampleSettings, known: Sequence[Row] = ()
) -> dict[str, pa.Table]:
    """Return the tables `title_contributions`, `session_contributions` and `title_similarities`.

    `known` has the `session_contributions` of titles whose samples have not changed.
    """
    samples = samples.in_order()
    titles, shares, _ = at_one_density(samples, "title", sampling)
    drawn = evenly_in_time(titles, shares)

    def table(shape: pa.Schema, rows: Iterable[Row]) -> pa.Table:
        return pa.Table.from_pylist([{"release": release} | row for row in rows], shape)

    return {
        "title_contributions": table(TITLE_CONTRIBUTIONS, title_contributions(samples, settings, sampling)),
        "session_contributions": table(SESSION_CONTRIBUTIONS, _of_sessions(samples, settings, sampling, known)),
        "title_similarities": table(TITLE_SIMILARITIES, title_similarities(samples, titles, drawn)),
    }


def title_contributions(samples: Samples, settings: ContributionSettings, sampling: SampleSettings) -> Iterator[Row]:
    titles, shares, spacing_s = at_one_density(samples, "title", sampling)
    for modality in ("rgb", "depth"):
        vectors = replace(samples, column=f"{modality}_embedding")
        has_one = vectors.has_vector() if modality == "depth" else np.ones(len(samples), bool)
        score, outcomes = leave_one_out(vectors.where(has_one), titles[has_one], "title", settings, shares[has_one])
        for title in np.unique(titles).tolist():
            outcome = outcomes.get(title, {"samples": 0, "reason": f"it has no {modality} samples"})
            yield {"title": title, "modality": modality, "vendi_score": score, "spacing_s": spacing_s} | outcome


def _of_sessions(
    samples: Samples, settings: ContributionSettings, sampling: SampleSettings, known: Sequence[Row]
) -> Iterator[Row]:
    for title in sorted(samples.table["title"].unique().to_pylist()):
        if scored := [row for row in known if row["title"] == title]:
            yield from scored
            continue
        own = samples.where(pc.equal(samples.table["title"], title).to_numpy())
        sessions, shares, _ = at_one_density(own, "session_id", sampling)
        _, outcomes = leave_one_out(own, sessions, "session", settings, shares)
        yield from ({"title": title, "session_id": session} | outcome for session, outcome in outcomes.items())


def _run(inputs: ReleaseInputs) -> Result:
    """Sessions are scored within their title, so the scores of a title that has not changed are used again."""
    settings, sampling, paths = inputs.settings.contribution, inputs.settings.samples, defaultdict(list)
    for member in inputs.members:
        paths[member.record.settings.title].append(member.outputs[EMBEDDINGS].path)
    now = {title: fingerprint(VERSION, own, settings, sampling) for title, own in paths.items()}

    def unchanged(earlier: Output) -> set[str]:
        return {title for title, then in earlier.facts.get(BY_TITLE, {}).items() if now.get(title) == then}

    known = []
    if best := max(inputs.earlier(), key=lambda earlier: len(unchanged(earlier)), default=None):
        titles = unchanged(best)
        known = [row for row in best.table("session_contributions").to_pylist() if row["title"] in titles]
    tables = contributions(str(inputs.release), embedded_samples(inputs.members), settings, sampling, known)
    return Result(tables, {BY_TITLE: now})


STEP = Step[ReleaseInputs](
    name="vendi_contributions",
    version=VERSION,
    description="Leave-one-out Vendi scores of each title and session, and similar titles.",
    scope="release",
    needs=(EMBEDDINGS,),
    settings=lambda inputs: (inputs.settings.contribution, inputs.settings.samples),
    writes={
        "title_contributions": TITLE_CONTRIBUTIONS,
        "session_contributions": SESSION_CONTRIBUTIONS,
        "title_similarities": TITLE_SIMILARITIES,
    },
    run=_run,
    previews=lambda output: {"preview": output.table("title_contributions")},
)
