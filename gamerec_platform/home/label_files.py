"""Read statements from a table in CSV, JSONL or Parquet."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BeforeValidator, ConfigDict, FiniteFloat, ValidationError

from gamerec_platform.home.labels import finished_session, frames_between
from gamerec_platform.layouts.reading.delimited import find_header, parse_delimited
from gamerec_platform.layouts.reading.fields import Field
from gamerec_platform.layouts.reading.jsonl import column_name, parse_any_objects
from gamerec_platform.layouts.reading.lines import read_lines
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.labels import Kind, Statement
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader

MAX_BYTES = 64 << 20
NEEDED = ("session_id", "kind")
TIMES = ("start_s", "end_s")
IGNORED = {"label_id", "title", "created_at", "is_stale"}  # With these, the catalog's own table can be read back.


class _Row(Statement):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Annotated[Kind, BeforeValidator(lambda text: str(text).strip().lower())]
    start_s: FiniteFloat | None = None
    end_s: FiniteFloat | None = None


def read_statements(home: Home, path: Path) -> list[Statement]:
    """A frame's number counts before a time."""
    table = _table(path)
    # A span under a name that is not understood would otherwise be read as the whole session.
    if unknown := set(table.column_names) - IGNORED - _Row.model_fields.keys():
        raise UsageError(f"{path} has a column {min(unknown)!r}; those of labels are {', '.join(_Row.model_fields)}")
    clock_of, statements = cache(lambda name: finished_session(home, name).clock), []
    for number, cells in enumerate(table.drop_columns([*IGNORED & {*table.column_names}]).to_pylist(), start=1):
        try:
            row = _Row.model_validate({name: cell for name, cell in cells.items() if cell is not None})
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{path}, row {number}: {first['loc'][0]}: {first['msg']}") from error
        span: dict[str, Any] = {}
        if row.model_fields_set.intersection(TIMES):
            span["start_frame"], span["end_frame"] = frames_between(clock_of(row.session_id), row.start_s, row.end_s)
        statements.append(Statement(**span | row.model_dump(exclude=set(TIMES), exclude_unset=True)))
    return statements


def _table(path: Path) -> pa.Table:
    if not path.is_file() or (size := path.stat().st_size) > MAX_BYTES:
        raise UsageError(f"--import takes a file of up to {MAX_BYTES >> 20} MiB, and {path} is none")
    name, suffix = str(path), path.suffix.lower()

    def refuse_cut(line: int) -> None:
        raise ContentError(name, "is cut short", line)

    try:
        if suffix == ".parquet":
            table = pq.ParquetFile(path).read()
            return table.rename_columns([column_name(each) for each in table.column_names])
        if not (chunks := list(read_lines(SourceReader(LocalLocation(path), size), name))):
            raise ContentError(name, "is empty")
        if suffix in (".jsonl", ".ndjson"):
            return parse_any_objects(chunks, name, refuse_cut)
        header = find_header(chunks[0].table, [Field(each, "text", "somewhere") for each in NEEDED], name, {})
        fields = [Field(each, "number" if each in TIMES else "text") for each in header.names if each]
        return parse_delimited(chunks, fields, name, {}, refuse_cut).select([field.name for field in fields]).unpacked()
    except ContentError as error:
        raise UsageError(str(error)) from error
    except pa.ArrowException as error:
        raise UsageError(f"{path} is not a readable table ({error})") from error
