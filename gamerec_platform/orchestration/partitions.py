"""One partition for each session, release and pair of releases. A key is a safe name, never the user's own text."""

import dagster as dg

from gamerec_platform.build.releases import PAIR_SEPARATOR
from gamerec_platform.model.errors import UsageError
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import SessionRecord

SESSIONS = dg.DynamicPartitionsDefinition(name="sessions")
RELEASES = dg.DynamicPartitionsDefinition(name="releases")
PAIRS = dg.DynamicPartitionsDefinition(name="release_pairs")
SELECTIONS = dg.DynamicPartitionsDefinition(name="selections")
SCOPES = {"home": None, "release": RELEASES, "pair": PAIRS}


def session_of(home: Home, key: str) -> SessionRecord:
    if record := home.sessions.by_key(key):
        return record
    raise UsageError(f"no session has the partition key {key!r}; `gamerec run` adds sessions")


def releases_of(home: Home, key: str) -> tuple[str, str | None]:
    """The release, and the one that it is compared against."""
    names = [release.name if (release := home.releases.by_key(part)) else None for part in key.split(PAIR_SEPARATOR)]
    if names[0] is None or names[-1] is None:
        raise UsageError(f"no release has the partition key {key!r}")
    return names[0], names[1] if len(names) > 1 else None


def register_partitions(instance: dg.DagsterInstance, home: Home) -> None:
    releases = home.releases.keys()
    for partitions, keys in ((SESSIONS, home.sessions.keys()), (RELEASES, releases), (PAIRS, releases)):
        add_partitions(instance, partitions, keys)
    add_partitions(instance, SELECTIONS, home.selections.keys())


def add_partitions(instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, keys: list[str]) -> None:
    assert partitions.name
    if new := sorted(set(keys).difference(instance.get_dynamic_partitions(partitions.name))):
        instance.add_dynamic_partitions(partitions.name, new)
