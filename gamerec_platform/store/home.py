"""The folder that holds all that gamerec derives, and the settings that go with it."""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock

from gamerec_platform.model.errors import FormatVersionError, UsageError
from gamerec_platform.model.labels import Label
from gamerec_platform.model.recording import Frozen
from gamerec_platform.model.settings import SessionSettings, Settings, lies_in, load_settings
from gamerec_platform.store.documents import Documents
from gamerec_platform.store.location import LocalLocation, Location
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import (
    Failure,
    History,
    Labels,
    Ledger,
    Release,
    Removal,
    Selection,
    SessionRecord,
    Splits,
    Written,
)
from gamerec_platform.store.storage import S3Client, Storage, local_path, plain_s3_client

FORMAT_VERSION = 3
HOME_MARKER = "gamerec-home.json"
SETTINGS_FILE, LAST_SETTINGS, SHARED_SETTINGS = "gamerec.toml", "last-settings.json", "shared-settings.json"
HOME_VARIABLE, CONFIG_VARIABLE, DEFAULT_HOME = "GAMEREC_HOME", "GAMEREC_CONFIG", "gamerec-home"


class _LastSettings(Frozen):
    """A settings file outside the home that the last run was given, and a copy for when that file is gone."""

    config: Path
    settings: Settings


