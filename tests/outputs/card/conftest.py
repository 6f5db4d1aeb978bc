import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.model.settings import MotionSettings, Settings
from gamerec_platform.outputs.card.folder import write_card
from tests.simulated import NEW, OLD, images_of, simulate


@pytest.fixture(scope="session")
def card_sources(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("sources"), titles=3, sessions=9, samples=200)


@pytest.fixture(scope="session")
def card_catalog(card_sources, tmp_path_factory):
    path = tmp_path_factory.mktemp("home") / "catalog.duckdb"
    build_catalog(path, card_sources, MotionSettings())
    return path


@pytest.fixture(scope="session")
def card_folder(card_catalog, card_sources, tmp_path_factory):
    out = tmp_path_factory.mktemp("card")
    return write_card(card_catalog, out, NEW, OLD, Settings(), images_of(card_sources), None).parent
