"""Puts the data, the styles and the scripts into one file."""

from collections.abc import Callable
from pathlib import Path

import duckdb
import jinja2
import pyarrow as pa

from gamerec_platform.anonymize import Anonymizer
from gamerec_platform.explorer.data import Names, page_data


def write_explorer(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    release: str,
    against: str | None,
    images: Callable[[str], pa.Table],
    anonymizer: Anonymizer | None,
) -> None:
    """`images(session_id)` gives that session's SAMPLE_IMAGES."""
    names = Names(anonymizer.title, anonymizer.session, anonymizer.scrub) if anonymizer else Names(str, str, str)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gamerec_platform.explorer"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("explorer.html").render(data=page_data(db, release, against, images, names))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", newline="\n")