class Home:
    def __init__(self, path: Path, settings: Settings, config: Path | None, s3_client: S3Client) -> None:
        self.path, self.settings, self.config = path, settings, config
        self.storage = Storage(settings.storage, s3_client)
        self.store = self.storage.locate(settings.storage.store or path / "store")
        self.outputs = self.store / "outputs"
        self.sessions = Documents(self.store / "sessions", SessionRecord)
        self.ledgers = Documents(self.store / "ledgers", Ledger)
        self.failures = Documents(self.store / "failures", Failure)
        self.releases = Documents(self.store / "releases", Release)
        self.selections = Documents(self.store / "selections", Selection)
        self.histories = Documents(self.store / "histories", History)
        self.removals = Documents(self.store / "removals", Removal)
        self.written = Documents(self.store / "written", Written)
        self.splits = Documents(self.store / "splits", Splits)
        self.labels = Documents(self.store / "labels", Labels)
        self.catalog = path / "catalog.duckdb"
        self._session_settings: dict[Hashable, SessionSettings] = {}
        _check_format(self.store)

    @classmethod
    def for_run(cls, path: str | Path, config: Path | None = None, s3_client: S3Client = plain_s3_client) -> Self:
        """With the settings of `config`, else of the home's own file, else the defaults. Nothing is written yet."""
        path = local_path(path)
        try:
            str(path).encode()
        except UnicodeEncodeError as error:
            raise UsageError(f"{path}: a home's path must be UTF-8, or DuckDB cannot open its catalog") from error
        _check_format(LocalLocation(path))
        return cls(path, load_settings(config or _own_settings(path)), config and config.resolve(), s3_client)

    def establish(self) -> Self:
        """Make the home if it is new, and remember where its settings come from."""
        if not all(map(_check_format, self._marked)):
            self.mark_format(self.format_version())
        last = LocalLocation(self.path / LAST_SETTINGS)
        if self.config and self.config != self.path / SETTINGS_FILE:
            settings = self.settings.model_copy(update={"cluster": None})  # its addresses hold passwords
            last.write_bytes(_LastSettings(config=self.config, settings=settings).model_dump_json().encode())
        else:
            last.delete()
        return self

    @classmethod
    def open(cls, path: str | Path, config: Path | None = None, s3_client: S3Client = plain_s3_client) -> Self:
        """For all other commands: without `config`, the settings come from where the last run's did."""
        path = local_path(path)
        if not is_home(path):
            raise UsageError(f"{path} is not a gamerec home. Make one with `gamerec run`, or name yours with --home.")
        if config is None and (path / LAST_SETTINGS).exists():
            last = _LastSettings.model_validate_json((path / LAST_SETTINGS).read_bytes())
            if not last.config.exists():
                return cls(path, last.settings, None, s3_client)
            config = last.config
        return cls(path, load_settings(config or _own_settings(path)), config and config.resolve(), s3_client)

    def format_version(self) -> int:
        """Of the store, which homes may share. Format 1 marked no local store, so a backup of one has no mark."""
        marked = _check_format(self.store) or _check_format(LocalLocation(self.path))
        return marked or (1 if self.sessions.keys() else FORMAT_VERSION)

    def mark_format(self, version: int) -> None:
        for folder in self._marked:
            (folder / HOME_MARKER).write_bytes(json.dumps({"format_version": version}).encode())

    @property
    def _marked(self) -> list[Location]:
        return [self.store, LocalLocation(self.path)]

    @property
    def is_remote(self) -> bool:
        return not isinstance(self.store, LocalLocation)

    def share_settings(self) -> None:
        """With the workers, whose own settings need only say how to reach the store and the cluster."""
        (self.store / SHARED_SETTINGS).write_bytes(self.settings.model_dump_json(exclude={"cluster"}).encode())

    def with_shared_settings(self) -> Self:
        if self.settings.cluster is None:
            return self
        shared = Settings.model_validate_json((self.store / SHARED_SETTINGS).read_bytes())
        own = {"storage": self.settings.storage, "cluster": self.settings.cluster}
        return type(self)(self.path, shared.model_copy(update=own), self.config, self.storage.s3_client)

    def settings_today(self, record: SessionRecord) -> SessionSettings:
        """Sessions of one delivery, layout and title have the same, so those are worked out once."""
        recording, known = record.recording, record.settings.delivery
        holders = [name for name, each in self.settings.deliveries.items() if lies_in(recording.source, each.path)]
        kind = recording.layout, recording.title, known, *holders
        if kind not in self._session_settings:
            settings = self.settings.for_session(recording.source, recording.layout, recording.title, known)
            self._session_settings[kind] = settings
        return self._session_settings[kind]

    def restricted(self, record: SessionRecord) -> SessionRecord:
        """The record, with the restrictions that today's settings add or lift."""
        title = self.settings_today(record).title
        return record.having(restrictions=record.restrictions.under(self.settings, record.recording.source, title))

    def restricted_session(self, session_id: str) -> SessionRecord:
        """A restriction is stored by the first command that sees it, so that it holds without a run."""
        stored = self.session(session_id)
        if self.restricted(stored) == stored:
            return stored
        with self.lock("records"):  # The sensor may have changed the record since it was read.
            self.sessions.put(session_id, record := self.restricted(self.session(session_id)))
        return record

    def restricted_sessions(self) -> dict[str, SessionRecord]:
        """The same for every session, by id."""
        return {
            each.session_id: each if self.restricted(each) == each else self.restricted_session(each.session_id)
            for each in self.sessions.all()
        }

    def labels_of(self, session_id: str) -> tuple[Label, ...]:
        stored = self.labels.get(session_id)
        return stored.labels if stored else ()

    def was_removed(self, session_id: str) -> bool:
        return self.removals.get(Removal.name_of(session_id)) is not None

    def output(self, path: str) -> Output:
        return Output(self.outputs, path)

    def lock(self, name: str) -> BaseFileLock:
        """Between processes and threads on this machine. The system frees it when its holder dies."""
        return FileLock(self.path / "locks" / f"{name}.lock", is_singleton=True)

    def release(self, name: str) -> Release:
        if release := self.releases.get(name):
            return release
        known = ", ".join(release.name for release in self.releases.all()) or "none"
        raise UsageError(f"there is no release named {name!r}; the releases are: {known}")

    def selection(self, name: str) -> Selection:
        if selection := self.selections.get(name):
            return selection
        known = ", ".join(selection.name for selection in self.selections.all()) or "none"
        raise UsageError(f"there is no selection named {name!r}; the selections are: {known}")

    def session(self, session_id: str) -> SessionRecord:
        if record := self.sessions.get(session_id):
            return record
        raise UsageError(f"there is no session {session_id!r} in {self.path}; `gamerec status` lists them")


def is_home(path: Path) -> bool:
    """A backup of a format 1 store has no mark."""
    return bool(_check_format(LocalLocation(path))) or (path / "store" / "sessions").is_dir()


def _own_settings(path: Path) -> Path | None:
    return path / SETTINGS_FILE if (path / SETTINGS_FILE).exists() else None


def _check_format(folder: Location) -> int | None:
    """Its format version, if this is a home already."""
    marker = folder / HOME_MARKER
    if marker.stat() is None:
        return None
    try:
        version = int(json.loads(marker.read_bytes())["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise FormatVersionError(f"{marker.uri} is damaged: it gives no format version") from error
    if version > FORMAT_VERSION:
        raise FormatVersionError(
            f"{folder.uri} has format version {version}, and this gamerec reads up to {FORMAT_VERSION}; upgrade it"
        )
    return version
