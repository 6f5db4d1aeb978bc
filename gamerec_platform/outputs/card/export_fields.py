"""The fields of an export, for a card. They are read from the export's own code and the catalog's comments."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.catalog.models import load_models, table_model
from gamerec_platform.model.schemas import FRAMES, LOOK
from gamerec_platform.outputs.export.clips import STORED_AS
from gamerec_platform.outputs.export.cutting import merge_rows
from gamerec_platform.outputs.export.manifest import POLICY
from gamerec_platform.outputs.export.options import AUDIO, HEARD
from gamerec_platform.outputs.export.plan import Description

JSON_TYPES = (
    (pa.types.is_boolean, "true or false"),
    (pa.types.is_integer, "integer"),
    (pa.types.is_floating, "number"),
    (pa.types.is_list, "list of names"),
    (pa.types.is_string, "text"),
)


def export_fields(streams: Collection[str] = ()) -> dict[str, Any]:
    """Return what `fields.md` shows of an export with these `--streams`."""
    meanings = next(model for model in load_models() if model.name == "frames").columns
    meanings = meanings | table_model("look", "", LOOK).columns
    asked_for = {stored: name for name, stored in STORED_AS.items() if name in streams}
    frames = pa.unify_schemas([FRAMES, LOOK]).empty_table().drop_columns({*STORED_AS.values()} - {*asked_for})
    if AUDIO in streams:
        frames = frames.append_column(HEARD, pa.array([], pa.bool_()))
        meanings[HEARD] = "False where the sound has a gap."
    no_rows = np.zeros(0, int)
    exported = merge_rows(frames.rename_columns(asked_for), no_rows, no_rows).schema
    types = {field.name: next(word for fits, word in JSON_TYPES if fits(field.type)) for field in exported}
    named = {asked_for.get(column, column): meaning for column, meaning in meanings.items()}
    return {
        "interval": POLICY["interval"],
        "rows": [{"name": name, "type": types[name], "meaning": named[name]} for name in named if name in types],
        "of_session": list(Description.model_fields),
    }
