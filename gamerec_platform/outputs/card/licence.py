"""What the Hub needs for a licence that is not on its list: a name, and the text in a file."""

import re
from pathlib import Path

from gamerec_platform.model.settings import CardSettings
from gamerec_platform.outputs.card.data import CardData

LICENSE = "LICENSE"
OTHER = "other"
NO_TEXT = "No licence is stated for the release as a whole. README.md lists the terms of each delivery."


def licence_fields(card: CardData, own: CardSettings) -> dict[str, str]:
    """Return the front matter's fields. The Hub takes only lowercase letters, digits, dots and dashes as a name."""
    if own.hub_licence != OTHER:
        return {"license": own.hub_licence}
    words = re.findall("[a-z0-9]+", card.shown(own.name).lower()) or ["dataset"]
    return {"license": OTHER, "license_name": "-".join([*words, "licence"]), "license_link": LICENSE}


def write_licence(card: CardData, own: CardSettings, folder: Path) -> None:
    if own.hub_licence == OTHER:
        (folder / LICENSE).write_bytes(f"{card.shown(own.licence or NO_TEXT).strip()}\n".encode())
