"""A folder of small JSON documents, one for each name."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from gamerec_platform.model.errors import GamerecError
from gamerec_platform.store.location import Location, safe_name

SUFFIX = ".json"
D = TypeVar("D", bound=BaseModel)


class Documents(Generic[D]):
    def __init__(self, folder: Location, shape: type[D]) -> None:
        self._folder, self._shape = folder, shape

    def keys(self) -> list[str]:
        return sorted(entry.path.removesuffix(SUFFIX) for entry in self._folder.walk() if entry.path.endswith(SUFFIX))

    def by_key(self, key: str) -> D | None:
        file = self._folder / f"{key}{SUFFIX}"
        try:
            return self._shape.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise GamerecError(f"{file.uri} is damaged: {error.errors()[0]['msg']}") from error

    def get(self, name: str) -> D | None:
        return self.by_key(safe_name(name))

    def all(self) -> list[D]:
        return [document for document in self._folder.map(self.by_key, self.keys()) if document]

    def put(self, name: str, document: D) -> None:
        (self._folder / f"{safe_name(name)}{SUFFIX}").write_bytes(document.model_dump_json().encode())

    def delete(self, name: str) -> None:
        (self._folder / f"{safe_name(name)}{SUFFIX}").delete()
