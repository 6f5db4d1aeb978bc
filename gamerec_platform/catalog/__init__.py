"""The DuckDB catalog: built from dbt_like_sql/, opened read-only, copied for publishing and documented."""

from gamerec_platform.catalog.build import build_catalog
from gamerec_platform.catalog.checks import CheckFailed
from gamerec_platform.catalog.confinement import open_confined, with_readable_files
from gamerec_platform.catalog.database import copy_tables, open_catalog
from gamerec_platform.catalog.models import Model, load_models
from gamerec_platform.catalog.reference import write_reference

__all__ = [
    "CheckFailed",
    "Model",
    "build_catalog",
    "copy_tables",
    "load_models",
    "open_catalog",
    "open_confined",
    "with_readable_files",
    "write_reference",
]
