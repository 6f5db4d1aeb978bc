"""What every offline page shares: its frame, its content policy, and the escaping of users' text."""

import base64
import io

import jinja2
from PIL import Image

from gamerec_platform.model import wording

THUMBNAIL_QUALITY = 70


def templates_of(*packages: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, (*packages, __package__)))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in ("counted", "duration", "number", "percent")}
    return templates


def thumbnail(image: bytes | Image.Image, size: tuple[int, int]) -> str:
    """As an address that holds the picture itself."""
    small, buffer = (Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image).convert("RGB"), io.BytesIO()
    small.thumbnail(size)
    small.save(buffer, "JPEG", quality=THUMBNAIL_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
