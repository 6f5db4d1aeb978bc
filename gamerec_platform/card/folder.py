"""Moves a finished card into a folder that may hold an earlier card, and files that are not ours."""

import shutil
from pathlib import Path

from gamerec_platform.errors import UsageError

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
