"""Prints the catalog's reference page: `python -m gamerec_platform.catalog > docs/catalog.md`."""

import tempfile
from pathlib import Path

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.catalog.reference import write_reference
from gamerec_platform.model.settings import MotionSettings

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "catalog.duckdb"
    build_catalog(path, {}, MotionSettings())
    with open_catalog(path) as db:
        print(write_reference(db), end="")
