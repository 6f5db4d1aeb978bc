"""What each title and session adds to a release's diversity, and which ones repeat each other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.model.schemas import (
    NEAR_DUPLICATES,
    SESSION_CONTRIBUTIONS,
    TITLE_CONTRIBUTIONS,
    TITLE_SIMILARITIES,
)
from gamerec_platform.model.settings import ContributionSettings
from gamerec_platform.steps.contribution.duplicates import Footage, near_duplicates
from gamerec_platform.steps.contribution.vendi import leave_one_out
from gamerec_platform.steps.stored import embedding_matrix

CONTRIBUTION_VERSION = 2


# How well each title covers each other title.
MOST_FRAMES = 512  # Enough for a mean that is good to about 0.002; the frames that they are sought among are all.


def title_similarities(embeddings: np.ndarray, titles: np.ndarray) -> Iterator[dict[str, Any]]:
    by_title = {str(title): embeddings[titles == title] for title in np.unique(titles)}
    for title, frames in by_title.items():
        spread = frames[np.linspace(0, len(frames), min(len(frames), MOST_FRAMES), endpoint=False, dtype=int)]
        for other_title, other_frames in by_title.items():
            if other_title != title:
                nearest = (spread @ other_frames.T).max(axis=1)
                yield {"title": title, "other_title": other_title, "similarity": min(float(nearest.mean()), 1)}


# From a release's samples to the contribution tables.
Row = dict[str, Any]


def contributions(
    release: str, samples: pa.Table, settings: ContributionSettings, known: Sequence[Row] = ()
) -> dict[str, pa.Table]:
    """`title_contributions`, `session_contributions`, `title_similarities` and `near_duplicates`.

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
        "near_duplicates": table(NEAR_DUPLICATES, near_duplicates(_footage(samples, looks))),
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


def _footage(samples: pa.Table, looks: np.ndarray) -> list[Footage]:
    names, starts, counts = np.unique(_names(samples["session_id"]), return_index=True, return_counts=True)
    titles, frames = samples["title"].take(starts).to_pylist(), samples["frame"].to_numpy()
    return [
        Footage(name, title, frames[span], looks[span])
        for name, title, span in zip(names.tolist(), titles, map(slice, starts, starts + counts), strict=True)
    ]


def _names(column: pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy().astype(str)
