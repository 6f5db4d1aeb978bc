"""One play, recorded on time, lagging and drifting, in a home that `run --repair` made. Import `repaired` to use it."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from tests.commands import gamerec
from tests.recorder.engine_layout import engine
from tests.recorder.media import sha256, write_json
from tests.recorder.screen_layouts import clip
from tests.recorder.stock import drifting, shrunk, take

SHIFTS = {"pose": 4, "input": -9, "depth": 6}


@dataclass(frozen=True)
class Repaired:
    home: Path
    sources: Path
    delivered: dict[str, list]  # `state_of` the sources before the run


def state_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path): [sha256(path), path.stat().st_mtime_ns] for path in files}


@pytest.fixture(scope="session")
def repaired(tmp_path_factory):
    """Made once for all workers: never change it."""
    shared = tmp_path_factory.getbasetemp()
    folder = (shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared) / "repaired"
    home, sources, done = folder / "home", folder / "sources", folder / "delivered.json"
    with FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            engine(sources, shrunk(take("on-time")), crf=20)
            engine(sources, shrunk(take("lagging", **SHIFTS)), crf=20)
            clip(sources, shrunk(take("drifts", input=drifting(8))), crf=20)
            delivered = state_of(sources)
            gamerec("run", sources, "--home", home, "--repair", "--no-embed", status=0)
            write_json(done, delivered)
    return Repaired(home, sources, json.loads(done.read_text()))
