"""The DuckDB catalog: its models are built in dependency order, checked, and swapped in."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.catalog.database import (
    attach,
    create_table,
    file_pattern,
    identifier,
    literal,
    replacing,
    write_comments,
)
from gamerec_platform.catalog.models import SqlModel, load_models, telemetry_model
from gamerec_platform.model import schemas
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import TELEMETRY, TELEMETRY_PREFIX
from gamerec_platform.model.settings import MotionSettings

Sources = Mapping[str, Sequence[Path] | pa.Table]

# Their files lack some columns where an earlier release wrote them.
GROWN = ("audits", "coverage_maps", "frames", "motion_windows")
SCHEMAS = {name.lower(): shape for name, shape in vars(schemas).items() if isinstance(shape, pa.Schema)}


def relation(
    db: duckdb.DuckDBPyConnection, sources: Sources, name: str, *, union_by_name: bool, shape: pa.Schema | None = None
) -> str:
    """SQL for one source. Unless the source is an Arrow table, it can be stored in a view."""
    given = sources.get(name, ())
    if len(given) == 0:
        return _empty(db, shape or (TELEMETRY if name.startswith(TELEMETRY_PREFIX) else SCHEMAS[name]))
    if isinstance(given, pa.Table):
        db.register(f"source_{name}", given)
        return identifier(f"source_{name}")
    if name in GROWN:
        by_columns = defaultdict(list)
        for path in sorted(given):
            by_columns[tuple(pq.read_schema(path).names)].append(path)
        if list(by_columns) != [tuple(SCHEMAS[name].names)]:
            parts = [_empty(db, SCHEMAS[name]), *(_parquet(paths, False) for paths in by_columns.values())]
            return f"({' union all by name '.join(parts)})"
    return _parquet(given, union_by_name)


def _parquet(given: Sequence[Path], union_by_name: bool) -> str:
    # DuckDB would read `key=value` folders as columns.
    paths = ", ".join(map(file_pattern, sorted(given)))
    return f"(from read_parquet([{paths}], hive_partitioning = false, union_by_name = {union_by_name}))"


def _empty(db: duckdb.DuckDBPyConnection, shape: pa.Schema) -> str:
    types = db.from_arrow(shape.empty_table()).types
    columns = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in zip(shape.names, types, strict=True))
    return f"(select {columns} where false)"


# What must hold before a new catalog replaces the old one.
IDS_SHOWN = 10


class CheckFailed(StepError):
    """The new catalog was discarded. `offenders` has the offending ids by check."""

    def __init__(self, offenders: dict[str, list[str]]) -> None:
        super().__init__(offenders)
        self.offenders = offenders

    def __str__(self) -> str:
        failures = (
            f"{check} ({', '.join(ids[:IDS_SHOWN])}{f' and {more} more' if (more := len(ids[IDS_SHOWN:])) else ''})"
            for check, ids in self.offenders.items()
        )
        return f"the catalog was not replaced, because these checks failed: {'; '.join(failures)}"


def check_queries(models: Sequence[SqlModel]) -> dict[str, tuple[SqlModel, str]]:
    """The models of checks/, and the grain of every model that declares one. Each selects the rows that offend."""
    queries = {model.name: (model, f"from {model.name}") for model in models if model.layer == "checks"}
    for model in models:
        if grain := ", ".join(map(identifier, model.grain)):
            query = f"select {grain} from {model.name} group by all having count(*) > 1"
            queries[f"{model.name}_are_unique"] = model, query
    return queries


def run_checks(db: duckdb.DuckDBPyConnection, models: Sequence[SqlModel]) -> None:
    offenders = {
        check: ["/".join(map(str, row)) for row in rows]
        for check, (_, query) in check_queries(models).items()
        if (rows := db.execute(f"from ({query}) order by all").fetchall())
    }
    if offenders:
        raise CheckFailed(offenders)


# Builds the models in dependency order, checks them, and swaps the result in.
SOURCE_FIELD = "A field of the source's own records; null for sessions that lack it."


class Part(NamedTuple):
    """Sessions whose rows are to be made again or dropped, and the sources without the other sessions' files."""

    session_ids: Collection[str]
    sources: Sources


