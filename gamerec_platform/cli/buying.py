"""`gamerec verify` and `gamerec fetch`, which need no home."""

import sys
from pathlib import Path
from typing import Annotated

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cyclopts import Parameter

from gamerec_platform.cli.flags import POSITIVE
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.wording import counted, size
from gamerec_platform.outputs.publication.listing import MAX_KEY_BYTES, public_key, read_start
from gamerec_platform.outputs.publication.verify import verify

KeyFile = Annotated[Path | None, Parameter(help="The file of the publisher's public key, in PEM.")]


def _key(path: Path | None) -> Ed25519PublicKey | None:
    try:
        return public_key(read_start(path, MAX_KEY_BYTES), path) if path else None
    except OSError as error:
        raise UsageError(f"--key: cannot read {path}: {error.strerror}") from error


def verify_command(folder: Path, /, *, key: KeyFile = None) -> int:
    listing, faults = verify(folder, _key(key))
    if faults:
        lines = (fault if fault.isprintable() else repr(fault) for fault in faults)
        print(*lines, f"NOT VERIFIED: {counted(len(faults), 'difference')}.", sep="\n")
        return 1
    whole = f"{counted(len(listing.files), 'file')} of {size(sum(listing.files.values()))} in all"
    print(f"Verified: {whole} match the manifest{'; that key signed it' if key else ''}.")
    if not key:
        advice = "give the publisher's public key with --key" if listing.public_key else "it is not signed"
        print(f"Who wrote the manifest is not checked: {advice}.", file=sys.stderr)
    return 0


def fetch_command(
    manifest: Annotated[str, Parameter(help="Its manifest.json, or the link to that.")],
    folder: Path,
    /,
    *,
    key: KeyFile = None,
    connections: Annotated[int, POSITIVE] = 8,
) -> int:
    from gamerec_platform.outputs.publication.fetch import fetch  # `verify` starts faster without it

    if faults := fetch(manifest, folder, _key(key), connections):
        print(*faults, "What has arrived is kept, and the same command goes on from there.", sep="\n")
        return 1
    return verify_command(folder, key=key)
