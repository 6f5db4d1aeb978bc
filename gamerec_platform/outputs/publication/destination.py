"""Where a publication goes, and what signs it and its links. All of that is checked before any work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.outputs.export.folder import require_writable
from gamerec_platform.outputs.export.options import PublishRequest
from gamerec_platform.outputs.publication.listing import MANIFEST, SIGNATURE, Listing, private_key
from gamerec_platform.outputs.written import EXPORTS
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.storage import Signer

UNFINISHED = "unfinished.json"  # the listing of an upload that is under way
PROBE = ".gamerec-probe"
TRIAL_DAYS = 1 / 24


def publication_place(home: Home, release: str, request: PublishRequest) -> Location:
    return home.storage.locate(request.out or home.path / EXPORTS / safe_name(release) / "published")


@dataclass(frozen=True)
class Destination:
    place: Location
    key: Ed25519PrivateKey | None
    link_to: Signer | None

    @classmethod
    def of(cls, home: Home, release: str, request: PublishRequest) -> Self:
        key = private_key(Path(request.sign)) if request.sign else None
        place = publication_place(home, release, request)
        earlier_hashes(place)
        if isinstance(place, LocalLocation):
            require_writable(place.path)
            return cls(place, key, None)
        (probe := place / PROBE).write_bytes(PROBE.encode())
        try:
            return cls(place, key, _working_signer(home, probe) if request.links else None)
        finally:
            probe.delete()


def _working_signer(home: Home, probe: Location) -> Signer:
    """Signing asks no server, so only a download without our credentials shows that a buyer's will work."""
    from gamerec_platform.outputs.publication.download import Refused, read_link  # Only links need requests.

    refusals = []
    for signer in home.storage.signers(probe):
        try:
            if read_link(signer(probe, TRIAL_DAYS), "a link that was tried", len(PROBE)) == PROBE.encode():
                return signer
            refusals.append("a link that was tried gave other bytes than were written")
        except Refused as refusal:
            refusals.append(str(refusal))
    raise GamerecError(f"links to {probe.parent.uri} would not work, so nothing was published; {refusals[0]}")


def earlier_hashes(target: Location) -> dict[str, str]:
    """Return the hashes of the publication that is there. Anything else is refused, since publishing deletes."""
    found, known = {entry.path for entry in target.walk() if not entry.path.rpartition("/")[2].startswith(".")}, {}
    if target.stat():
        raise UsageError(f"{target.uri} is a file; choose a new or empty folder")
    if record := next((name for name in (UNFINISHED, MANIFEST) if name in found), None):
        try:
            known = Listing.of((target / record).read_bytes(), target.uri).sha256
        except GamerecError as error:
            raise UsageError(f"{error}; choose a new or empty place") from error
    if foreign := sorted(found - known.keys() - {UNFINISHED, MANIFEST, SIGNATURE}):
        raise UsageError(f"{target.uri} holds {foreign[0]}, which is not of a publication; choose a new or empty place")
    return {name: known[name] for name in known.keys() & found}
