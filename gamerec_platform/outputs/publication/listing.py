"""A publication's manifest and signature. The buyer's side needs no more than this, so it imports little."""

from pathlib import Path
from typing import Annotated, Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, ValidationError, model_validator

from gamerec_platform.model.errors import GamerecError, UsageError

MANIFEST, SIGNATURE = "manifest.json", "manifest.json.sig"
MAX_MANIFEST_BYTES, MAX_KEY_BYTES = 256 << 20, 1 << 16


def _inside(name: str) -> str:
    """On any system. A leading dot is refused too: `.git/hooks` lies inside the folder, and would be run."""
    is_plain = all(part and not part.startswith(".") for part in name.split("/"))
    if not (is_plain and name.isprintable()) or set(name) & set("\\:") or name.lower() in (MANIFEST, SIGNATURE):
        raise ValueError(f"{name!r} is not a plain path inside the folder")
    return name


Name = Annotated[str, AfterValidator(_inside)]


class Listing(BaseModel):
    """What a buyer needs of `manifest.json`. The rest of it is the export's manifest."""

    files: dict[Name, Annotated[int, Field(ge=0)]]
    sha256: dict[Name, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    fingerprint: str | None = None  # of its clips
    public_key: str | None = None
    links: dict[str, Annotated[str, Field(pattern="^https?://")]] = {}
    links_expire_at: AwareDatetime | None = None

    @model_validator(mode="after")
    def _hashes_every_file(self) -> Self:
        if self.files.keys() != self.sha256.keys():
            raise ValueError("its sizes and its hashes are of different files")
        return self

    @classmethod
    def of(cls, data: bytes, place: object) -> Self:
        if len(data) > MAX_MANIFEST_BYTES:
            raise GamerecError(f"{place} is larger than a manifest may be, {MAX_MANIFEST_BYTES >> 20} MiB")
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{first['loc'][0]}: {first['msg']}" if first["loc"] else first["msg"]
            raise GamerecError(f"{place} is not the manifest of a publication ({cause})") from error


def read_start(path: Path, most: int) -> bytes:
    """One byte more than is allowed, so that the caller can tell."""
    with path.open("rb") as file:
        return file.read(min(most, path.stat().st_size) + 1)


def private_key(path: Path) -> Ed25519PrivateKey:
    try:
        if isinstance(
            key := serialization.load_pem_private_key(read_start(path, MAX_KEY_BYTES), None), Ed25519PrivateKey
        ):
            return key
        cause = "it is of another kind"
    except OSError as error:
        cause = str(error.strerror)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        cause = "it is in another form, or has a passphrase"
    raise UsageError(f"{path} is no Ed25519 private key ({cause}); `openssl genpkey -algorithm ed25519` makes one")


def public_key(pem: bytes, place: object) -> Ed25519PublicKey:
    try:
        if isinstance(key := serialization.load_pem_public_key(pem), Ed25519PublicKey):
            return key
    except (ValueError, UnsupportedAlgorithm):
        pass
    raise UsageError(f"{place} is no Ed25519 public key in PEM; `openssl pkey -in KEY -pubout` writes one")


def as_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def signature_fault(
    manifest: bytes, listing: Listing, signature: bytes | None, key: Ed25519PublicKey | None
) -> str | None:
    """Without `key` it is held to the manifest's own, which shows damage and proves nothing about who signed."""
    if not (
        key := key or (public_key(listing.public_key.encode(), "the manifest's key") if listing.public_key else None)
    ):
        return None
    if signature is None:
        return f"missing: {SIGNATURE}" if listing.public_key else "bad signature: the publication is not signed"
    try:
        key.verify(signature, manifest)
    except InvalidSignature:
        return f"bad signature: {MANIFEST} has changed since it was signed, or another key signed it"
    return None
