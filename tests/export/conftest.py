"""One audited delivery for all the tests of the export. A test that changes its files puts them back."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import gamerec
from tests.export.burned import record
from tests.export.reading import export

SETTINGS = """
[[coop]]
sessions = ["marble-sixty", "quarry-broken"]
"""


@dataclass(frozen=True)
class Audited:
    home: Path
    sources: Path
    truth: dict


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    home, sources = folder / "home", folder / "delivery"
    truth = record(sources)
    home.mkdir()
    (home / "gamerec.toml").write_text(SETTINGS)
    gamerec("run", sources, "--home", home, "--no-embed", "--repair", status=0)
    return Audited(home, sources, truth)


@pytest.fixture(scope="session")
def shards(audited, tmp_path_factory):
    """The release as WebDataset with depth, at the size of its sources."""
    export(audited.home, out := tmp_path_factory.mktemp("shards"), depth=True, size=None)
    return out


@pytest.fixture(scope="session")
def episodes(audited, tmp_path_factory):
    """The same as LeRobot."""
    export(audited.home, out := tmp_path_factory.mktemp("episodes"), format="lerobot", depth=True, size=None)
    return out


@pytest.fixture
def video(audited):
    """One session's source video, to spoil, and a function that restores it."""
    path = audited.sources / "quarry-broken" / "video.mp4"
    content, status = path.read_bytes(), path.stat()

    def restore():
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    yield path, restore
    restore()
