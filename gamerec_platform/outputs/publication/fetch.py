"""Download a publication by the links in its manifest. What has arrived is kept, whenever this stops."""

import hashlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from filelock import FileLock, Timeout
from tqdm import tqdm

from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.model.wording import counted
from gamerec_platform.outputs.publication.download import ASK_AGAIN, Unavailable, download, read_link
from gamerec_platform.outputs.publication.listing import (
    MANIFEST,
    MAX_KEY_BYTES,
    MAX_MANIFEST_BYTES,
    SIGNATURE,
    Listing,
    read_start,
    signature_fault,
)
from gamerec_platform.outputs.publication.verify import difference, leads_outside, names_in
from gamerec_platform.store.location import LocalLocation

WORK = ".gamerec-fetch"


def fetch(source: str, folder: Path, key: Ed25519PublicKey | None, connections: int) -> list[str]:
    """Returns a line for each file that did not come. `source` is a path or a link."""
    is_link = source.lower().startswith(("http://", "https://"))
    manifest = (
        read_link(source, MANIFEST, MAX_MANIFEST_BYTES) if is_link else read_start(Path(source), MAX_MANIFEST_BYTES)
    )
    listing = Listing.of(manifest, "the link's answer" if is_link else source)
    if not listing.links.keys() >= {*listing.files, *[SIGNATURE] * bool(listing.public_key)}:
        raise UsageError("the manifest has no links; its publisher adds them with `gamerec publish --links DAYS`")
    if listing.links_expire_at and listing.links_expire_at < datetime.now(UTC):
        raise GamerecError(f"the links expired on {listing.links_expire_at:%Y-%m-%d at %H:%M %Z}; {ASK_AGAIN}")
    signature = read_link(listing.links[SIGNATURE], SIGNATURE, MAX_KEY_BYTES) if listing.public_key else None
    if fault := signature_fault(manifest, listing, signature, key):
        raise GamerecError(f"{fault}. Nothing was fetched")
    _claim(folder, listing)
    try:
        with FileLock(folder / WORK / "lock", timeout=0):
            for name, data in ((MANIFEST, manifest), (SIGNATURE, signature)):
                if data:
                    LocalLocation(folder / name).write_bytes(data)
            faults = _fetch_files(folder, listing, connections)
    except Timeout:
        raise UsageError(f"another command is fetching into {folder}") from None
    if not faults:
        shutil.rmtree(folder / WORK)
    return faults


def _claim(folder: Path, listing: Listing) -> None:
    """A manifest chooses the names, so it may only write to an empty folder or to an earlier fetch of itself."""
    for name in (name for name in (WORK, *listing.files) if leads_outside(folder, name)):
        raise UsageError(f"{folder / name}: a link leads out of the folder")
    held = {name for name in names_in(folder) if not name.startswith(f"{WORK}/")} if folder.exists() else set()
    if held and not _is_earlier_fetch(folder, held, listing):
        raise UsageError(f"{folder} holds other files than this publication's; fetch into a new or empty folder")
    (folder / WORK).mkdir(parents=True, exist_ok=True)


def _is_earlier_fetch(folder: Path, held: set[str], listing: Listing) -> bool:
    try:
        earlier = Listing.of(read_start(folder / MANIFEST, MAX_MANIFEST_BYTES), folder)
    except (GamerecError, OSError):
        return False
    # Renewed links come with the same clips, and with a card of a later date.
    is_same = earlier.sha256 == listing.sha256 or (listing.fingerprint and listing.fingerprint == earlier.fingerprint)
    files = held - {MANIFEST, SIGNATURE}
    if not is_same or not files <= earlier.files.keys() & listing.files.keys():
        return False
    # A manifest that was only saved beside someone's own README.md does not make that file the publication's.
    return (folder / WORK).is_dir() or not files or any(not difference(folder, name, earlier) for name in files)


def _fetch_files(folder: Path, listing: Listing, connections: int) -> list[str]:
    bar = tqdm(desc="Fetching", total=sum(listing.files.values()), unit="B", unit_scale=True, disable=None)
    last_arrival, is_down, untried = 0.0, Event(), []

    def on_bytes(count: int) -> None:
        nonlocal last_arrival
        if count > 0:
            last_arrival = time.monotonic()
        bar.update(count)

    def one(name: str) -> str | None:
        size, began = listing.files[name], time.monotonic()
        if not difference(folder, name, listing):
            bar.update(size)
            return None
        if is_down.is_set():
            untried.append(name)
            return None
        part = folder / WORK / hashlib.sha256((name + listing.sha256[name]).encode()).hexdigest()
        try:
            with part.open("ab", buffering=0) as file:
                bar.update(file.tell())
                if file.tell() < size:
                    download(listing.links[name], name, file, size, on_bytes)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            part.replace(folder / name)
        except (GamerecError, OSError) as error:
            if isinstance(error, Unavailable) and last_arrival < began:  # Each other file would wait as long.
                is_down.set()
            return f"not fetched: {error}"
        return None

    pool = ThreadPoolExecutor(connections)
    try:
        faults = list(filter(None, pool.map(one, sorted(listing.files, key=lambda name: -listing.files[name]))))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        bar.close()
    if untried:
        faults.append(f"not tried: {counted(len(untried), 'more file')}, since the server sends nothing")
    return faults
