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

from gamerec_platform.model.schemas import FLAG, INT, REAL, TEXT
from gamerec_platform.model.settings import CardSettings
from gamerec_platform.model.wording import counted, duration
from gamerec_platform.outputs.card.data import IN_RELEASE, CardData
from gamerec_platform.outputs.card.licence import write_licence
from gamerec_platform.outputs.card.metadata import MetadataTable, write_croissant, write_metadata
from gamerec_platform.outputs.card.mosaic import MOST_TILES, write_grid
from gamerec_platform.outputs.card.readme import front_matter, load_template, own_words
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
}
TOTALS = """count(*) as clips, count(distinct session_id) as sessions, count(distinct title) as titles,
    sum(duration_s::decimal(18, 6))::double / 3600 as hours,
    avg(has_input::int) as input, avg(has_pose::int) as pose, avg(has_depth::int) as depth"""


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
    clips = card.register("published", pa.Table.from_pylist(list(_clips(shards)), shape))
    tables = write_metadata(card, out / "metadata", pc.unique(clips["session_id"]))
    pq.write_table(clips, index := out / "metadata" / "clips.parquet", compression="zstd")
    words = {name: text for name, (_, text) in COLUMNS.items()}
    tables.insert(0, MetadataTable(index, shape, "One row per published clip.", words))

    def totals(by: str) -> list[dict[str, Any]]:
        return card.as_it_is(f"select {by}, {TOTALS} from published group by all order by hours desc, 1")

    (total,), names = totals("1"), {session.session_id for session in manifest.sessions}
    summary = f"{counted(total['clips'], 'clip')} of gameplay, {duration(total['hours'])} in all."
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


def _first_picture(clip: StoredClip) -> np.ndarray:
    with av.open(io.BytesIO(clip.member("mp4")), "r") as video:
        return next(video.decode(video=0)).to_ndarray(format="rgb24")
