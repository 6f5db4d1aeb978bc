"""One offline page of the clips that a selection picked and those that it left out, to check by eye."""

from collections import defaultdict
from collections.abc import Callable

import duckdb
import pyarrow as pa

from gamerec_platform.outputs.pages import templates_of, thumbnail
from gamerec_platform.outputs.selection.picking import UNPICKED, ExportTerms, considered
from gamerec_platform.store.records import Selection

MOST_PICKED, MOST_OF_A_REASON, TILE = 300, 60, (240, 240)
SHOWN = """
with fates as (
    select clips.*, rank, if(rank is null, coalesce(reason, $unpicked), null) as reason, frame
    from considered join clips using (clip_id)
    left join picked using (clip_id)
    left join (select clip_id, quantile_disc(frame, 0.5) as frame from clip_samples where is_inside group by all)
        using (clip_id)
)
select
    *,
    count(*) over own as count,
    sum(duration_s) over own / 3600 as hours,
    row_number() over (own order by rank, session_id, start_frame) - 1 as place
from fates
window own as (partition by reason)
qualify place % ceil(count / if(reason is null, $picked, $left_out)) = 0
order by reason nulls first, place
"""


def render_sheet(
    db: duckdb.DuckDBPyConnection, selection: Selection, terms: ExportTerms, images: Callable[[str], pa.Table]
) -> str:
    """`images(session_id)` gives that session's SAMPLE_IMAGES."""
    ids = selection.clips.clip_id
    db.register("considered", considered(db, selection.rule, terms))
    db.register("picked", pa.table({"clip_id": pa.array(ids, pa.string()), "rank": range(1, len(ids) + 1)}))
    limits = {"unpicked": UNPICKED, "picked": MOST_PICKED, "left_out": MOST_OF_A_REASON}
    clips = db.sql(SHOWN, params=limits).to_arrow_table().to_pylist()
    by_session, by_reason = defaultdict(list), defaultdict(list)
    for clip in clips:
        by_session[clip["session_id"]].append(clip)
        by_reason[clip["reason"]].append(clip)
    for session_id, own in by_session.items():
        stored = images(session_id)
        pictures = dict(zip(stored["frame"].to_pylist(), stored["rgb_jpeg"], strict=True))
        for clip in own:
            clip["picture"] = clip["frame"] in pictures and thumbnail(pictures[clip["frame"]].as_py(), TILE)
    groups = [
        own[0] | {"heading": f"Left out, {reason}" if reason else "Picked", "clips": own}
        for reason, own in by_reason.items()
    ]
    return templates_of(__package__).get_template("sheet.html").render(selection=selection, groups=groups)
