"""What every table of a settings file has in common."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from gamerec_platform.errors import UsageError


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_right_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(cls.model_fields)}"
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
        return shape.model_validate(
            tomllib.loads(path.read_text(encoding="utf-8-sig")), context={"folder": path.resolve().parent}
        )
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise UsageError(f"{path}: {'; '.join(faults)}") from error
