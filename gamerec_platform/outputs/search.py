"""The clips that are nearest to a text or a picture, and a contact sheet of them."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image, ImageDraw, ImageFont, ImageOps

from gamerec_platform.catalog.confinement import clips_where, open_sealed
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError

OF_THE_RELEASE = (
    "($release is null or session_id in (select session_id from release_sessions where release = $release))"
)
WIDTH = f"select embedding_length from sampled_frames where embedding_length is not null and {OF_THE_RELEASE} limit 1"
# The vectors are turned into distances as they are read, so that no join holds them.
NEAREST = f"""
    with distances as materialized (
        select session_id, frame, -list_dot_product(rgb_embedding, $text::float[]) as distance
        from embeddings
        where {OF_THE_RELEASE}
    ),
    best as (
        select clip_id, min({{distance: distance, frame: frame}}) as best
        from distances join clip_samples using (session_id, frame) semi join wanted using (clip_id)
        where is_inside and distance is not null
        group by clip_id order by best, clip_id limit $limit
    )
    select session_id, title, frame, t_s, -best.distance::double as similarity, clip_id, caption
    from (select *, best.frame as frame from best)
    join clips using (clip_id) join sampled_frames using (session_id, frame)
    order by best, clip_id"""
OF_A_CLIP = """
    select rgb_embedding from embeddings
    where session_id = $session_id and frame in (select frame from clip_samples where clip_id = $clip_id)"""

TILE = (320, 180)
GAP, LINE_HEIGHT, FONT_SIZE = 8, 17, 13


@contextmanager
def _with_vectors(catalog: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """This connection reads the files behind the views, so it is not for a user's condition."""
    with open_catalog(catalog) as db:
        try:
            yield db.execute("set enable_external_file_cache = false")  # Each file is read once.
        except (duckdb.IOException, duckdb.CatalogException) as error:
            raise UsageError(f"the catalog is not up to date; `gamerec run` builds it again ({error})") from error


def embedding_of(catalog: Path, clip_id: str) -> np.ndarray:
    """The mean of its samples."""
    with _with_vectors(catalog) as db:
        if not (clip := db.execute("select session_id from clips where clip_id = ?", [clip_id]).fetchone()):
            raise UsageError(f"there is no clip {clip_id!r}")
        rows = db.execute(OF_A_CLIP, {"session_id": clip[0], "clip_id": clip_id}).fetchall()
    if not (vectors := [vector for (vector,) in rows if vector]):
        raise UsageError(f"the clip {clip_id!r} has no embedded frame")
    return (total := np.sum(vectors, axis=0)) / np.linalg.norm(total)


def nearest_clips(
    catalog: Path, text_embedding: np.ndarray, limit: int, release: str | None, where: str | None = None
) -> pa.Table:
    """Each with its nearest sampled frame, the nearest first. None searches every session."""
    if limit < 1:
        raise UsageError(f"the number of clips to list must be at least 1, not {limit}")
    with open_sealed(catalog) as db:
        wanted = clips_where(db, where)
    with _with_vectors(catalog) as db:
        _check_searchable(db, text_embedding.size, release)
        db.register("wanted", wanted)
        given = {"release": release, "text": text_embedding.ravel().tolist(), "limit": limit}
        return db.sql(NEAREST, params=given).to_arrow_table()


def _check_searchable(db: duckdb.DuckDBPyConnection, width: int, release: str | None) -> None:
    releases = [name for (name,) in db.execute("select release from releases order by release").fetchall()]
    if release is not None and release not in releases:
        raise UsageError(f"there is no release '{release}'; the releases are: {', '.join(releases) or 'none'}")
    widths = db.execute(WIDTH, {"release": release}).fetchall()
    if not widths:
        place = "the catalog" if release is None else f"release '{release}'"
        raise UsageError(
            f"{place} has no embedded frames to search; a finished `gamerec run` without --no-embed embeds the "
            "sessions that are kept and trainable"
        )
    if widths != [(width,)]:
        raise UsageError("the frames were embedded by another model than the text; `gamerec run` embeds them again")


def write_contact_sheet(hits: pa.Table, images: Callable[[str], pa.Table], path: Path) -> None:
    """The hits of `nearest_clips` in rows, captioned. `images(session_id)` gives that session's SAMPLE_IMAGES."""
    if not len(hits):
        raise UsageError("there are no frames to put on a contact sheet")
    columns = math.ceil(math.sqrt(len(hits)))
    width, height = TILE[0] + GAP, TILE[1] + 3 * LINE_HEIGHT + GAP
    sheet = Image.new("RGB", (GAP + columns * width, GAP + math.ceil(len(hits) / columns) * height), "white")
    pen, font = ImageDraw.Draw(sheet), _caption_font()
    for session_id in pc.unique(hits["session_id"]).to_pylist():
        stored = images(session_id)
        for rank in np.flatnonzero(pc.equal(hits["session_id"], session_id)).tolist():
            (hit,) = hits.slice(rank, 1).to_pylist()
            left, top = GAP + rank % columns * width, GAP + rank // columns * height
            if jpegs := stored.filter(pc.field("frame") == hit["frame"])["rgb_jpeg"].to_pylist():
                sheet.paste(ImageOps.pad(Image.open(io.BytesIO(jpegs[0])).convert("RGB"), TILE), (left, top))
            else:
                pen.rectangle((left, top, left + TILE[0] - 1, top + TILE[1] - 1), "#eee")
                pen.text((left + TILE[0] / 2, top + TILE[1] / 2), "This frame may not be shown", "#555", font, "mm")
            when = f"{hit['t_s']:.1f} s, frame {hit['frame']}, similarity {hit['similarity']:.3f}"
            for row, line in enumerate((f"{rank + 1}. {hit['title']}", hit["clip_id"], when)):
                pen.text((left, top + TILE[1] + 2 + row * LINE_HEIGHT), _fitted(line, font), "black", font)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet.save(path)
    except (KeyError, ValueError) as error:
        raise UsageError(f"{path}: name the contact sheet .png or .jpg") from error
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from error


def _caption_font() -> ImageFont.FreeTypeFont:
    """Matplotlib's font has the accents and alphabets that Pillow's own lacks."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), FONT_SIZE)


def _fitted(text: str, font: ImageFont.FreeTypeFont) -> str:
    text = " ".join(text.split())
    while font.getlength(text) > TILE[0]:
        text = f"{text[:-2]}…"
    return text
