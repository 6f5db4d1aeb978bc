"""What every table of a settings file has in common."""

import difflib
import io
import re
import tomllib
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from gamerec_platform.model.errors import UsageError

MAX_TOML_BYTES = 1 << 20
MAX_TOML_NESTING = 64
MAX_MESSAGE_CHARACTERS = 2000
_STRINGS_AND_COMMENTS = re.compile(
    r"""#[^\n]*|"{3}(?:\\.|""?(?!")|[^"\\])*+"{0,5}|'{3}(?:''?(?!')|[^'])*+'{0,5}|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*'?""",
    re.DOTALL,
)
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MAX_TOML_NESTING}}}")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_right_key(cls, given: Any) -> Any:
        known = cls.model_fields
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(known)}"
                raise ValueError(f"unknown key '{key}'; {hint}")
        return given


def _beside_the_file(path: str, info: ValidationInfo) -> str:
    if path.startswith("s3://") or not info.context:
        return path.rstrip("/")
    return str((info.context["folder"] / Path(path).expanduser()).resolve())


SettingsPath = Annotated[str, AfterValidator(_beside_the_file)]
"""A folder, file or s3:// prefix. A relative one is taken from the folder of the settings file."""

S = TypeVar("S", bound=Section)


def read_toml(path: Path, shape: type[S]) -> S:
    try:
        return shape.model_validate(tomllib.loads(_bounded_text(path)), context={"folder": path.resolve().parent})
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise UsageError(f"{path}: {'; '.join(faults)[:MAX_MESSAGE_CHARACTERS]}") from error
    except ValueError as error:  # an integer of thousands of digits raises no TOMLDecodeError
        raise UsageError(f"{path}: not valid TOML: {str(error)[:MAX_MESSAGE_CHARACTERS]}") from error


def _bounded_text(path: Path) -> str:
    """tomllib recurses into brackets, and its memory grows with the square of a dotted key's length."""
    with path.open("rb") as file:
        data = file.read(MAX_TOML_BYTES + 1)
    if len(data) > MAX_TOML_BYTES:
        raise UsageError(f"{path}: is larger than {MAX_TOML_BYTES >> 20} MiB, which is the limit")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    bare = _STRINGS_AND_COMMENTS.sub("", text)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", bare))
    if max(depths, default=0) > MAX_TOML_NESTING or _LONG_DOTTED_KEY.search(bare):
        raise UsageError(f"{path}: nests more than {MAX_TOML_NESTING} levels deep, which is the limit")
    return text
