"""Build the catalog's models in dependency order, check them, and swap the result in."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from gamerec_platform.catalog.checks import run_checks
from gamerec_platform.catalog.database import attach, identifier, literal, replacing, write_comments
from gamerec_platform.catalog.models import SqlModel, load_models, telemetry_model
from gamerec_platform.catalog.sources import KnownFiles, Sources, relation
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import TELEMETRY_PREFIX
from gamerec_platform.model.settings import MotionSettings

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
    models = models or load_models()
    unmodelled = sorted(set(sources).difference(model.name for model in models))
    models = models + [telemetry_model(name) for name in unmodelled if name.startswith(TELEMETRY_PREFIX)]
    if unknown := set(sources).difference(*(model.sources for model in models)):
        raise ValueError(f"no model reads the sources {sorted(unknown)}")
    views = {model.name: model for model in models if model.is_lasting_view}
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
        return {model.name: _count(db, model, sources) for model in models if model.layer == "marts"}


def _count(db: duckdb.DuckDBPyConnection, model: SqlModel, sources: Sources) -> int:
    """A view of the source of its own name has that source's rows."""
    if model.is_lasting_view and not model.models and isinstance(files := sources.get(model.name), KnownFiles):
        return files.rows
    return db.execute(f"select count(*) from {identifier(model.counted_in or model.name)}").fetchall()[0][0]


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
    db.execute(f"create {model.materialized} {name} as {query}")
    columns = model.columns
    if model.open_ended:
        columns = dict.fromkeys(db.sql(f"from {name}").columns, SOURCE_FIELD) | columns
    write_comments(db, model.materialized, model.name, model.description, columns)
