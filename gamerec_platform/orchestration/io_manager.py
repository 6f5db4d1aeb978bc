"""The IO manager that stores outputs in the home, and describes them for Dagster's UI."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg
import numpy as np
import pyarrow as pa

from gamerec_platform.media.images import decode_image, encode_image
from gamerec_platform.steps.declaration import Previews
from gamerec_platform.store.outputs import Output

PREVIEW_ROWS, PREVIEW_IMAGES, PREVIEW_HEIGHT = 12, 4, 72


@dataclass(frozen=True)
class Pending:
    """What an asset returns. `store` writes its outputs, the asset's own first, unless they were there already."""

    outputs: Mapping[str, Output]
    store: Callable[[], None]
    is_reused: bool
    previews: Callable[[Output], Previews]


class StoreIOManager(dg.IOManager):
    """An asset that takes one of gamerec's as an input gets its Arrow tables by name."""

    def __init__(self, locate: Callable[[str, str | None], Output]) -> None:
        self._locate = locate

    def handle_output(self, context: dg.OutputContext, pending: Pending) -> None:
        pending.store()
        context.add_output_metadata(described(pending))

    def load_input(self, context: dg.InputContext) -> dict[str, pa.Table]:
        keys = context.asset_partition_keys if context.has_asset_partitions else [None]
        parts = [self._locate(context.asset_key.path[-1], key).read().tables for key in keys]
        names = dict.fromkeys(name for part in parts for name in part)
        return {
            name: pa.concat_tables([part[name] for part in parts if name in part], promote_options="permissive")
            for name in names
        }


def described(pending: Pending) -> dict[str, Any]:
    (_, output), *sides = pending.outputs.items()
    metadata: dict[str, Any] = {"path": dg.MetadataValue.path(output.folder.uri), "reused": pending.is_reused}
    metadata |= {f"path/{name}": dg.MetadataValue.path(side.folder.uri) for name, side in sides}
    metadata |= {f"rows/{name}": count for name, count in output.rows.items()}
    metadata |= {name: fact for name, fact in output.facts.items() if not name.startswith("_")}
    for name, shown in pending.previews(output).items() if output.rows else ():
        metadata[name] = _table_preview(shown) if isinstance(shown, pa.Table) else _image_preview(shown)
    return {name: value for name, value in metadata.items() if value is not None}


def _table_preview(table: pa.Table) -> dg.MetadataValue | None:
    rows = [table.column_names, ["-"] * table.num_columns]
    rows += [[_cell(value) for value in row.values()] for row in table.slice(0, PREVIEW_ROWS).to_pylist()]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(row)} |" for row in rows)) if len(table) else None


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return re.sub(r"[^\w\s]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def _image_preview(files: pa.ChunkedArray) -> dg.MetadataValue | None:
    """A strip of a few frames from across the session."""
    if not len(files := files.drop_null()):
        return None
    places = np.unique(np.linspace(0, len(files) - 1, PREVIEW_IMAGES).astype(int))
    images = [decode_image(files[place].as_py()) for place in places]
    step = max(1, len(images[0]) // PREVIEW_HEIGHT)
    strip = np.hstack([image[::step, ::step] for image in images if image.shape == images[0].shape])
    return dg.MetadataValue.md(f"![](data:image/jpeg;base64,{base64.b64encode(encode_image(strip, 'JPEG')).decode()})")
