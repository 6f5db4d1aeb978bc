"""One audited delivery for all the tests of the export. A test that changes its files puts them back."""

import os
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.steps.declaration import Effort
from gamerec_platform.steps.scan import step as scan
from gamerec_platform.steps.scan.media_pass import scan_media
from gamerec_platform.store.home import Home
from tests.outputs.export.burned import record
from tests.outputs.export.exporting import export
from tests.steps.audit.homes import make_steps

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
    run_in_this_process(Home.for_run(home).establish(), sources)
    return Audited(home, sources, truth)


def run_in_this_process(home, sources):
    """What `gamerec run --repair --no-embed` does, without the seconds that Dagster and its children take to start."""
    plan = register(home, discover([str(sources)], home.settings, home.storage), "default", repair=True)
    with patch.object(scan, "scan_in_child", lambda job, *_: scan_media(job)):
        for session in plan.records.values():
            make_steps(SessionSteps(home, session, Effort(decoder_threads=1)))
    CatalogStep(Snapshot.live(home)).ensure()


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
