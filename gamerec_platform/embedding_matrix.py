"""A column of embeddings as a matrix, for the stages that compare them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.errors import StepError


def embedding_matrix(column: pa.ChunkedArray, width: int | None = None) -> np.ndarray:
    """A float32 row for each vector. The column has no nulls, and its vectors have `width` values if that is given."""
    widths = sorted({*pc.unique(pc.list_value_length(column)).to_pylist(), *([width] if width else [])})
    if len(widths) > 1:
        raise StepError(
            f"embeddings of {' and '.join(map(str, widths))} values come from different models and cannot be "
            "compared; run `gamerec run` on every source with one [embedding] setting"
        )
    values = pc.list_flatten(column).to_numpy().astype(np.float32, copy=False)
    return values.reshape(len(column), widths[0] if widths else 0)
