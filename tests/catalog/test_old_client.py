"""DuckDB 1.1.0, the oldest client that the manual promises, reads what we do."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import copy_tables, replacing
from gamerec_platform.model.settings import MotionSettings

pytestmark = pytest.mark.installs
OLDEST = "1.1.0"
READ_EVERYTHING = """
import pickle, sys, duckdb

db = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
names = [name for (name,) in db.execute("show tables").fetchall()]
rows = {name: sorted(map(repr, db.execute(f"from {name}").fetchall())) for name in names}
pickle.dump((duckdb.__version__, rows), sys.stdout.buffer)
"""


def read_everything(path, **variables):
    call = [sys.executable, "-c", READ_EVERYTHING, path]
    return pickle.loads(subprocess.check_output(call, env=os.environ | variables))


@pytest.fixture(scope="module")
def read_by_both(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("duckdb"), Path(sys.executable).with_name("uv")
    install = [uv, "pip", "install", "--quiet", "--python", sys.executable, "--target", folder, f"duckdb=={OLDEST}"]
    subprocess.run(install, check=True)

    def read(path):
        (version, theirs), (_, ours) = read_everything(path, PYTHONPATH=str(folder)), read_everything(path)
        assert version == OLDEST
        assert theirs.keys() == ours.keys()
        assert [name for name in ours if theirs[name] != ours[name]] == []
        return theirs

    return read


def test_a_full_catalog_and_its_published_copy(read_by_both, simulated_catalog, tmp_path):
    assert read_by_both(simulated_catalog)["coop_frames"]
    copy_tables(simulated_catalog, tmp_path / "copy.duckdb")
    assert len(read_by_both(tmp_path / "copy.duckdb")["sampled_frames"]) == 400


def test_a_catalog_without_suppliers_or_embeddings_and_its_published_copy(read_by_both, home, tmp_path):
    copy_tables(home / "catalog.duckdb", tmp_path / "copy.duckdb")
    for path in (home / "catalog.duckdb", tmp_path / "copy.duckdb"):
        tables = read_by_both(path)
        assert tables["batch_stats"] and tables["sampled_frames"]


def test_the_demo(read_by_both, demo_home):
    assert all(map(read_by_both(demo_home / "catalog.duckdb").get, ("game_state", "coverage_points", "batch_stats")))


def test_stored_embeddings_can_be_compared(simulated_db):
    similarity = "select min(list_cosine_similarity(rgb_embedding, rgb_embedding)) from samples"
    assert simulated_db.sql(similarity).fetchall() == [(pytest.approx(1),)]


def test_an_empty_catalog(read_by_both, tmp_path):
    build_catalog(tmp_path / "catalog.duckdb", {}, MotionSettings())
    assert read_by_both(tmp_path / "catalog.duckdb")["sessions"] == []


def test_a_long_table_with_lists_in_only_one_row_group(read_by_both, tmp_path):
    rows = 2 * 122_880 + 100
    with replacing(tmp_path / "long.duckdb") as db:
        db.execute(f"create table long as select range as n, if(n = 5, ['five'], null) from range({rows}) order by -n")
    assert len(read_by_both(tmp_path / "long.duckdb")["long"]) == rows
