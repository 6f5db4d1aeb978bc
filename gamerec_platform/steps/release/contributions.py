"""What each title and session adds to a release's diversity, and how well each title covers each other one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.contribution import leave_one_out
from gamerec_platform.model.schemas import SESSION_CONTRIBUTIONS, TITLE_CONTRIBUTIONS, TITLE_SIMILARITIES
from gamerec_platform.model.settings import ContributionSettings
from gamerec_platform.steps.declaration import EMBEDDINGS, ReleaseInputs, Step
from gamerec_platform.steps.release.samples import embedded_samples
from gamerec_platform.steps.stored import embedding_matrix
from gamerec_platform.store.outputs import Output, Result, fingerprint

VERSION = 2
BY_TITLE = "_by_title"  # This fact says what each title's sessions were scored on.
MOST_FRAMES = 512  # Enough for a mean that is good to about 0.002; the frames that they are sought among are all.


def title_similarities(embeddings: np.ndarray, titles: np.ndarray) -> Iterator[dict[str, Any]]:
    by_title = {str(title): embeddings[titles == title] for title in np.unique(titles)}
    for title, frames in by_title.items():
        spread = frames[np.linspace(0, len(frames), min(len(frames), MOST_FRAMES), endpoint=False, dtype=int)]
        for other_title, other_frames in by_title.items():
            if other_title != title:
                nearest = (spread @ other_frames.T).max(axis=1)
                yield {"title": title, "other_title": other_title, "similarity": min(float(nearest.mean()), 1)}


Row = dict[str, Any]


def contributions(
    release: str, samples: pa.Table, settings: ContributionSettings, known: Sequence[Row] = ()
) -> dict[str, pa.Table]:
    """Return the tables `title_contributions`, `session_contributions` and `title_similarities`.

    `known` has the `session_contributions` of titles whose samples have not changed.
    """
    samples = samples.sort_by([("session_id", "ascending"), ("frame", "ascending")])
    titles, sessions = _names(samples["title"]), _names(samples["session_id"])
    looks = embedding_matrix(samples["rgb_embedding"])

    def table(shape: pa.Schema, rows: Iterable[Row]) -> pa.Table:
        return pa.Table.from_pylist([{"release": release} | row for row in rows], shape)

    return {
        "title_contributions": table(TITLE_CONTRIBUTIONS, _of_titles(samples, titles, settings)),
        "session_contributions": table(SESSION_CONTRIBUTIONS, _of_sessions(looks, titles, sessions, settings, known)),
        "title_similarities": table(TITLE_SIMILARITIES, title_similarities(looks, titles)),
    }


def _of_titles(samples: pa.Table, titles: np.ndarray, settings: ContributionSettings) -> Iterator[Row]:
    for modality in ("rgb", "depth"):
        column = samples[f"{modality}_embedding"]
        present = titles[column.is_valid().to_numpy()]
        score, outcomes = leave_one_out(embedding_matrix(column.drop_null()), present, "title", settings)
        for title in np.unique(titles).tolist():
            outcome = outcomes.get(title, {"samples": 0, "reason": f"it has no {modality} samples"})
            yield {"title": title, "modality": modality, "vendi_score": score} | outcome


def _of_sessions(
    looks: np.ndarray, titles: np.ndarray, sessions: np.ndarray, settings: ContributionSettings, known: Sequence[Row]
) -> Iterator[Row]:
    for title in np.unique(titles).tolist():
        if own := [row for row in known if row["title"] == title]:
            yield from own
            continue
        _, outcomes = leave_one_out(looks[titles == title], sessions[titles == title], "session", settings)
        yield from ({"title": title, "session_id": session} | outcome for session, outcome in outcomes.items())


def _names(column: pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy().astype(str)


def _run(inputs: ReleaseInputs) -> Result:
    """Sessions are scored within their title, so the scores of a title that has not changed are used again."""
    settings, paths = inputs.settings.contribution, defaultdict(list)
    for member in inputs.members:
        paths[member.record.settings.title].append(member.outputs[EMBEDDINGS].path)
    now = {title: fingerprint(VERSION, own, settings) for title, own in paths.items()}

    def unchanged(earlier: Output) -> set[str]:
        return {title for title, then in earlier.facts.get(BY_TITLE, {}).items() if now.get(title) == then}

    known = []
    if best := max(inputs.earlier(), key=lambda earlier: len(unchanged(earlier)), default=None):
        titles = unchanged(best)
        known = [row for row in best.table("session_contributions").to_pylist() if row["title"] in titles]
    tables = contributions(str(inputs.release), embedded_samples(inputs.members), settings, known)
    return Result(tables, {BY_TITLE: now})


STEP = Step[ReleaseInputs](
    name="vendi_contributions",
    version=VERSION,
    description="Leave-one-out Vendi scores of each title and session, and similar titles.",
    scope="release",
    needs=(EMBEDDINGS,),
    settings=lambda inputs: inputs.settings.contribution,
    writes={
        "title_contributions": TITLE_CONTRIBUTIONS,
        "session_contributions": SESSION_CONTRIBUTIONS,
        "title_similarities": TITLE_SIMILARITIES,
    },
    run=_run,
    previews=lambda output: {"preview": output.table("title_contributions")},
)
