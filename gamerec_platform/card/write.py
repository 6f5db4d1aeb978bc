"""Puts the parts of a card together."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from gamerec_platform.anonymize import Anonymizer
from gamerec_platform.card import folder
from gamerec_platform.card.croissant import write_croissant
from gamerec_platform.card.data import CardData
from gamerec_platform.card.figures import write_figures
from gamerec_platform.card.metadata import write_metadata
from gamerec_platform.card.readme import load_template, render_readme
from gamerec_platform.catalog import open_catalog
from gamerec_platform.errors import UsageError
from gamerec_platform.explorer import write_explorer
from gamerec_platform.settings import Settings


def write_card(
    catalog: Path,
    out: Path,
    release: str,
    against: str | None,
    settings: Settings,
    images: Callable[[str], pa.Table],
    anonymizer_key: Path | None,
) -> Path:
    """Replaces the card in `out` and returns its README. With a key file the card is anonymous.

    `images` gives a session's table of sample images. The same catalog and settings give the same bytes.
    """
    with open_catalog(catalog) as db, tempfile.TemporaryDirectory(prefix="gamerec-card-") as scratch:
        known = [name for (name,) in db.execute("select release from releases").fetchall()]
        for name in (release, against):
            if name is not None and name not in known:
                raise UsageError(f"there is no release '{name}'; the catalog has {', '.join(known) or 'none'}")
        if release == against:
            raise UsageError(f"'{release}' cannot be compared with itself")

        aliases = {title: of_title.aliases for title, of_title in settings.titles.items()}
        anonymizer = Anonymizer.load(anonymizer_key, db, aliases) if anonymizer_key else None
        card = CardData(db, release, against, anonymizer)
        template = load_template(settings.card.template, card)

        draft = Path(scratch)
        figures = write_figures(card, draft / "figures", settings.card.fonts)
        tables = write_metadata(card, draft / "metadata")
        write_croissant(card, settings.card, tables, draft / "metadata" / "croissant.json")
        write_explorer(db.cursor(), draft / "explorer.html", release, against, images, anonymizer)
        (draft / folder.README).write_bytes(render_readme(template, card, settings, figures).encode())
        return folder.publish(draft, out)
