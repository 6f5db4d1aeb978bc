"""Read an `engine` session's optional telemetry, keeping whatever fields it has."""

from pathlib import PurePosixPath

import pyarrow as pa

from gamerec_platform.errors import ContentError
from gamerec_platform.findings import Code
from gamerec_platform.layouts.engine import fields
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.casting import connect
from gamerec_platform.layouts.reading.fields import Field, missing
from gamerec_platform.layouts.reading.free_form import column_name
from gamerec_platform.layouts.repeated_rows import without_copies
from gamerec_platform.schemas.session_tables import TELEMETRY_PREFIX
from gamerec_platform.session import SourceFile

NEEDED = {"events": (fields.FRAME, fields.KIND), "state": (fields.FRAME, fields.FIELD, fields.VALUE)}
_NAME = "nullif(nfc_normalize(trim({0}::varchar)), '') as {0}"


def read_telemetry(files: LogFiles) -> dict[str, pa.Table]:
    tables: dict[str, pa.Table] = {}
    for file in files.recording.present("events", "state", "telemetry"):
        try:
            if len(rows := files.any_jsonl(file)):
                rows = _with_our_names(files, file, rows)
                frames = rows["frame"].cast(pa.float64()).to_numpy()
                tables[_table_name(file, tables)] = without_copies(files, file.path, rows, frames, alike="often")
        except ContentError as error:
            files.refuse(file.path)
            files.warn(Code.TELEMETRY_UNREADABLE, f"{error}. The session is kept without this file.")
    return tables


def _table_name(file: SourceFile, taken: dict[str, pa.Table]) -> str:
    if file.stream != "telemetry":
        return f"game_{file.stream}"
    stem = column_name(str(PurePosixPath(file.path.partition("/")[2]).with_suffix("")))
    name = TELEMETRY_PREFIX + stem.encode("ascii", "backslashreplace").decode().replace("\\", "")[:80]
    if name in taken:
        raise ContentError(file.path, f"would be a second table named {name}")
    return name


def _with_our_names(files: LogFiles, file: SourceFile, rows: pa.Table) -> pa.Table:
    def source(field: Field) -> str:
        return column_name(field.spelled(files.renames))

    for field in NEEDED.get(file.stream, ()):
        if source(field) not in rows.column_names:
            raise ContentError(file.path, missing(field, files.renames, rows.column_names))
    names = {source(field): field.name for field in (fields.FRAME, *NEEDED.get(file.stream, ()))}
    others = (name for name in rows.column_names if name not in names)
    names |= {name: f"source_{name}" for name in others if name in ("session_id", "value_text", *names.values())}
    rows = rows.rename_columns([names.get(name, name) for name in rows.column_names])
    if "frame" not in rows.column_names:  # annotations span frames
        start = source(fields.START_FRAME)
        rows = rows.add_column(
            0, "frame", rows[start] if start in rows.column_names else pa.nulls(len(rows), pa.int64())
        )
    replaced = ["case when try_cast(frame as double) % 1 = 0 then try_cast(frame as integer) end as frame"]
    added = ""
    if file.stream == "events":
        replaced.append(_NAME.format("kind"))
    if file.stream == "state":
        number = "coalesce(try_cast(value as double), case value::varchar when 'true' then 1 when 'false' then 0 end)"
        replaced += [_NAME.format("field"), f"{number} as value"]
        added = f", case when {number} is null then value::varchar end as value_text"
    with connect() as db:
        table = db.from_arrow(rows).project(f"* replace ({', '.join(replaced)}){added}").to_arrow_table()
    if table["frame"].null_count > rows["frame"].null_count:
        raise ContentError(file.path, "has a 'frame' that is not a whole number within the limit")
    return table
