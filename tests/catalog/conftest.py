import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import MotionSettings
from tests.simulated import simulate


@pytest.fixture(scope="session")
def simulated_sources(tmp_path_factory):
    """Their paths hold what SQL, a glob or Hive partitioning would take for syntax."""
    return simulate(tmp_path_factory.mktemp("sources") / "it's [a]*?" / "session_id=x")


@pytest.fixture(scope="session")
def simulated_catalog(simulated_sources, tmp_path_factory):
    path = tmp_path_factory.mktemp("home") / "it's a catalog.duckdb"
    build_catalog(path, simulated_sources, MotionSettings())
    return path


@pytest.fixture
def simulated_db(simulated_catalog):
    with open_catalog(simulated_catalog) as db:
        yield db
