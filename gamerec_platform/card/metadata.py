"""The Parquet indexes that go beside the card."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.card.data import IN_RELEASE, CardData
from gamerec_platform.catalog import load_models

TABLES = ("sessions", "files")
# Paths on our machine and the supplier's unvetted metadata are not for publishing.
SESSIONS = f"select * exclude (source, metadata, declared_title, is_kept) from sessions where session_id {IN_RELEASE}"
FILES = f"from files where session_id {IN_RELEASE}"
NUMBERED_FILES = f"""
    select * replace (
        stream || '-' || lpad((row_number() over (partition by session_id, stream order by path))::text, 5, '0')
        || regexp_extract(path, '[.][A-Za-z0-9]{{1,7}}$') as path
    )
    from files where session_id {IN_RELEASE}"""


@dataclass(frozen=True)
class MetadataTable:
    path: Path
    schema: pa.Schema
    description: str
    columns: dict[str, str]


def write_metadata(card: CardData, folder: Path) -> list[MetadataTable]:
    folder.mkdir()
    models = {model.name: model for model in load_models()}
    tables = {
        "sessions": (card.table(SESSIONS, by="session_id"), "One row per session of the release."),
        "files": (
            card.table(NUMBERED_FILES if card.is_anonymous else FILES, by="session_id path"),
            "One row per source file of the release, with its size and hash.",
        ),
    }
    written = []
    for name, (table, description) in tables.items():
        path = folder / f"{name}.parquet"
        pq.write_table(table.combine_chunks(), path, compression="zstd")
        written.append(MetadataTable(path, table.schema, description, models[name].columns))
    return written
