"""`gamerec verify` and `gamerec fetch`, which need no home."""

import sys
from argparse import Namespace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.wording import counted, size
from gamerec_platform.outputs.publication import MAX_KEY_BYTES, public_key, read_start
from gamerec_platform.outputs.publication.verify import verify


def _key(path: Path | None) -> Ed25519PublicKey | None:
    try:
        return public_key(read_start(path, MAX_KEY_BYTES), path) if path else None
    except OSError as error:
        raise UsageError(f"--key: cannot read {path}: {error.strerror}") from error


def verify_command(call: Namespace) -> int:
    listing, faults = verify(call.folder, _key(call.key))
    if faults:
        lines = (fault if fault.isprintable() else repr(fault) for fault in faults)
        print(*lines, f"NOT VERIFIED: {counted(len(faults), 'difference')}.", sep="\n")
        return 1
    whole = f"{counted(len(listing.files), 'file')} of {size(sum(listing.files.values()))} in all"
    print(f"Verified: {whole} match the manifest{'; that key signed it' * bool(call.key)}.")
    if not call.key:
        advice = "give the publisher's public key with --key" if listing.public_key else "it is not signed"
        print(f"Who wrote the manifest is not checked: {advice}.", file=sys.stderr)
    return 0


def fetch_command(call: Namespace) -> int:
    from gamerec_platform.outputs.publication.fetch import fetch  # `verify` starts faster without it

    if faults := fetch(call.manifest, call.folder, _key(call.key), call.connections):
        print(*faults, sep="\n")
        return 1
    return verify_command(call)