def build_catalog(
    path: Path,
    sources: Sources,
    motion: MotionSettings,
    models: list[SqlModel] | None = None,
    changed: Collection[str] | None = None,
    frozen: Mapping[str, Path | None] | None = None,
    parts: Mapping[str | None, Part] | None = None,
) -> dict[str, int]:
    """Replaces the catalog at `path` and returns the row counts of the tables and views that it built.

    With `changed`, only the models that depend on those sources are built, and the others are kept as they are.
    Of a model whose `depends_on` is in `parts`, only that part is built.
    The rows of the `frozen` releases are taken from their own catalogs.
    After any error, `CheckFailed` among them, the last good catalog is still in place.
    """
    telemetry = [telemetry_model(name) for name in sorted(sources) if name.startswith(TELEMETRY_PREFIX)]
    models = (models or load_models()) + telemetry
    if unknown := set(sources).difference(*(model.sources for model in models)):
        raise ValueError(f"no model reads the sources {sorted(unknown)}")
    views = {model.name: model for model in models if (model.layer, model.materialized) == ("marts", "view")}
    models = models if changed is None else _affected(models, changed)
    with replacing(path, from_a_copy=changed is not None) as db:
        db.begin()  # a few commits, not one for each table and comment
        for model in models:
            try:
                if part := (parts or {}).get(model.depends_on):
                    _amend(db, model, part, motion, views)
                else:
                    _create(db, model, _query(db, model, sources, motion))
            except (duckdb.Error, OSError) as error:
                raise StepError(f"the catalog was not replaced, because {model.name} failed: {error}") from error
        run_checks(db, models)
        db.commit()
        for release, own in (frozen or {}).items():
            _take_rows(db, [model for model in models if _is_of_releases(model)], release, own)
        return {
            model.name: db.execute(f"select count(*) from {identifier(model.name)}").fetchall()[0][0]
            for model in models
            if model.layer == "marts"
        }


def _is_of_releases(model: SqlModel) -> bool:
    is_stored = (model.layer, model.materialized) == ("marts", "table")
    return is_stored and "release" in model.columns and model.name not in ("releases", "selections")


def _take_rows(db: duckdb.DuckDBPyConnection, models: list[SqlModel], release: str, catalog: Path | None) -> None:
    if catalog:
        attach(db, catalog, "frozen")
    for model in models:
        own = f"release = {literal(release)}" + " and against is null" * ("against" in model.columns)
        _replace_rows(db.begin(), model, own, f"from frozen.main.{identifier(model.name)}" if catalog else None)
        db.commit()
    db.execute("detach database if exists frozen")


def _affected(models: list[SqlModel], changed: Collection[str]) -> list[SqlModel]:
    """Those that depend on the changed sources, and the staging models that they read, which no catalog keeps."""
    names = set[str]()
    for model in models:
        if names.intersection(model.models) or any(source in changed for source in model.sources):
            names.add(model.name)
    staged = {model.name for model in models if model.layer == "staging"}
    for model in reversed(models):
        names |= staged.intersection(model.models if model.name in names else ())
    return [model for model in models if model.name in names]


def _query(
    db: duckdb.DuckDBPyConnection,
    model: SqlModel,
    sources: Sources,
    motion: MotionSettings,
    views: Mapping[str, SqlModel] | None = None,
) -> str:
    """The `views` are written out, so that they read these sources too."""

    def ref(name: str) -> str:
        return f"({_query(db, views[name], sources, motion, views)}\n)" if views and name in views else name

    return model.sql(partial(relation, db, sources, union_by_name=model.open_ended, shape=model.shape), motion, ref)


def _amend(
    db: duckdb.DuckDBPyConnection, model: SqlModel, part: Part, motion: MotionSettings, views: Mapping[str, SqlModel]
) -> None:
    query = _query(db, model, part.sources, motion, views)
    if model.layer == "marts":
        db.register("amended", pa.table({"session_id": pa.array(part.session_ids, pa.string())}))
        _replace_rows(db, model, "session_id in (from amended)", query)
    else:
        _create(db, model, query)


def _replace_rows(db: duckdb.DuckDBPyConnection, model: SqlModel, condition: str, query: str | None) -> None:
    name, new = identifier(model.name), f" union all by name from ({query}\n) where {condition}" * bool(query)
    db.execute(f"create or replace temporary table others as from {name} where ({condition}) is not true")
    _create(db, model, f"from (from others{new}){'' if model.grain else ' order by all'}")


def _create(db: duckdb.DuckDBPyConnection, model: SqlModel, query: str) -> None:
    name = identifier(model.name)
    if model.layer != "marts":
        db.execute(f"create temporary {model.materialized} {name} as {query}")
        return
    db.execute(f"drop {model.materialized} if exists {name}")
    if model.grain:
        query = f"from ({query}\n) order by {', '.join(map(identifier, model.grain))}"
    if model.materialized == "table":
        create_table(db, model.name, f"{query}\n")
    else:
        db.execute(f"create view {name} as {query}")
    columns = model.columns
    if model.open_ended:
        columns = dict.fromkeys(db.sql(f"from {name}").columns, SOURCE_FIELD) | columns
    write_comments(db, model.materialized, model.name, model.description, columns)
