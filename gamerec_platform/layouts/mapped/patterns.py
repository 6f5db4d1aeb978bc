"""The files that a mapping's `path` stands for, and the single values that it looks up in them."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.reading.arrays import numbers_in_file
from gamerec_platform.layouts.reading.fields import Field, Kind
from gamerec_platform.layouts.reading.manifests import MAX_DOCUMENT_BYTES, as_time, parse_json, pick
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import PLACEHOLDERS, ROW, Lookup, Reference
from gamerec_platform.store.source_reader import SourceReader

_HOLES = re.compile(f"({'|'.join(map(re.escape, PLACEHOLDERS))})")
_LAST_NUMBER = re.compile(r"\d+(?:\.\d+)?(?=[^\d/]*\.\w+$)")


class Match(NamedTuple):
    number: float  # 0 where the pattern has none
    path: str
    name: str  # empty where the pattern has none


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    text = "".join(PLACEHOLDERS.get(piece) or re.escape(piece) for piece in _HOLES.split(pattern))
    before, first, after = text.partition(PLACEHOLDERS["{name}"])
    return re.compile(before + first + after.replace(PLACEHOLDERS["{name}"], "(?P=name)"), re.IGNORECASE)


def matching(pattern: str, paths: Iterable[str]) -> list[Match]:
    """In the order of their numbers."""
    found = ((path, each.groupdict()) for path in paths if (each := _expression(pattern).fullmatch(path)))
    number = float if "{time}" in pattern else int
    return sorted(Match(number(parts.get("n", 0)), path, parts.get("name", "")) for path, parts in found)


def candidates(folder: Folder, pattern: str) -> Iterator[str]:
    """Only the folders that the pattern leads through are entered."""
    part, _, rest = pattern.partition("/")
    for name in filter(_expression(part).fullmatch, folder.folders if rest else folder.files):
        yield from (f"{name}/{path}" for path in candidates(folder.folders[name], rest)) if rest else (name,)


def is_numbered(pattern: str) -> bool:
    return "{n}" in pattern or "{time}" in pattern


def shape_of(path: str) -> str:
    """The pattern of a numbered file."""
    return _LAST_NUMBER.sub(lambda number: "{time}" if "." in number[0] else "{n}", path, count=1)


def summary(paths: Iterable[str]) -> list[str]:
    """A run of numbered files is one entry."""
    shapes = {path: shape_of(path) for path in paths}
    counts = Counter(shapes.values())
    return sorted({f"{shape} ({counts[shape]} files)" if counts[shape] > 1 else path for path, shape in shapes.items()})


def look_up(key: str, lookup: Lookup, reader: SourceReader, path: str, kind: Kind) -> Any:
    if reader.size > MAX_DOCUMENT_BYTES:
        raise ContentError(path, f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, which is the limit")
    data, wanted = reader.location.read_bytes(), Reference.of(lookup.field)
    if wanted.name == ROW and not path.lower().endswith(".json"):
        document: Any = {ROW: numbers_in_file(io.BytesIO(data), path).tolist()}
    elif not isinstance(document := parse_json(data, path), dict):
        document = {ROW: document}
    value = pick(document, [Field(wanted.name, "any", "always", key=key)], path, {})[wanted.name]
    if wanted.items:
        value = next(iter(np.array(value, object).ravel()[wanted.items]), None)
    if kind == "time" and isinstance(value, str) and not re.fullmatch(r"[\d.]+", value) and (time := as_time(value)):
        value = np.datetime64(time, "us").astype(int) / 1e6
    field = Field("value", "number" if kind == "time" else kind, "always", key=key)
    value = pick({lookup.field.replace(".", "/"): value}, [field], path, {"value": lookup.field.replace(".", "/")})[
        "value"
    ]
    return -value if wanted.sign < 0 and kind in ("number", "time") else value
