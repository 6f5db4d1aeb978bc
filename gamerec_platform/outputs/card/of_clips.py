"""The card of a publication. Its figures are counted from the shards, so they are of exactly the clips in them."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gamerec_platform.catalog.models import load_models
from gamerec_platform.model.schemas import FLAG, INT, REAL, TEXT
from gamerec_platform.model.settings import CardSettings, MotionSettings
from gamerec_platform.model.wording import counted
from gamerec_platform.outputs.card.data import IN_RELEASE, CardData, Row
from gamerec_platform.outputs.card.export_fields import export_fields
from gamerec_platform.outputs.card.headline import proof_in_words
from gamerec_platform.outputs.card.licence import write_licence
from gamerec_platform.outputs.card.metadata import MetadataTable, write_croissant, write_metadata
from gamerec_platform.outputs.card.mosaic import MOST_TILES, write_grid
from gamerec_platform.outputs.card.readme import front_matter, own_words
from gamerec_platform.outputs.card.templating import load_template
from gamerec_platform.outputs.chat import TitleChat, chat_in_words
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.options import SPLITS
from gamerec_platform.outputs.export.webdataset import StoredClip, loading_fields
from gamerec_platform.outputs.publication.shards import Shard

COLUMNS = {
    "key": (TEXT, "The name that the clip's members share in their shard."),
    "shard": (TEXT, "The tar file that holds the clip."),
    "split": (TEXT, "train, validation or test."),
    "session_id": (TEXT, "The session that the clip is cut from."),
    "title": (TEXT, "The game."),
    "first_frame": (INT, "The session's frame that the clip begins with."),
    "end_frame": (INT, "The session's frame that its last row leads to."),
    "duration_s": (REAL, "Its length in seconds."),
    "sync_status": (TEXT, "The audit's verdict on its session."),
    "has_input": (FLAG, "True if it has keys, mouse or gamepad."),
    "has_pose": (FLAG, "True if it has a camera pose."),
    "has_depth": (FLAG, "True if it has depth."),
    "clip_id": (TEXT, "The selected clip that it is a piece of; null without a selection."),
    "caption": (TEXT, "The caption of the selected clip, or else the catalog's, that it lies in."),
    "unproved_s": (REAL, "Its seconds that are not proved; null if its session was not tested frame by frame."),
}
TOTALS = """count(*) as clips, count(distinct session_id) as sessions, count(distinct title) as titles,
    sum(duration_s::decimal(18, 6))::double / 3600 as hours,
    sum(duration_s::decimal(18, 6) - unproved_s::decimal(18, 6))::double / 3600 as proved_hours,
    sum(unproved_s::decimal(18, 6))::double / 3600 as unproved_hours,
    sum(duration_s::decimal(18, 6)) filter (unproved_s is null)::double / 3600 as untested_hours,
    avg(has_input::int) as input, avg(has_pose::int) as pose, avg(has_depth::int) as depth"""
# The clips of a session do not overlap, so a frame can lie only in the last one that began before it.
UNPROVED = """
    with lacking as (
        select shown_id as session_id, frame, duration_s, is_proved
        from frames join shown_ids using (session_id)
        where is_proved is not true and shown_id in (select session_id from published)
    )
    select
        key,
        if(bool_or(is_proved is null), null, round(sum(lacking.duration_s::decimal(18, 9)), 6)::double) as seconds
    from lacking asof join published on lacking.session_id = published.session_id and frame >= first_frame
    where frame < end_frame
    group by key"""


def write_card_of_clips(
    card: CardData,
    own: CardSettings,
    shards: Mapping[str, Shard],
    manifest: Manifest,
    hashes: dict[str, str],
    rule: str,
    chat: Sequence[TitleChat],
    out: Path,
) -> None:
    shape = pa.schema((name, kind) for name, (kind, _) in COLUMNS.items())
    clips = card.register("published", with_proof(card, pa.Table.from_pylist(list(_clips(shards)), shape)))
    tables = write_metadata(card, out / "metadata", pc.unique(clips["session_id"]))
    pq.write_table(clips, index := out / "metadata" / "clips.parquet", compression="zstd")
    words = {name: text for name, (_, text) in COLUMNS.items()}
    tables.insert(0, MetadataTable(index, shape, "One row per published clip.", words))

    def totals(by: str) -> list[dict[str, Any]]:
        return card.as_it_is(f"select {by}, {TOTALS} from published group by all order by hours desc, 1")

    (total,), names = totals("1"), {session.session_id for session in manifest.sessions}
    summary = f"{counted(total['clips'], 'clip')}: {proof_in_words(total)}."
    write_croissant(card, own, tables, out / "metadata" / "croissant.json", summary, hashes)
    stored = [clip for shard in shards.values() for clip in shard.clips]
    shown = np.unique(np.linspace(0, len(stored) - 1, MOST_TILES).astype(int))
    write_grid([_first_picture(stored[place]) for place in shown], out / "preview.jpg")
    write_licence(card, own, out)
    terms = card.rows(f"select session_id, supplier, licence, delete_by from sessions where session_id {IN_RELEASE}")
    card.register("terms", pa.Table.from_pylist([row for row in terms if row["session_id"] in names]))
    repairs = card.rows(f"select distinct session_id from repairs where session_id {IN_RELEASE}")
    splits = sorted(totals("split"), key=lambda row: SPLITS.index(row["split"]))
    text = load_template(None, card, "clips.md").render(
        front_matter=front_matter(card, own, len(clips), loading_fields(manifest.sessions, manifest.options)),
        card=own_words(card, own),
        release=card.release,
        is_anonymous=card.is_anonymous,
        manifest=manifest,
        rule=rule,
        chat=chat_in_words(chat, card.title),
        total=total,
        proof=proof_in_words(total),
        fields=export_fields(),
        controls=_controls(card, pq.read_table(out / "metadata" / "sessions.parquet")),
        splits=splits,
        titles=totals("title"),
        verdicts=totals("sync_status"),
        repaired=len(names.intersection(row["session_id"] for row in repairs)),
        terms=card.as_it_is(
            f"""select supplier, licence, delete_by, {TOTALS} from published join terms using (session_id)
                group by all order by all"""
        ),
    )
    (out / "README.md").write_bytes(text.encode())


def _clips(shards: Mapping[str, Shard]) -> Iterator[dict[str, Any]]:
    for name, shard in shards.items():
        for stored in shard.clips:
            clip = json.loads(stored.member("json"))
            duration_s = round(sum(clip.pop("rows")["duration_s"]), 6)
            yield clip | {"key": stored.key, "shard": name, "duration_s": duration_s, "has_depth": bool(clip["depth"])}


def with_proof(card: CardData, clips: pa.Table) -> pa.Table:
    """Return the clips with their `unproved_s`, which the catalog's frames tell."""
    card.register("published", clips)
    card.register_shown_ids()
    found = {row["key"]: row["seconds"] for row in card.as_it_is(UNPROVED)}
    seconds = pa.array([found.get(key, 0) for key in clips["key"].to_pylist()], REAL)
    return clips.set_column(clips.column_names.index("unproved_s"), "unproved_s", seconds)


def _controls(card: CardData, sessions: pa.Table) -> list[Row]:
    """Return the rows of `title_controls` for the published sessions alone, by that model's own SQL."""
    card.register("published_sessions", sessions.append_column("release", pa.repeat(card.release, len(sessions))))
    model = next(model for model in load_models() if model.name == "title_controls")
    query = model.sql(source=str, motion=MotionSettings(), ref=lambda _: "published_sessions")
    return card.as_it_is(f"from ({query}\n) order by title")


def _first_picture(clip: StoredClip) -> np.ndarray:
    with av.open(io.BytesIO(clip.member("mp4")), "r") as video:
        return next(video.decode(video=0)).to_ndarray(format="rgb24")
