"""Hold a folder to its manifest."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.outputs.publication.listing import (
    MANIFEST,
    MAX_KEY_BYTES,
    MAX_MANIFEST_BYTES,
    SIGNATURE,
    Listing,
    read_start,
    signature_fault,
)
from gamerec_platform.store.location import sha256_of

BOOKKEEPING = (".git", ".gitattributes", ".cache/huggingface")  # the Hub's own tools add these


def verify(folder: Path, key: Ed25519PublicKey | None) -> tuple[Listing, list[str]]:
    """The manifest, and a line for each difference."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    if not (folder / MANIFEST).is_file():
        raise GamerecError(f"missing: {folder / MANIFEST}")
    listing = Listing.of(manifest := read_start(folder / MANIFEST, MAX_MANIFEST_BYTES), folder / MANIFEST)
    signature = read_start(folder / SIGNATURE, MAX_KEY_BYTES) if (folder / SIGNATURE).is_file() else None
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        faults = [*pool.map(lambda name: difference(folder, name, listing), sorted(listing.files))]
    known = {*listing.files, MANIFEST, *[SIGNATURE] * bool(listing.public_key)}
    faults += [f"extra: {name}" for name in names_in(folder) if name not in known]
    return listing, list(filter(None, [signature_fault(manifest, listing, signature, key), *faults]))


def leads_outside(folder: Path, name: str) -> bool:
    return not Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder))


def difference(folder: Path, name: str, listing: Listing) -> str | None:
    if leads_outside(folder, name):
        return f"not read: {name} (a link leads out of the folder)"
    try:
        if not (file := folder / name).is_file():
            return f"missing: {name}"
        is_same = file.stat().st_size == listing.files[name] and sha256_of(file) == listing.sha256[name]
    except OSError as error:
        return f"not read: {name} ({error.strerror})"
    return None if is_same else f"changed: {name}"


def names_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Hidden files count, and no link is followed."""
    for child in sorted((folder / prefix).iterdir()):
        if (name := prefix + child.name) not in BOOKKEEPING:
            yield from names_in(folder, f"{name}/") if child.is_dir() and not child.is_symlink() else [name]
