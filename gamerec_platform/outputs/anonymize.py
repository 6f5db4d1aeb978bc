"""Stable stand-ins for titles and session ids. The key that links them to the real names stays in the home."""

import hmac
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import duckdb
from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import folded

HIDDEN_PATH = "[path]"
SHORT_NAME = 5  # letters; a shorter name is hidden only as a whole word, or "Ark" would eat "dark"
WORD = re.compile(r"\d+|[^\W\d_]+")
SEPARATOR = r"(?:%[0-9a-f]{2}|[\W_])"
WORD_EDGE = r"(?-i:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"


class _Game(BaseModel):
    title: str
    names: list[str] = []
    """Every spelling that it has gone by."""


class _Key(BaseModel):
    secret: str = Field(pattern=r"^[0-9a-f]{64}$")
    games: list[_Game] = []
    """The first is Game 1."""

    def digest(self, text: str) -> str:
        return hmac.new(bytes.fromhex(self.secret), text.encode(), "sha256").hexdigest()

    def number(self, names_by_title: Mapping[str, set[str]]) -> dict[str, int]:
        """Each title's index in `games`. A renamed title finds its own by an earlier name; a new one is added."""
        numbers = {game.title: index for index, game in enumerate(self.games) if game.title in names_by_title}
        # In the order of a keyed hash, since that of the alphabet would hint at the names.
        for title in sorted(names_by_title.keys() - numbers.keys(), key=self.digest):
            known_as = (
                index
                for index, game in enumerate(self.games)
                if index not in numbers.values() and names_by_title[title].intersection(game.names)
            )
            numbers[title] = next(known_as, len(self.games))
            if numbers[title] == len(self.games):
                self.games.append(_Game(title=title))
        for title, index in numbers.items():
            self.games[index] = _Game(title=title, names=sorted(names_by_title[title].union(self.games[index].names)))
        return numbers


class Anonymizer:
    def __init__(self, key: _Key, numbers: Mapping[str, int], session_ids: Iterable[str], sources: Iterable[str]):
        self._key, self._numbers = key, numbers
        self._session_ids, self._sources = sorted(session_ids), sorted(sources)

    @classmethod
    def load(
        cls, key_file: Path, db: duckdb.DuckDBPyConnection, aliases: Mapping[str, Sequence[str]] | None = None
    ) -> Self:
        """Reads or makes the key, and saves it with a label for every title of the catalog.

        `aliases`, by title, adds spellings that no recording in the catalog declares.
        """
        sessions = db.execute("select title, declared_title, session_id, supplier_session_id, source from sessions")
        names: dict[str, set[str]] = {}
        session_ids, sources = set(), set()
        for title, declared_title, session_id, supplier_session_id, source in sessions.fetchall():
            spellings = (title, declared_title or title, *(aliases or {}).get(title, ()))
            names.setdefault(title, set()).update(map(folded, spellings))
            session_ids |= {session_id, supplier_session_id or session_id}
            sources.add(source)
        key_file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(key_file.with_name(f"{key_file.name}.lock")):
            key = _read_key(key_file)
            numbers = key.number(names)
            _save_key(key, key_file)
        return cls(key, numbers, session_ids, sources)

    def title(self, title: str) -> str:
        """The label of a title of the catalog, such as `Game 3`."""
        return _label(self._numbers[title])

    def session(self, session_id: str) -> str:
        return f"session-{self._key.digest(f'session:{session_id}')[:12]}"

    def scrub(self, text: str) -> str:
        """Free text without source paths, session ids or titles, in whatever letter case or slug form."""
        pattern, stand_ins = self._secrets
        plain = unicodedata.normalize("NFKC", text)
        scrubbed, found = pattern.subn(lambda match: stand_ins[(match.lastindex or 0) - 1], plain)
        return scrubbed if found else text

    @cached_property
    def _secrets(self) -> tuple[re.Pattern[str], list[str]]:
        """One pattern with a group for each secret, and what replaces each group."""
        # A number of a few digits names nothing, and hiding it would garble every count in a message.
        names = {name: self.session(name) for name in self._session_ids if not re.fullmatch(r"\d{1,4}", name)}
        for index, game in enumerate(self._key.games):
            names |= dict.fromkeys((*game.names, game.title), _label(index))
        names |= {title: self.title(title) for title in self._numbers}
        patterns = {_any_path_under(self._sources): HIDDEN_PATH} if self._sources else {}
        for name in sorted(names, key=len, reverse=True):  # "Doom II" before "Doom"
            patterns |= dict.fromkeys(_spellings(name), names[name])
        return re.compile("|".join(f"({p})" for p in patterns) or "(?!)", re.IGNORECASE), list(patterns.values())


def _label(index: int) -> str:
    return f"Game {index + 1}"


def _any_path_under(sources: Iterable[str]) -> str:
    """Matches each source and each folder above it, with the rest of the path."""
    paths = set()
    for source in sources:
        path = unicodedata.normalize("NFKC", source)
        paths |= {path, *(path[: slash.start()] for slash in re.finditer(r"(?<=[^/:])[/\\]", path))}
    longest_first = sorted(paths, key=lambda path: (-len(path), path))
    return rf"(?<![\w/.])(?:{'|'.join(map(re.escape, longest_first))})(?!\w)(?:\S*[\w/])?"


def _spellings(name: str) -> list[str]:
    """Patterns for a name with or without its accents, whatever joins its words: `no-mans-sky`, `NoMansSky`."""
    plain = unicodedata.normalize("NFKC", re.sub("[™®©]", "", name))
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", plain) if not unicodedata.combining(c))
    patterns = []
    for form in dict.fromkeys((unicodedata.normalize("NFKC", name), plain, unaccented)):
        words = WORD.findall(form)
        longest_gap = max(4, *map(len, WORD.split(form)))
        pattern = f"{SEPARATOR}{{0,{longest_gap}}}".join(words) if words else re.escape(form)
        if len("".join(words)) < SHORT_NAME:
            pattern = WORD_EDGE + pattern + WORD_EDGE
        if form.strip():  # `run-1` is not the start of `run-12`, nor `1-a` the end of `21-a`
            patterns.append(r"(?<!\d)" * form[0].isdigit() + pattern + r"(?!\d)" * form[-1].isdigit())
    return patterns


def _read_key(key_file: Path) -> _Key:
    if not key_file.exists():
        return _Key(secret=secrets.token_hex(32))
    try:
        return _Key.model_validate_json(key_file.read_bytes())
    except ValidationError as error:
        raise UsageError(
            f"{key_file}: not an anonymizing key; restore it from a backup, or delete it and get new labels"
        ) from error


def _save_key(key: _Key, key_file: Path) -> None:
    draft = key_file.with_name(f"{key_file.name}.new")
    draft.touch(mode=0o600)
    with draft.open("w", encoding="utf-8") as file:
        file.write(key.model_dump_json(indent=2))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(key_file)
