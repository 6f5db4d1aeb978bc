"""A supplier's key bindings."""

from collections import defaultdict
from typing import Any

from gamerec_platform.errors import ContentError
from gamerec_platform.layouts.keys import key_name


def read_bindings(document: Any, path: str, by_action: bool = False) -> dict[str, tuple[str, ...]]:
    """Key to actions, from `{key: action or actions}` or, with `by_action`, from `{action: key or keys}`."""
    if not isinstance(document, dict | None):
        raise ContentError(path, "has bindings that are not a JSON object")
    bindings = defaultdict(set)
    for name, others in (document or {}).items():
        for other in others if isinstance(others, list) else [others]:
            if not isinstance(other, str | int | None):
                raise ContentError(path, f"binds {name!r} to {str(other)[:40]}, which is not a name")
            if other is not None and other != "":
                key, action = (other, name) if by_action else (name, other)
                bindings[key_name(str(key))].add(str(action).strip())
    return {key: tuple(sorted(actions)) for key, actions in sorted(bindings.items())}
