"""Which points get a picture of their own, and those pictures."""

import base64
import io
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

MOST_THUMBNAILS = 3000
SIZE = (192, 192)
JPEG_QUALITY = 70


def choose_thumbnails(positions: np.ndarray, titles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that are pictured, and for every point the index among them of the nearest one of its title."""
    codes, counts = np.unique(titles, return_counts=True)
    spare = max(0, min(MOST_THUMBNAILS, len(titles)) - len(codes))
    beyond_the_first = np.cumsum(counts - 1)
    quotas = 1 + np.diff(beyond_the_first * spare // max(1, beyond_the_first[-1]), prepend=0)

    pictured: list[int] = []
    nearest = np.empty(len(titles), int)
    for code, quota in zip(codes, quotas, strict=True):
        members = np.flatnonzero(titles == code)
        places, distances = positions[members], np.full(len(members), np.inf)
        for _ in range(quota):  # Always the point farthest from any picture, so that no island goes without.
            farthest = distances.argmax()
            to_farthest = np.linalg.norm(places - places[farthest], axis=1)
            to_farthest[farthest] = -1  # It keeps its own picture even where other points lie on it.
            nearest[members[to_farthest < distances]] = len(pictured)
            distances = np.minimum(distances, to_farthest)
            pictured.append(members[farthest])
    return np.array(pictured), nearest


def encode_thumbnails(points: pa.Table, images: Callable[[str], pa.Table]) -> list[list[str | None]]:
    """For each point its frame and its depth as base64 JPEG, or None. Each session is read once."""
    thumbnails: list[list[str | None]] = [[] for _ in range(len(points))]
    for session_id in pc.unique(points["session_id"]).to_pylist():
        rows = np.flatnonzero(pc.equal(points["session_id"], session_id))
        stored = images(session_id)
        wanted = stored.take(pc.index_in(points["frame"].take(rows), stored["frame"]))
        for row, sample in zip(rows, wanted.to_pylist(), strict=True):
            thumbnails[row] = [sample[column] and _shrunk(sample[column]) for column in ("rgb_jpeg", "depth_png")]
    return thumbnails


def _shrunk(file: bytes) -> str:
    image, small = Image.open(io.BytesIO(file)), io.BytesIO()
    image.thumbnail(SIZE)
    image.save(small, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return base64.b64encode(small.getvalue()).decode()
