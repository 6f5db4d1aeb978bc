"""Hold two catalogs to each other."""

from pathlib import Path

import duckdb
import numpy as np

EMBEDDINGS = ("rgb_embedding", "depth_embedding")
MIN_COSINE = 0.999


def contents(home, source_root=None):
    """Every table and view as sorted rows. `source_root` is cut from each text, since it differs by design."""
    with duckdb.connect(Path(home) / "catalog.duckdb", read_only=True) as db:
        names = [name for (name,) in db.sql("show tables").fetchall()]
        tables = {name: db.sql(f'from "{name}" order by all').to_arrow_table().to_pylist() for name in names}
    return {name: _plain(rows, source_root) for name, rows in tables.items()}


def _plain(value, root):
    if isinstance(value, list):
        return [_plain(item, root) for item in value]
    if isinstance(value, dict):
        return {key: item if "embedding" in key else _plain(item, root) for key, item in value.items()}
    if isinstance(value, float):  # a parallel sum adds in any order
        return f"{value:.9g}"
    return value.replace(str(root), "") if root and isinstance(value, str) else value


def assert_same(ours, theirs):
    """Exactly, but for the embeddings, which may differ in their last bits from one processor to the next."""
    assert ours.keys() == theirs.keys()
    assert ours["sessions"]
    for one, other in zip(ours["samples"], theirs["samples"], strict=True):
        for name in EMBEDDINGS:
            assert (one[name] is None) == (other[name] is None)
            assert one[name] is None or np.dot(one[name], other[name]) >= MIN_COSINE
    for name in ours:
        mine, others = ([_without_embeddings(row) for row in side[name]] for side in (ours, theirs))
        assert len(mine) == len(others), name
        unlike = [(a, b) for a, b in zip(mine, others, strict=True) if a != b]
        assert not unlike, f"{name}: {len(unlike)} rows differ, the first {unlike[0]}"


def _without_embeddings(row):
    return {key: value for key, value in row.items() if key not in EMBEDDINGS}
