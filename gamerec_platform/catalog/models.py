"""The models in dbt_like_sql/, each a Jinja template of one `select`, and their documentation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from itertools import groupby, pairwise, takewhile
from pathlib import Path
from typing import Any

import duckdb
import jinja2
import pyarrow as pa
import yaml

from gamerec_platform.model.columns import DEAD_ZONE
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.model.settings import MotionSettings

NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def opening_comment(sql: str) -> str:
    """The comment that opens the file."""
    return " ".join(line[2:].strip() for line in takewhile(lambda line: line.startswith("--"), sql.splitlines()))


def column_comments(sql: str) -> dict[str, str]:
    """The columns of the first `select` outside brackets, each with the comments above and beside it."""
    columns: list[tuple[list[str], list[str]]] = []
    depth, last, is_beside = 0, "", False
    for token, ends_line in _tokens(sql):
        if token.startswith("--"):
            if columns:
                columns[-2 if is_beside else -1][1].append(token[2:].strip())
        elif depth == 0 and token == "from" and columns and last != "distinct":
            break
        else:
            if depth == 0 and token == ("," if columns else "select"):
                columns.append(([], []))
            elif columns:
                columns[-1][0].append(token)
            depth, last = depth + NESTING.get(token, 0), token
        is_beside = depth == 0 and token == "," and not ends_line
    # `* exclude (...)` has no name, and nor has what follows a trailing comma.
    return {code[-1]: " ".join(comments) for code, comments in columns if code and code[-1].isidentifier()}


def columns_of(select_list: str) -> str:
    """A select list that passes on, by name and with their comments, the columns that another one computes."""
    return "\n".join(f"{name}, -- {comment}" for name, comment in column_comments(f"select {select_list}").items())


def _tokens(sql: str) -> Iterator[tuple[str, bool]]:
    """Each token, and whether it is the last of its line."""
    data = sql.encode()  # DuckDB counts bytes
    for start, end in pairwise([*(start for start, _ in duckdb.tokenize(sql)), len(data)]):
        text = data[start:end].decode()
        yield text.strip(), "\n" in text


# The models in dbt_like_sql/: Jinja templates of one `select` each, which name their inputs as in dbt.
MOTION_CLASSES = ("still", "pan", "turn", "forward", "backward", "lateral")
STREAMS = (*AUDITED_STREAMS, "audio", "normals", "events", "state")
LAYERS = ("staging", "marts", "checks")

_PACKAGED = Path(__file__).parents[1] / "dbt_like_sql"
SQL_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "dbt_like_sql"


@dataclass(frozen=True)
class SqlModel:
    """One SQL file. Only marts stay in the catalog; a check selects the ids that offend."""

    name: str
    layer: str
    description: str
    materialized: str
    """`table` or `view`."""
    models: tuple[str, ...]
    sources: tuple[str, ...]
    columns: dict[str, str]
    """Each column of a mart, with its documentation."""
    grain: tuple[str, ...]
    """The columns that identify a row. The build sorts by them and checks that they do."""
    open_ended: bool
    """Whether the source's own fields follow `columns`."""
    file: str
    shape: pa.Schema | None = None
    """Of its source, where that is a step's table with no SQL of its own."""
    depends_on: str | None = None
    """`session` if a session's rows depend on it alone, or `title` if on its title's sessions alone."""

    def sql(self, source: Callable[[str], str], motion: MotionSettings, ref: Callable[[str], str] = str) -> str:
        """The model's query, in which `source` and `ref` turn names into relations."""
        return _render(self.file, this=self.name, ref=ref, source=source, config=lambda **_: "", motion=motion)


def load_models() -> list[SqlModel]:
    """Every model, each after those that it reads."""
    files = [path for layer in LAYERS for path in sorted((SQL_FOLDER / layer).glob("*.sql"))]
    models = {path.stem: _load(path.stem, path.parent.name, f"{path.parent.name}/{path.name}") for path in files}
    order = TopologicalSorter({name: model.models for name, model in models.items()}).static_order()
    return [models[name] for name in order]


def telemetry_model(name: str) -> SqlModel:
    """The view for one optional telemetry file. Which of these exist depends on the recordings."""
    return _load(name, "marts", "telemetry.sql")


def table_model(name: str, description: str, shape: pa.Schema) -> SqlModel:
    """A view of a table as its step wrote it. A field's `comment` metadata documents the column."""
    notes = {field.name: (field.metadata or {}).get(b"comment", b"").decode() for field in shape}
    columns = {column: comment or _shared_columns().get(column, "") for column, comment in notes.items()}
    return SqlModel(name, "marts", description, "view", (), (name,), columns, (), False, "table.sql", shape)


def _load(name: str, layer: str, file: str) -> SqlModel:
    models: dict[str, str] = {}
    sources: dict[str, str] = {}
    config: dict[str, Any] = {}
    sql = _render(
        file,
        this=name,
        ref=lambda model: models.setdefault(model, model),
        source=lambda source: sources.setdefault(source, source),
        config=lambda **given: config.update(given) or "",
        motion=MotionSettings(),
    )
    columns = column_comments(sql) if layer == "marts" else {}
    return SqlModel(
        name=name,
        layer=layer,
        description=opening_comment(sql),
        materialized=config.get("materialized", "table" if layer == "marts" else "view"),
        models=tuple(models),
        sources=tuple(sources),
        columns={column: comment or _shared_columns()[column] for column, comment in columns.items()},
        grain=tuple(config.get("grain", ())),
        open_ended=config.get("open_ended", False),
        file=file,
        depends_on=config.get("depends_on"),
    )


def _render(file: str, **context: Any) -> str:
    return _templates().get_template(file).render(context)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(SQL_FOLDER), undefined=jinja2.StrictUndefined)
    templates.globals.update(
        motion_classes=MOTION_CLASSES,
        audited_streams=AUDITED_STREAMS,
        streams=STREAMS,
        columns_of=columns_of,
        dead_zone=DEAD_ZONE,
    )
    macros = vars(templates.get_template("macros.sql").module)
    templates.globals.update({name: macro for name, macro in macros.items() if not name.startswith("_")})
    return templates


@cache
def _shared_columns() -> dict[str, str]:
    return yaml.safe_load((SQL_FOLDER / "columns.yml").read_text("utf-8"))


# docs/catalog.md, generated from the comments in a catalog.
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
