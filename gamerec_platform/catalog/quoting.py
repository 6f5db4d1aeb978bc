"""Text for the statements that take no parameters: views, comments and ATTACH."""

import glob
from pathlib import Path


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_pattern(path: Path) -> str:
    """DuckDB reads every path as a pattern. None can match a backslash, and it then tries the text as it stands."""
    return literal(path if "\\" in path.as_posix() else glob.escape(str(path)))
