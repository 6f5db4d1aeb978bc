"""docs/catalog.md, generated from the comments in a catalog."""

from itertools import groupby

import duckdb

INTRODUCTION = """\
# Catalog reference

`HOME/catalog.duckdb` opens in any DuckDB client from version 1.1, or through `gamerec sql`.
[Questions for the catalog](analyst.md) has worked examples.

Views read the Parquet files in the home. Tables are stored in the file, so a copy of it answers alone.
Withheld and unreadable sessions appear only in `sessions`, `findings`, `sync_windows` and the `release_` tables that
account for exclusions. Each optional telemetry file adds a view `telemetry_<name>`, with `session_id`, `frame` and
the source's own fields.

This page is generated from the comments in `dbt_like_sql/`, whose [README](../dbt_like_sql/README.md) says how to
add a model.
"""


def write_reference(db: duckdb.DuckDBPyConnection) -> str:
    """The reference page, in Markdown."""
    rows = db.execute(
        """with relations as (
               select database_name, table_name, 'table' as kind, comment from duckdb_tables()
               union all
               select database_name, view_name, 'view', comment from duckdb_views()
           )
           select table_name, kind, relations.comment, column_name, data_type, columns.comment
           from relations join duckdb_columns() as columns using (database_name, table_name)
           where database_name = current_database()
           order by table_name, column_index"""
    ).fetchall()
    index, sections = ["| Name | Kind | Holds |", "|---|---|---|"], []
    for (name, kind, description), columns in groupby(rows, key=lambda row: row[:3]):
        index.append(f"| [`{name}`](#{name}) | {kind} | {description.split('. ')[0].rstrip('.')} |")
        sections += ["", f"## {name}", "", description, "", "| Column | Type | Meaning |", "|---|---|---|"]
        sections += [f"| `{column}` | `{data_type}` | {comment} |" for *_, column, data_type, comment in columns]
    return "\n".join([INTRODUCTION, *index, *sections, ""])
