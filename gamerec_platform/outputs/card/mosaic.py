"""Previews: a grid of stills, and a short loop of picture, depth and normals."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter

from gamerec_platform.media.depth import FAR_M, NEAR_M
from gamerec_platform.media.images import decode_image

TILE, GAP = (256, 144), 2
MOST_TILES, COLUMNS = 12, 4
MOST_TITLES, STEPS, STEP_MS = 4, 8, 1000
STREAMS = ("picture", "depth", "normals")
SHOWN = """
    select title, session_id, has_depth, coalesce(fx / width, 0.5), list(frame order by frame)
    from release_sessions join sessions using (session_id) join sampled_frames using (session_id)
    where release = ? and not is_blank and sync_status != 'partial'
    group by title, session_id, has_depth, fx, width, engine, repaired, kept_s
    -- Each title's best session comes before any second best, and the engines take turns.
    order by
        row_number() over (partition by title order by has_depth desc, repaired, kept_s desc, session_id),
        has_depth desc,
        row_number() over (partition by engine order by md5(session_id)),
        md5(session_id)"""


def _tile(pixels: np.ndarray) -> Image.Image:
    return ImageOps.pad(Image.fromarray(pixels).convert("RGB"), TILE)


def _sheet(tiles: Iterable[Image.Image], columns: int, rows: int) -> Image.Image:
    sheet = Image.new("RGB", (columns * (TILE[0] + GAP) - GAP, rows * (TILE[1] + GAP) - GAP), "white")
    for place, tile in enumerate(tiles):
        sheet.paste(tile, (place % columns * (TILE[0] + GAP), place // columns * (TILE[1] + GAP)))
    return sheet


def write_grid(pictures: Sequence[np.ndarray], path: Path) -> None:
    _sheet(map(_tile, pictures), min(len(pictures), COLUMNS), -(-len(pictures) // COLUMNS)).save(path, quality=85)


def write_loop(
    db: duckdb.DuckDBPyConnection, release: str, images: Callable[[str], pa.Table], path: Path
) -> tuple[list[str], list[str]]:
    """From the stored samples, so that it needs no source. Returns its columns' titles and its rows' streams."""
    by_title, rows = dict[str, list[list[Image.Image]]](), 1
    for title, session_id, has_depth, focal, frames in db.execute(SHOWN, [release]).fetchall():
        if title in by_title or len(by_title) == MOST_TITLES:
            continue
        if len(stored := images(session_id).filter(pc.field("frame").isin(frames))):
            steps = stored.take(np.linspace(0, len(stored) - 1, STEPS).astype(int))
            by_title[title] = [_tiles(row, focal) for row in steps.to_pylist()]
            rows = len(STREAMS) if has_depth else rows
    if not (columns := list(by_title.values())):
        return [], []
    first, *rest = (
        _sheet((column[step][row] for row in range(rows) for column in columns), len(columns), rows)
        for step in range(STEPS)
    )
    first.save(path, save_all=True, append_images=rest, duration=STEP_MS, loop=0, quality=70)
    return list(by_title), list(STREAMS[:rows])


def _tiles(sample: dict[str, Any], focal: float) -> list[Image.Image]:
    grey = decode_image(sample["depth_png"]) if sample["depth_png"] else None
    picture = decode_image(sample["rgb_jpeg"]) if sample["rgb_jpeg"] else None
    tiles = []
    for stream, pixels in zip(STREAMS, (picture, grey, None if grey is None else _normals(grey, focal)), strict=True):
        tiles.append(Image.new("RGB", TILE, "#eee") if pixels is None else _tile(pixels))
        if pixels is None:
            ImageDraw.Draw(tiles[-1]).text(
                (TILE[0] / 2, TILE[1] / 2), f"no {stream}", "#555", anchor="mm", font_size=14
            )
    return tiles


def _normals(grey: np.ndarray, focal: float) -> np.ndarray:
    """In the camera's frame: red is right, green is up, and blue faces it. `focal` is in widths of the picture."""
    height, width = grey.shape
    log_depth = gaussian_filter(grey / 255 * np.log(FAR_M / NEAR_M), width / 120)  # the greys are coarse steps
    (down, across), (y, x) = np.gradient(log_depth), np.ogrid[:height, :width]
    facing = 1 + (x - width / 2) * across + (y - height / 2) * down
    normals = np.dstack([focal * width * across, -focal * width * down, facing])
    return (127.5 + 127.5 * normals / np.linalg.norm(normals, axis=2, keepdims=True).clip(1e-9)).astype(np.uint8)
