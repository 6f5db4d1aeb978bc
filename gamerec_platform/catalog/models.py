"""The models in dbt_like_sql/: Jinja templates of one `select` each, which name their inputs as in dbt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
import yaml

from gamerec_platform.catalog.comments import column_comments, columns_of, opening_comment
from gamerec_platform.model.columns import DEAD_ZONE
from gamerec_platform.model.schemas import AUDITED_STREAMS, TRACE_RATE, TRACE_UNIT
from gamerec_platform.model.settings import MotionSettings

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
    counted_in: str | None = None
    """A table with as many rows as this view, which spares a build the opening of its files."""

    @property
    def is_lasting_view(self) -> bool:
        """Whether it stays in the catalog, and reads its sources' files at each query."""
        return (self.layer, self.materialized) == ("marts", "view")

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
        counted_in=config.get("counted_in"),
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
        trace_rate=TRACE_RATE,
        trace_unit=TRACE_UNIT,
    )
    macros = vars(templates.get_template("macros.sql").module)
    templates.globals.update({name: macro for name, macro in macros.items() if not name.startswith("_")})
    return templates


@cache
def _shared_columns() -> dict[str, str]:
    return yaml.safe_load((SQL_FOLDER / "columns.yml").read_text("utf-8"))
