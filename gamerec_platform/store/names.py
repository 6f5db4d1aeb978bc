"""Users' names as folder names and partition keys."""

import hashlib
import re

_PLAIN = re.compile(r"[A-Za-z0-9]+([ _.-]{1,2}[A-Za-z0-9]+)*")
MAX_PLAIN_LENGTH = 80


def safe_name(name: str) -> str:
    """A plain name stays as it is. Any other becomes a readable part, a tilde and a hash of the whole."""
    if len(name) <= MAX_PLAIN_LENGTH and _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}~{hashlib.sha256(name.encode('utf-8', 'surrogatepass')).hexdigest()[:16]}"
