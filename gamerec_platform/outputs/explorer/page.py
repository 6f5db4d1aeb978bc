"""`explorer.html`: a release's maps, frames and scores in one file that needs no network."""

import base64
import io
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from gamerec_platform.model.wording import NULL, duration
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.pages import templates_of
from gamerec_platform.outputs.palette import listing_order, title_styles

MOST_THUMBNAILS = 3000
SIZE = (192, 192)
JPEG_QUALITY = 70
OF_THE_PAIR = "release = $release and against is not distinct from $against"
POINTS = f"""
    select session_id, frame, t_s, title, coalesce(coverage_points.terrain, 'unlabelled') as terrain, in_release,
        coalesce(in_against, false) as in_against, map_x, map_y, scene_x, scene_y
    from coverage_points left join sampled_frames using (session_id, frame)
    where {OF_THE_PAIR}
    order by map_x, map_y, session_id, frame"""
SAMPLES = (
    "select release, samples, embedded_samples from release_stats where release in ($release, $against) order by 1"
)
NEVER_MAPPED = "no map was made of this release; `gamerec run` makes one unless it is given --no-embed"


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


@dataclass(frozen=True)
class Names:
    """How a title, a session id and any other text appear on the page."""

    title: Callable[[str], str]
    session: Callable[[str], str]
    text: Callable[[str], str]


def unembedded_note(releases: Iterable[tuple[str, int, int]]) -> str:
    """For releases with their numbers of samples and of embedded ones."""
    return " ".join(
        f"{samples - embedded:,} of the {samples:,} samples of {release} are not embedded."
        for release, samples, embedded in releases
        if embedded < samples
    )


def page_data(
    db: duckdb.DuckDBPyConnection, release: str, against: str | None, images: Callable[[str], pa.Table], names: Names
) -> dict[str, Any]:
    pair = {"release": release, "against": against}
    points = db.sql(POINTS, params=pair).to_arrow_table()
    # Later points cover earlier ones, so no part of the data may always come last.
    points = points.take(np.random.default_rng(0).permutation(len(points)))
    listed = db.execute("select title from title_stats where release in ($release, $against)", pair).fetchall()
    titles = _in_order([*(title for (title,) in listed), *pc.unique(points["title"]).to_pylist()], names.title)
    data = {
        "release": names.text(release),
        "against": against and names.text(against),
        "titles": _titles(db, release, titles, names),
        "unembedded": names.text(unembedded_note(db.execute(SAMPLES, pair).fetchall())),
    }
    if not len(points):
        maps = db.execute(f"select reason from coverage_maps where {OF_THE_PAIR}", pair).fetchall()
        return data | {"reason": names.text(maps[0][0] if maps else NEVER_MAPPED)}

    sessions = _in_order(pc.unique(points["session_id"]).to_pylist(), names.session)
    terrains = _in_order(pc.unique(points["terrain"]).to_pylist(), names.text)
    title_codes = _codes(points["title"], titles)
    pictured, thumbnail_of = choose_thumbnails(np.column_stack([points["map_x"], points["map_y"]]), title_codes)
    whole_numbers = {
        "title": title_codes,
        "session": _codes(points["session_id"], sessions),
        "terrain": _codes(points["terrain"], terrains),
        "thumbnail": thumbnail_of,
        **{name: points[name] for name in ("frame", "in_release", "in_against")},
    }
    return data | {
        "reason": None,
        "sessions": [names.session(session) for session in sessions],
        "terrains": [names.text(terrain) for terrain in terrains],
        "integers": {name: _packed(column, "<i4") for name, column in whole_numbers.items()},
        "reals": {name: _packed(points[name], "<f4") for name in ("t_s", "map_x", "map_y", "scene_x", "scene_y")},
        "pictured": pictured.tolist(),
        "thumbnails": encode_thumbnails(points.take(pictured), images),
    }


def _titles(db: duckdb.DuckDBPyConnection, release: str, titles: list[str], names: Names) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        title: {"name": names.title(title), "length": NULL, "reason": "it is not in this release", **asdict(style)}
        for title, style in title_styles(titles).items()
    }
    stats = "select title, hours, sum(hours) over (), samples, embedded_samples from title_stats where release = ?"
    for title, hours, total, samples, embedded in db.execute(stats, [release]).fetchall():
        lack = "its samples are not embedded" if samples else "it has no samples, since it may not be trained on"
        rows[title] |= {"length": duration(hours, total), "reason": "it is not scored" if embedded else lack}
    scores = db.execute(
        """select title, modality, ratio, ratio_low, ratio_high, reason
           from title_contributions semi join title_stats using (release, title) where release = ?""",
        [release],
    )
    for title, modality, ratio, low, high, reason in scores.fetchall():
        reason = reason if rows[title]["reason"] == "it is not scored" else None
        rows[title][modality] = {"ratio": ratio, "low": low, "high": high, "reason": reason and names.text(reason)}
    return list(rows.values())


def _in_order(values: Iterable[str], shown_as: Callable[[str], str]) -> list[str]:
    """By what is shown, since the order of the real names would hint at them."""
    return sorted(set(values), key=lambda value: (listing_order(shown_as(value)), value))


def _codes(column: pa.ChunkedArray, values: list[str]) -> np.ndarray:
    return pc.index_in(column, pa.array(values, column.type)).to_numpy()


def _packed(column: pa.ChunkedArray | np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.asarray(column).astype(dtype).tobytes()).decode()


def write_explorer(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    release: str,
    against: str | None,
    images: Callable[[str], pa.Table],
    anonymizer: Anonymizer | None,
) -> None:
    """`images(session_id)` gives that session's SAMPLE_IMAGES."""
    names = Names(anonymizer.title, anonymizer.session, anonymizer.scrub) if anonymizer else Names(str, str, str)
    page = (
        templates_of(__package__)
        .get_template("explorer.html")
        .render(data=page_data(db, release, against, images, names))
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", newline="\n")
