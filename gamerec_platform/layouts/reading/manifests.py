"""Manifests and other small JSON files."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from gamerec_platform.layouts.reading.fields import Field, Renames, missing, wrong
from gamerec_platform.layouts.reading.lines import NOT_UTF8, check_nesting
from gamerec_platform.model.errors import ContentError

MAX_DOCUMENT_BYTES = 32 << 20
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "number": TypeAdapter(FiniteFloat),
    "index": TypeAdapter(int),
    "text": TypeAdapter(str, config={"coerce_numbers_to_str": True, "str_strip_whitespace": True}),
    "flag": TypeAdapter(bool),
}
_TIME = TypeAdapter(datetime)
LATEST_MS = 1e14


def parse_document(data: bytes, path: str) -> dict[str, Any]:
    if not isinstance(document := parse_json(data, path), dict):
        raise ContentError(path, "is not a JSON object")
    return document


def parse_json(data: bytes, path: str) -> Any:
    try:
        text = data.decode("utf-8-sig")
        check_nesting(data, path)
        # NaN is no JSON, and a lone surrogate no text: neither could be stored.
        document = json.loads(text, parse_constant=lambda _: None)
        json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeError as error:
        raise ContentError(path, NOT_UTF8) from error
    except json.JSONDecodeError as error:
        raise ContentError(
            path, f"is not valid JSON: {error.msg}" if text.strip() else "is empty", error.lineno
        ) from error
    except ValueError as error:
        raise ContentError(path, "holds a number that is too large") from error
    return document


def pick(document: Any, fields: Sequence[Field], path: str, renames: Renames) -> dict[str, Any]:
    """The typed value of each field, or None."""
    values: dict[str, Any] = {}
    holder: dict[str, Any]
    for field in fields:
        value, holder = document, {}
        for name in field.spelled(renames).split("."):
            holder = {key.strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else holder
            value = holder.get(name) if isinstance(value, dict) else None
        if value is None or (isinstance(value, str) and not value.strip()):
            if field.need != "optional":
                raise ContentError(path, missing(field, renames, holder))
            values[field.name] = None
            continue
        if field.is_numeric and isinstance(value, bool):
            raise ContentError(path, wrong(field, renames, json.dumps(value)))
        try:
            values[field.name] = value if field.kind == "any" else _ADAPTERS[field.kind].validate_python(value)
        except ValidationError as error:
            raise ContentError(path, wrong(field, renames, value)) from error
    return values


def as_time(value: Any) -> datetime | None:
    """In UTC, from ISO 8601 or a Unix time. Any other form stays in the metadata, which is kept whole."""
    while isinstance(value, int | float) and LATEST_MS < value < LATEST_MS * 1e6:  # microseconds or nanoseconds
        value /= 1000
    try:
        time = _TIME.validate_python(value)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValidationError, OverflowError):
        return None
