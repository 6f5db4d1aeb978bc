"""The named fields that a layout looks for in a file, and what is said when one is absent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "index", "text", "flag", "names", "numbers", "time", "any"]
Renames = Mapping[str, str]

EXPECTED = {
    "number": "a number",
    "index": "a whole number",
    "text": "text",
    "flag": "true or false",
    "names": "a list of names",
    "numbers": "a list of numbers",
    "time": "a number or an ISO 8601 time",
}
MAX_NAMES_LISTED = 40


@dataclass(frozen=True)
class Field:
    name: str  # dots lead into nested objects
    kind: Kind
    need: Literal["optional", "somewhere", "always"] = "optional"
    on_types: tuple[str, ...] = ()  # `always` holds only for the rows whose `type` is one of these
    key: str = ""  # the key of a mapping that names it

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "index")

    def spelled(self, renames: Renames) -> str:
        """As this delivery has it. Letter case never matters."""
        return renames.get(self.name, self.name).lower()


GAMEPAD_WORDS = r"(?:gamepad|joypad|joystick|controller|xinput|stick|dpad)"
USES_GAMEPAD = Field("uses_gamepad", "flag")
"""No field of a log's own. The reader sets it where a field that is named after a gamepad is not at rest."""


def missing(field: Field, renames: Renames, present: Iterable[str]) -> str:
    names = list(present)
    if field.spelled(renames) in names:
        return f"has no value for {_named(field, renames)}"
    advice = "" if field.key else ". If it goes by another name, rename it in gamerec.toml"
    return f"has no value for {_named(field, renames)}; the fields there are: {listed(names)}{advice}"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMES_LISTED]) + ", …" * (len(names) > MAX_NAMES_LISTED) or "none"


def _named(field: Field, renames: Renames) -> str:
    return f"'{field.spelled(renames)}'" + f" ({field.key})" * bool(field.key)


def wrong(field: Field, renames: Renames, value: object) -> str:
    return f"{_named(field, renames)} is {str(value)[:60]!r}, which is not {EXPECTED[field.kind]}"
