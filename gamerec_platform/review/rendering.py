"""The app's templates, which build on the evidence page's."""

from importlib.resources import files

from gamerec_platform.outputs import inspection
from gamerec_platform.outputs.pages import templates_of
from gamerec_platform.steps.audit.verdicts import clock_text

TEMPLATES = templates_of(__package__, inspection.__name__)
TEMPLATES.filters["clock"] = clock_text
SHARED_ASSETS = ("inspection.css", "playing.js")


def render(template: str, **values: object) -> str:
    """A name from a disk may hold bytes that are no text, and those are spelled out."""
    return TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace").decode()


def assets() -> dict[str, bytes]:
    """Every script and style sheet. They are read once, so that no request names a file."""
    shared = (files(inspection) / "templates" / name for name in SHARED_ASSETS)
    return {file.name: file.read_bytes() for file in (*shared, *(files(__package__) / "assets").iterdir())}
