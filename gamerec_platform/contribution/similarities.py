"""How well each title covers each other title."""

from collections.abc import Iterator
from typing import Any

import numpy as np

MOST_FRAMES = 512  # Enough for a mean that is good to about 0.002; the frames that they are sought among are all.


def title_similarities(embeddings: np.ndarray, titles: np.ndarray) -> Iterator[dict[str, Any]]:
    by_title = {str(title): embeddings[titles == title] for title in np.unique(titles)}
    for title, frames in by_title.items():
        spread = frames[np.linspace(0, len(frames), min(len(frames), MOST_FRAMES), endpoint=False, dtype=int)]
        for other_title, other_frames in by_title.items():
            if other_title != title:
                nearest = (spread @ other_frames.T).max(axis=1)
                yield {"title": title, "other_title": other_title, "similarity": min(float(nearest.mean()), 1)}
