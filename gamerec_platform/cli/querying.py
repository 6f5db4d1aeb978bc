"""`gamerec sql`."""

import csv
import re
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import duckdb
from cyclopts import Parameter

from gamerec_platform.catalog.confinement import open_confined, with_readable_files
from gamerec_platform.cli.flags import USUAL_HOME, HomeFlags
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.spreadsheet import safe_cell
from gamerec_platform.store.home import Home

MAX_TABLE_ROWS = 1000
BATCH_ROWS = 10_000
NO_FILES = "`gamerec sql` only reads. Redirect --format csv to save an answer."
LOST_FILES = "If the home has moved or has lost an output, `gamerec run` mends it; add --no-embed if you use that."


def sql_command(
    query: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    release: Annotated[str | None, Parameter(help="Query a frozen release's own catalog.")] = None,
    format: Literal["table", "csv", "json"] = "table",
    place: HomeFlags = USUAL_HOME,
) -> int:
    with open_confined(_catalog(place.open(), release)) as db:
        try:
            statements = db.extract_statements(query)
            if len(statements) != 1:
                raise UsageError("give one query that only reads, such as a SELECT, DESCRIBE or SHOW TABLES")
            show = {"table": _table, "csv": _csv, "json": _json}[format]
            show(db, with_readable_files(db, statements[0].query))
        except duckdb.PermissionException as error:
            raise UsageError(f"{error}\n{NO_FILES}") from error
        except duckdb.IOException as error:
            raise UsageError(f"{error}\n{LOST_FILES}") from error
        except duckdb.Error as error:
            # DuckDB puts the Python traceback before an error of the read-only file system.
            raise UsageError(re.sub(r"(?s)^Traceback.*\n\w+Error: ", "", str(error))) from error
    return 0


def _catalog(home: Home, release: str | None) -> Path:
    if release is None:
        return home.catalog
    if not home.release(release).pins:
        raise UsageError(f"{release!r} is not frozen, so it is as the home's own catalog has it; leave --release out")
    from gamerec_platform.build.catalog import CatalogStep  # it loads every step
    from gamerec_platform.build.snapshot import Snapshot

    return CatalogStep(Snapshot.of(home, release)).required()


def _table(db: duckdb.DuckDBPyConnection, query: str) -> None:
    columns = _begin(db, query)
    rows = db.fetchmany(MAX_TABLE_ROWS + 1)
    print_table(rows[:MAX_TABLE_ROWS], columns)
    if len(rows) > MAX_TABLE_ROWS:
        warn(f"Only the first {MAX_TABLE_ROWS} rows are shown; --format csv or json prints them all.")


def _csv(db: duckdb.DuckDBPyConnection, query: str) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    header: list[tuple[Any, ...]] = [tuple(_begin(db, query))]
    for rows in chain([header], iter(lambda: db.fetchmany(BATCH_ROWS), [])):
        writer.writerows(map(safe_cell, row) for row in rows)


def _json(db: duckdb.DuckDBPyConnection, query: str) -> None:
    """One object a line."""
    db.execute("select to_json(answer_row)::varchar from query(?) as answer_row", [query])
    for rows in iter(lambda: db.fetchmany(BATCH_ROWS), []):
        print(*(text for (text,) in rows), sep="\n")


def _begin(db: duckdb.DuckDBPyConnection, query: str) -> list[str]:
    return [name for name, *_ in db.execute(query).description]
