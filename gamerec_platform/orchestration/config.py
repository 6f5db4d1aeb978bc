"""A command's options as an asset's config, so that each is declared once for both."""

from dataclasses import is_dataclass
from typing import Any, TypeVar

import dagster as dg
from pydantic import TypeAdapter, ValidationError

from gamerec_platform.model.errors import UsageError

Options = TypeVar("Options")
CONFIG_NAMES = {"including": "with"}  # Python keeps that word for itself.
KINDS = {"string": str, "integer": int, "number": float, "boolean": bool}


def config_schema(shape: type) -> dict[str, dg.Field]:
    """Return the schema of a dataclass or a pydantic model. It has no defaults, so a config holds what was given."""

    def kind(described: dict[str, Any]) -> Any:
        described = described.get("anyOf", [described])[0]
        return [kind(described["items"])] if described["type"] == "array" else KINDS[described["type"]]

    # pydantic reads only a dataclass's own docstrings, so its bases are asked for theirs.
    shapes = [shape, *filter(is_dataclass, shape.__mro__[1:])]
    fields = {name: own for each in shapes for name, own in TypeAdapter(each).json_schema()["properties"].items()}
    return {
        CONFIG_NAMES.get(name, name): dg.Field(
            dg.Noneable(kind(own)), is_required=False, description=own["description"]
        )
        for name, own in fields.items()
    }


def as_config(options: object) -> dict[str, Any]:
    given = TypeAdapter(type(options)).dump_python(options, mode="json", exclude_unset=True, exclude_none=True)
    return {CONFIG_NAMES.get(name, name): value for name, value in given.items()}


def options_of(context: dg.AssetExecutionContext, shape: type[Options]) -> Options:
    config, adapter = context.op_execution_context.op_config, TypeAdapter(shape)
    given = {name: config.get(CONFIG_NAMES.get(name, name)) for name in adapter.json_schema()["properties"]}
    try:
        return adapter.validate_python({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise UsageError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from error
