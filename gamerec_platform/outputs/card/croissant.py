"""Describes the metadata tables in MLCommons' Croissant 1.0."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from gamerec_platform.model.settings import CardSettings
from gamerec_platform.outputs.card import MetadataTable
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.wording import counted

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


def write_croissant(card: CardData, own: CardSettings, tables: Sequence[MetadataTable], path: Path) -> None:
    """`path` lies beside the tables, which it names by relative address."""
    stats = card.stats
    summary = f"{card.duration(stats['hours'])} of gameplay in {counted(stats['sessions'], 'session')}."
    texts = {
        "name": own.name,
        "description": own.description or summary,
        "license": own.licence_id or own.licence,
        "citeAs": own.citation,
        "url": own.url,
    }
    dataset = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        **{key: card.shown(text) for key, text in texts.items() if text},
        "version": card.release,
        "keywords": [card.shown(tag) for tag in own.tags],
        **({"creator": {"@type": "sc:Organization", "name": card.shown(own.creator)}} if own.creator else {}),
        "distribution": [_file_object(table.path) for table in tables],
        "recordSet": [_record_set(table) for table in tables],
    }
    path.write_bytes(f"{json.dumps(dataset, indent=2, ensure_ascii=False)}\n".encode())


def _file_object(path: Path) -> dict[str, str]:
    return {
        "@type": "cr:FileObject",
        "@id": path.name,
        "name": path.name,
        "contentUrl": path.name,
        "encodingFormat": "application/x-parquet",
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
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
