"""Download a publication by the links in its manifest. What has arrived is kept, whenever this stops."""

import hashlib
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from filelock import FileLock, Timeout
from tqdm import tqdm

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
from gamerec_platform.outputs.publication.verify import difference, leads_outside, names_in
from gamerec_platform.store.location import LocalLocation

WORK = ".gamerec-fetch"
ATTEMPTS, TIMEOUT_S, CHUNK_BYTES = 4, 60, 1 << 16
ASK_AGAIN = "ask the publisher for a manifest with new links"


def fetch(source: str, folder: Path, key: Ed25519PublicKey | None, connections: int) -> list[str]:
    """Returns a line for each file that did not come. `source` is a path or a link."""
    is_link = source.lower().startswith(("http://", "https://"))
    manifest = _whole(source, MANIFEST, MAX_MANIFEST_BYTES) if is_link else read_start(Path(source), MAX_MANIFEST_BYTES)
    listing = Listing.of(manifest, "the link's answer" if is_link else source)
    if not listing.links.keys() >= {*listing.files, *[SIGNATURE] * bool(listing.public_key)}:
        raise UsageError("the manifest has no links; its publisher adds them with `gamerec publish --links DAYS`")
    if listing.links_expire_at and listing.links_expire_at < datetime.now(UTC):
        raise GamerecError(f"the links expired on {listing.links_expire_at:%Y-%m-%d at %H:%M %Z}; {ASK_AGAIN}")
    signature = _whole(listing.links[SIGNATURE], SIGNATURE, MAX_KEY_BYTES) if listing.public_key else None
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
    if not is_same or not files <= earlier.files.keys():
        return False
    # A manifest that was only saved beside someone's own README.md does not make that file the publication's.
    return (folder / WORK).is_dir() or not files or any(not difference(folder, name, earlier) for name in files)


def _fetch_files(folder: Path, listing: Listing, connections: int) -> list[str]:
    bar = tqdm(desc="Fetching", total=sum(listing.files.values()), unit="B", unit_scale=True, disable=None)

    def one(name: str) -> str | None:
        if not difference(folder, name, listing):
            bar.update(listing.files[name])
            return None
        part = folder / WORK / hashlib.sha256((name + listing.sha256[name]).encode()).hexdigest()
        try:
            _download(listing.links[name], name, part, listing.files[name], bar.update)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            part.replace(folder / name)
        except (GamerecError, OSError) as error:
            return f"not fetched: {error}"
        return None

    pool = ThreadPoolExecutor(connections)
    try:
        return list(filter(None, pool.map(one, sorted(listing.files, key=lambda name: -listing.files[name]))))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        bar.close()


def _download(link: str, name: str, part: Path, size: int, on_bytes: Callable[[int], object]) -> None:
    """It goes on from the end of `part`, and never past `size`."""
    with part.open("ab", buffering=0) as file:
        on_bytes(file.tell())
        for attempt in range(ATTEMPTS):
            if file.tell() >= size:
                return
            try:
                with _answer(link, name, file.tell()) as answer:
                    if answer.status_code != HTTPStatus.PARTIAL_CONTENT:
                        on_bytes(-file.tell())
                        file.truncate(file.seek(0))
                    for chunk in answer.iter_content(CHUNK_BYTES):
                        on_bytes(file.write(chunk[: size + 1 - file.tell()]))
                        if file.tell() > size:
                            break
                return
            except requests.RequestException as error:
                if attempt == ATTEMPTS - 1:
                    raise _broken(name, error) from error


def _whole(link: str, name: str, most: int) -> bytes:
    try:
        with _answer(link, name) as answer:
            data = bytearray()
            for chunk in answer.iter_content(CHUNK_BYTES):
                data += chunk
                if len(data) > most:
                    break
            return bytes(data)
    except requests.RequestException as error:
        raise _broken(name, error) from error


def _answer(link: str, name: str, start: int = 0) -> requests.Response:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    answer = requests.get(link, headers=headers, stream=True, timeout=TIMEOUT_S)
    if answer.ok:
        return answer
    with answer:
        if b"expired" in next(answer.iter_content(CHUNK_BYTES), b"").lower():
            raise GamerecError(f"{name}: its link has expired; {ASK_AGAIN}")
        if answer.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            answer.raise_for_status()  # worth another attempt
        raise GamerecError(f"{name}: the server answers {answer.status_code} {answer.reason}")


def _broken(name: str, error: requests.RequestException) -> GamerecError:
    """The error's own text holds the link, which is a secret."""
    return GamerecError(f"{name}: the download failed ({type(error).__name__}); the same command goes on from here")
