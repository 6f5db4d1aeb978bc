"""The files that a mapping's `path` stands for, and the single values that it looks up in them."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.reading.arrays import text_document
from gamerec_platform.layouts.reading.fields import Field, Kind
from gamerec_platform.layouts.reading.manifests import MAX_DOCUMENT_BYTES, as_time, parse_json, pick
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import PLACEHOLDERS, ROW, Lookup, Reference
from gamerec_platform.store.source_reader import SourceReader

_HOLES = re.compile(f"({'|'.join(map(re.escape, PLACEHOLDERS))})")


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
    number = _seconds if "{date}" in pattern else float if "{time}" in pattern else int
    matches = (Match(number(parts.get("n", "0")), path, parts.get("name", "")) for path, parts in found)
    return sorted(match for match in matches if match.number >= 0)


def _seconds(date: str) -> float:
    """Return the Unix time of a date in UTC, or −1 if there is no such date."""
    digits = re.sub(r"\D", "", date)
    fraction = digits[14:] if date.endswith(f".{digits[14:]}") else digits[14:].zfill(3)  # `_7` is 7 ms
    try:
        return datetime.strptime(digits[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp() + float(f"0.{fraction}")
    except ValueError:
        return -1


def candidates(folder: Folder, pattern: str) -> Iterator[str]:
    """Only the folders that the pattern leads through are entered."""
    part, _, rest = pattern.partition("/")
    for name in filter(_expression(part).fullmatch, folder.folders if rest else folder.files):
        yield from (f"{name}/{path}" for path in candidates(folder.folders[name], rest)) if rest else (name,)


def is_timed(pattern: str) -> bool:
    return "{time}" in pattern or "{date}" in pattern


def is_numbered(pattern: str) -> bool:
    return "{n}" in pattern or is_timed(pattern)


def look_up(key: str, lookup: Lookup, reader: SourceReader, path: str, kind: Kind) -> Any:
    if reader.size > MAX_DOCUMENT_BYTES:
        raise ContentError(path, f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, which is the limit")
    data, wanted = reader.location.read_bytes(), Reference.of(lookup.field)
    if not path.lower().endswith(".json") and not data.lstrip(BOM_UTF8 + b" \t\r\n").startswith(b"{"):
        document: Any = text_document(data, path)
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
