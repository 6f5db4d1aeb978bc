"""What every test shares."""

import importlib.util
import os
import shutil

import pytest
from filelock import FileLock

from tests import servers
from tests.commands import gamerec
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip

os.environ |= servers.CREDENTIALS
for variable in ("GAMEREC_HOME", "GAMEREC_CONFIG", "AWS_PROFILE", "AWS_SESSION_TOKEN", "DAGSTER_HOME"):
    os.environ.pop(variable, None)

# Torch loads Triton along with the model. If Mesa has drawn by then, Triton binds to Mesa's LLVM and crashes.
if importlib.util.find_spec("triton"):
    importlib.import_module("triton")

SLOW_FIXTURES = {"demo_home", "delivery", "audited", "browser_page", "card_folder"}


@pytest.hookimpl(tryfirst=True)  # before -m picks by mark
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) or item.path.parent.name in ("end_to_end", "safety"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    """The home of `gamerec demo`, with the real model. It is made once for all workers: copy it to change it."""
    shared = tmp_path_factory.getbasetemp()
    home = (shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared) / "demo-home"
    with FileLock(home.with_suffix(".lock")):
        if not (home / "cards" / "v2" / "README.md").exists():
            gamerec("demo", "--home", home, status=0)
    return home


@pytest.fixture(scope="session")
def _small_delivery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delivery")
    engine(folder, panning("deep", "Tiles", seed=1), crf=20)
    clip(folder, panning("flat", "Bricks", seed=2), crf=20)
    clip(folder, panning("late", "Bricks", seed=3, input_lag=6), crf=20)
    return folder


@pytest.fixture
def delivery(_small_delivery, tmp_path):
    """Three short sessions: `deep` (engine) and `flat` (clip) are sound, and the input of `late` (clip) is late."""
    return shutil.copytree(_small_delivery, tmp_path / "delivery")


@pytest.fixture(scope="session")
def _first_run(tmp_path_factory):
    """Where a worker keeps the home that `home` gives copies of."""
    return tmp_path_factory.mktemp("first-run") / "home"


@pytest.fixture
def tmp_path(tmp_path, tmp_path_factory, request):
    """A home knows its own path and its sources', so the tests that share one all get the same folder, emptied."""
    if "_first_run" not in request.fixturenames:
        return tmp_path
    shutil.rmtree(stage := tmp_path_factory.getbasetemp() / "stage", ignore_errors=True)
    stage.mkdir()
    return stage


@pytest.fixture
def home(delivery, tmp_path, _first_run):
    """`delivery` after one run without the model."""
    if _first_run.exists():
        return shutil.copytree(_first_run, tmp_path / "home")
    gamerec("run", delivery, "--home", tmp_path / "home", "--no-embed", status=0)
    shutil.copytree(tmp_path / "home", _first_run)
    return tmp_path / "home"
