"""The clips that look like a text or meet a condition, as tiles to label."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.confinement import clips_where, open_sealed
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.gate import LOOKING, Gate
from gamerec_platform.outputs.pages import thumbnail
from gamerec_platform.outputs.search import nearest_clips
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.reel import STILL_SIZE
from gamerec_platform.store.home import Home

IN_ORDER = """
    select
        clip_id,
        min(frame) filter (is_inside) as frame,
        row_number() over (order by clips.session_id, start_frame) as rank
    from clips semi join matching using (clip_id) left join clip_samples using (clip_id)
    group by clip_id, clips.session_id, start_frame order by rank limit ?"""
TILES = """
    select clip_id, session_id, start_frame, end_frame, start_s, duration_s, caption, frame
    from hits join clips using (clip_id) order by rank"""


def clip_columns(home: Home) -> list[tuple[str, str]]:
    with open_catalog(home.catalog) as db:
        return db.sql("select column_name, comment from duckdb_columns() where table_name = 'clips'").fetchall()


def search(desk: Desk, text: str, where: str, limit: int) -> tuple[list[dict[str, Any]], int]:
    """Return the tiles, and how many clips meet the condition."""
    snapshot = Snapshot.live(desk.open_home())
    CatalogStep(snapshot).ensure()  # A condition may ask for a tag that was given a moment ago.
    with open_sealed(snapshot.home.catalog) as db:
        try:
            db.register("matching", matching := clips_where(db, where))
        except UsageError as error:
            raise UsageError(str(error).replace("--where", "That", 1)) from error
        if text:
            hits = nearest_clips(snapshot.home.catalog, desk.embedding_of(snapshot, text), limit, None, where)
            hits = hits.select(["clip_id", "frame"]).append_column("rank", pa.array(range(len(hits)), pa.int64()))
        else:
            hits = db.sql(IN_ORDER, params=[limit]).to_arrow_table()
        db.register("hits", hits)
        clips = db.sql(TILES).to_arrow_table()

    images_of, jpegs = Gate(snapshot).images_for(LOOKING), dict[tuple[str, int], bytes]()
    for session_id in pc.unique(clips["session_id"]).to_pylist():
        wanted = clips.filter(pc.field("session_id") == session_id)["frame"].drop_null().to_pylist()
        if wanted:
            images = images_of(session_id).filter(pc.field("frame").isin(wanted)).select(["frame", "rgb_jpeg"])
            jpegs |= {(session_id, image["frame"]): image["rgb_jpeg"] for image in images.to_pylist()}

    def tile(clip: dict[str, Any]) -> dict[str, Any]:
        span = {name: clip[name] for name in ("session_id", "start_frame", "end_frame")}
        span["content"] = snapshot.sessions[clip["session_id"]].revision.content
        jpeg = jpegs.get((clip["session_id"], clip["frame"]))
        return clip | {"span": span, "picture": jpeg and thumbnail(jpeg, STILL_SIZE)}

    return list(map(tile, clips.to_pylist())), len(matching)
