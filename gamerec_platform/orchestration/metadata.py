"""What the UI shows of an output."""

import base64
import re
from typing import Any

import dagster as dg
import numpy as np
import pyarrow as pa

from gamerec_platform.media.pixels import decode_image, encode_image
from gamerec_platform.store.outputs import Output

PREVIEW_ROWS, PREVIEW_IMAGES, PREVIEW_HEIGHT = 12, 4, 72


def described(output: Output, reused: bool, **more: Any) -> dg.MaterializeResult:
    facts = {name: value for name, value in output.facts.items() if value is not None}
    rows = {f"rows/{name}": count for name, count in output.rows.items()}
    metadata: dict[str, Any] = {"path": dg.MetadataValue.path(output.folder.uri), "reused": reused} | rows | facts
    return dg.MaterializeResult(
        metadata=metadata | {name: value for name, value in more.items() if value is not None},
        data_version=dg.DataVersion(output.folder.name),
    )


def table_preview(table: pa.Table) -> dg.MetadataValue | None:
    if not len(table):
        return None
    rows = [table.column_names, ["-"] * table.num_columns]
    rows += [[_cell(value) for value in row.values()] for row in table.slice(0, PREVIEW_ROWS).to_pylist()]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(row)} |" for row in rows))


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return re.sub(r"[^\w\s]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def image_preview(files: pa.ChunkedArray) -> dg.MetadataValue | None:
    """A strip of a few frames from across the session."""
    if not len(files := files.drop_null()):
        return None
    places = np.unique(np.linspace(0, len(files) - 1, PREVIEW_IMAGES).astype(int))
    images = [decode_image(files[place].as_py()) for place in places]
    step = max(1, len(images[0]) // PREVIEW_HEIGHT)
    strip = np.hstack([image[::step, ::step] for image in images if image.shape == images[0].shape])
    return dg.MetadataValue.md(f"![](data:image/jpeg;base64,{base64.b64encode(encode_image(strip, 'JPEG')).decode()})")
