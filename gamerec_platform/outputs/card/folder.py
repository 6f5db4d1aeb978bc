"""Write a card's folder from a catalog: its README, figures, metadata and explorer."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import pyarrow as pa

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.figures.writing import write_figures
from gamerec_platform.outputs.card.licence import write_licence
from gamerec_platform.outputs.card.metadata import write_croissant, write_metadata
from gamerec_platform.outputs.card.mosaic import write_loop
from gamerec_platform.outputs.card.readme import render_readme
from gamerec_platform.outputs.card.templating import load_template
from gamerec_platform.outputs.chat import TitleChat
from gamerec_platform.outputs.explorer.page import write_explorer

README = "README.md"
FILE_LIST = ".gamerec-card"  # what the card in this folder consists of, one path a line


def publish(draft: Path, out: Path) -> Path:
    """Replaces the earlier card. README.md goes first and comes last, so a card that has one is whole."""
    new = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
    try:
        out.mkdir(parents=True, exist_ok=True)
        old = _listed(out)
        if foreign := sorted(name for name in new - old if (out / name).exists()):
            raise UsageError(
                f"{out / foreign[0]} is not part of an earlier card; move it away or choose another folder"
            )
        _write_list(out, old | new)  # both, in case this is interrupted
        for name in (*old & {README}, *old - {README}):
            (out / name).unlink(missing_ok=True)
        for name in sorted(new - {README}):
            (out / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(draft / name, out / name)
        _write_list(out, new)
        shutil.copyfile(draft / README, out / README)
    except OSError as error:
        raise UsageError(f"cannot write the card to {error.filename or out}: {error.strerror}") from error
    return out / README


def _listed(out: Path) -> set[str]:
    if not (out / FILE_LIST).exists():
        return set()
    names = (out / FILE_LIST).read_text("utf-8").splitlines()
    # The list is a plain file that may have been edited, and it decides what is deleted.
    return {name for name in names if name and not Path(name).is_absolute() and ".." not in Path(name).parts}


def _write_list(out: Path, names: set[str]) -> None:
    draft = out / f"{FILE_LIST}.new"
    draft.write_bytes("".join(f"{name}\n" for name in sorted(names)).encode())
    draft.replace(out / FILE_LIST)


def write_card(
    catalog: Path,
    out: Path,
    release: str,
    against: str | None,
    settings: Settings,
    images: Callable[[str], pa.Table],
    anonymizer_key: Path | None,
    chat: Sequence[TitleChat] = (),
    kept_in: Collection[str] = (),
) -> Path:
    """Replaces the card in `out` and returns its README. With a key file the card is anonymous.

    `images` gives a session's table of sample images, and `chat` what was blanked in them. The same catalog and
    settings give the same bytes.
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
        card = CardData(db, release, against, anonymizer, kept_in)
        template = load_template(settings.card.template, card)

        draft = Path(scratch)
        figures = write_figures(card, draft / "figures", settings.card.fonts)
        titles, figures.preview_streams = write_loop(db, release, images, draft / "figures" / "preview.webp")
        figures.preview_titles = [anonymizer.title(title) if anonymizer else title for title in titles]
        tables = write_metadata(card, draft / "metadata")
        write_croissant(card, settings.card, tables, draft / "metadata" / "croissant.json")
        write_licence(card, settings.card, draft)
        write_explorer(db.cursor(), draft / "explorer.html", release, against, images, anonymizer)
        (draft / README).write_bytes(render_readme(template, card, settings, figures, chat).encode())
        return publish(draft, out)
