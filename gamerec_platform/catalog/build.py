"""Builds the models in dependency order, checks them, and swaps the result in."""

from functools import partial
from pathlib import Path

import duckdb

from gamerec_platform.catalog.checks import run_checks
from gamerec_platform.catalog.database import create_table, replacing, write_comments
from gamerec_platform.catalog.models import Model, load_models, telemetry_model
from gamerec_platform.catalog.quoting import identifier
from gamerec_platform.catalog.sources import Sources, relation
from gamerec_platform.errors import StepError
from gamerec_platform.schemas.session_tables import TELEMETRY_PREFIX
from gamerec_platform.settings.analysis import MotionSettings

SOURCE_FIELD = "A field of the source's own records; null for sessions that lack it."


def build_catalog(
    path: Path, sources: Sources, motion: MotionSettings, models: list[Model] | None = None
) -> dict[str, int]:
    """Replaces the catalog at `path` and returns the row counts of its tables and of the views over Parquet.

    After any error, `CheckFailed` among them, the last good catalog is still in place.
    """
    telemetry = [telemetry_model(name) for name in sorted(sources) if name.startswith(TELEMETRY_PREFIX)]
    models = (models or load_models()) + telemetry
    if unknown := set(sources).difference(*(model.sources for model in models)):
        raise ValueError(f"no model reads the sources {sorted(unknown)}")
    with replacing(path) as db:
        db.begin()  # a few commits, not one for each table and comment
        for model in models:
            try:
                _create(db, model, sources, motion)
            except duckdb.Error as error:
                raise StepError(f"the catalog was not replaced, because {model.name} failed: {error}") from error
        run_checks(db, models)
        db.commit()
        return {
            model.name: db.execute(f"select count(*) from {identifier(model.name)}").fetchall()[0][0]
            for model in models
            if model.layer == "marts"
        }


def _create(db: duckdb.DuckDBPyConnection, model: Model, sources: Sources, motion: MotionSettings) -> None:
    query = model.sql(partial(relation, db, sources, union_by_name=model.open_ended, shape=model.shape), motion)
    name = identifier(model.name)
    if model.layer != "marts":
        db.execute(f"create temporary {model.materialized} {name} as {query}")
        return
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
