"""The Parquet indexes that go beside the card, and their description in MLCommons' Croissant 1.0."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gamerec_platform.catalog.models import load_models
from gamerec_platform.model.settings import CardSettings
from gamerec_platform.model.wording import counted
from gamerec_platform.outputs.card.data import IN_RELEASE, CardData
from gamerec_platform.outputs.card.headline import proof_in_words
from gamerec_platform.store.location import sha256_of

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


def write_metadata(card: CardData, folder: Path, only: pa.Array | None = None) -> list[MetadataTable]:
    """`only` names the sessions of a publication, which holds none of their source files."""
    folder.mkdir()
    models = {model.name: model for model in load_models()}
    tables = {
        "sessions": (card.table(SESSIONS, by="session_id"), "One row per session of the release."),
        "files": (
            card.table(NUMBERED_FILES if card.is_anonymous else FILES, by="session_id path"),
            "One row per source file of the release, with its size and hash.",
        ),
    }
    if only is not None:
        sessions = tables["sessions"][0].filter(pc.field("session_id").isin(only))
        tables = {"sessions": (sessions, "One row per session that the clips are cut from.")}
    written = []
    for name, (table, description) in tables.items():
        path = folder / f"{name}.parquet"
        pq.write_table(table.combine_chunks(), path, compression="zstd")
        written.append(MetadataTable(path, table.schema, description, models[name].columns))
    return written


# Validators expect the standard's whole context, whichever terms a file uses.
_TERMS = """citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset
    jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source subField
    transform"""
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
DATA_TYPES = (
    (pa.types.is_boolean, "sc:Boolean"),
    (pa.types.is_integer, "sc:Integer"),
    (pa.types.is_floating, "sc:Float"),
    (pa.types.is_date, "sc:Date"),
    (pa.types.is_timestamp, "sc:DateTime"),
    (pa.types.is_string, "sc:Text"),
)


def write_croissant(
    card: CardData,
    own: CardSettings,
    tables: Sequence[MetadataTable],
    path: Path,
    summary: str = "",
    shards: Mapping[str, str] | None = None,
) -> None:
    """`path` lies beside the tables, which it names by relative address. `shards` has the hashes of those above."""
    stats = card.stats
    summary = summary or f"{counted(stats['sessions'], 'session')}: {proof_in_words(stats)}."
    numbers = re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", card.release)
    files = [_file_object(each.path.name, "x-parquet", sha256_of(each.path)) for each in tables]
    texts = {
        "name": own.name,
        "description": own.description or summary,
        "license": own.licence_id or own.licence or own.hub_licence,
        "citeAs": own.citation or ". ".join(filter(None, (own.creator, f"{own.name} ({card.release})"))),
        "url": own.url,
        "rai:dataCollection": own.collection,
        "rai:personalSensitiveInformation": own.consent,
        "rai:dataUseCases": own.intended_uses,
    }
    dataset = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        **{key: card.shown(text) for key, text in texts.items() if text},
        "alternateName": card.release,
        "version": ".".join(numbers.groups("0")) if numbers else "1.0.0",  # Croissant takes only this form
        **({"datePublished": own.published.isoformat()} if own.published else {}),
        "keywords": [card.shown(tag) for tag in own.tags],
        **({"creator": {"@type": "sc:Organization", "name": card.shown(own.creator)}} if own.creator else {}),
        "distribution": files + [_file_object(f"../{name}", "x-tar", each) for name, each in (shards or {}).items()],
        "recordSet": [_record_set(table) for table in tables],
    }
    path.write_bytes(f"{json.dumps(dataset, indent=2, ensure_ascii=False)}\n".encode())


def _file_object(address: str, kind: str, sha256: str) -> dict[str, str]:
    name = address.removeprefix("../")
    return {
        "@type": "cr:FileObject",
        "@id": name,
        "name": name,
        "contentUrl": address,
        "encodingFormat": f"application/{kind}",
        "sha256": sha256,
    }


def _record_set(table: MetadataTable) -> dict[str, Any]:
    name = table.path.stem
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{field.name}",
            "name": field.name,
            "description": table.columns[field.name],
            "dataType": next(data_type for fits, data_type in DATA_TYPES if fits(field.type)),
            "source": {"fileObject": {"@id": table.path.name}, "extract": {"column": field.name}},
        }
        for field in table.schema
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "description": table.description, "field": fields}
