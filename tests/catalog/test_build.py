import pickle
import shutil
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.checks import CheckFailed
from gamerec_platform.catalog.database import copy_tables, open_catalog, replacing
from gamerec_platform.catalog.models import load_models
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.settings import MotionSettings
from tests.simulated import table

VIEWS = {"frames", "input_events", "game_events", "game_state", "coop_frames", "embeddings", "samples"}
VIEWS |= {f"telemetry_{kind}" for kind in ("inventory", "quest", "ability", "gameclock", "annotation")}


def names(db, kind):
    return {name for (name,) in db.execute(f"select {kind}_name from duckdb_{kind}s() where not internal").fetchall()}


def contents(db):
    return {name: db.execute(f"from {name}").fetchall() for name in names(db, "table")}


def comments(db):
    query = """select table_name, tables.comment, column_name, columns.comment
               from duckdb_tables() as tables join duckdb_columns() as columns using (table_name) order by all"""
    return db.execute(query).fetchall()


def test_only_frames_events_and_vectors_are_in_views(simulated_db):
    assert names(simulated_db, "view") == VIEWS
    assert names(simulated_db, "table") == {model.name for model in load_models() if model.layer == "marts"} - VIEWS


def test_models_come_after_what_they_read():
    models = {model.name: model for model in load_models()}
    order = list(models)
    assert all(order.index(parent) < order.index(name) for name in order for parent in models[name].models)
    assert models["sampled_frames"].sources == ("embeddings", "samples")
    assert models["release_sessions"].models == ("release_members",)


def test_a_second_build_is_identical_whatever_the_order_of_its_sources(simulated_sources, simulated_db, tmp_path):
    counts = build_catalog(
        tmp_path / "again.duckdb", {name: given[::-1] for name, given in simulated_sources.items()}, MotionSettings()
    )
    assert (counts["sessions"], counts["samples"]) == (12, 400)
    with open_catalog(tmp_path / "again.duckdb") as again:
        assert contents(again) == contents(simulated_db)


def test_the_file_is_in_the_format_of_duckdb_1_0_and_opens_read_only(simulated_catalog, simulated_db):
    assert int.from_bytes(simulated_catalog.read_bytes()[12:20], "little") == 64
    assert simulated_db.execute("select current_setting('autoinstall_known_extensions')").fetchone() == (False,)
    with pytest.raises(duckdb.Error, match="read-only"):
        simulated_db.execute("delete from sessions")


def test_the_published_copy_has_the_tables_with_their_comments(simulated_catalog, simulated_db, tmp_path):
    copy_tables(simulated_catalog, tmp_path / "copy.duckdb")
    with open_catalog(tmp_path / "copy.duckdb") as copy:
        assert not names(copy, "view")
        assert contents(copy) == contents(simulated_db)
        assert comments(copy) == comments(simulated_db)


def test_every_check_can_fail_and_the_last_good_catalog_stays(simulated_sources, simulated_catalog, tmp_path):
    path = shutil.copy(simulated_catalog, tmp_path / "catalog.duckdb")
    audits = simulated_sources["audits"].to_pylist()
    ids = [audit["session_id"] for audit in audits]
    audits[0]["sync_status"], audits[1]["frames"] = "fine", 1
    broken = simulated_sources | {
        "audits": table("audits", audits),
        "releases": table("releases", release=["v2", "v2"]),
        "terrain_prompts": table("terrain_prompts", terrain=["cave"], embedding=[[1.0]]),
    }
    with pytest.raises(CheckFailed, match=rf"kept_sessions_have_every_frame \({ids[1]}\)") as failure:
        build_catalog(path, broken, MotionSettings())

    offenders = pickle.loads(pickle.dumps(failure.value)).offenders
    assert offenders.keys() >= {model.name for model in load_models() if model.layer == "checks"}
    assert offenders["only_kept_sessions_have_tables"] == offenders["sessions_have_a_verdict"] == [ids[0]]
    assert (offenders["members_have_a_release"], offenders["releases_are_unique"]) == (["v1"], ["v2"])
    assert path.read_bytes() == simulated_catalog.read_bytes()


def test_a_missing_file_fails_the_step_and_names_the_model(tmp_path):
    with pytest.raises(StepError, match=r"(?s)frames failed.*gone\.parquet"):
        build_catalog(tmp_path / "catalog.duckdb", {"frames": [tmp_path / "gone.parquet"]}, MotionSettings())
    with pytest.raises(UsageError, match="no catalog"):
        open_catalog(tmp_path / "catalog.duckdb")


def test_a_misspelt_source_is_refused(tmp_path):
    with pytest.raises(ValueError, match="sample"):
        build_catalog(tmp_path / "catalog.duckdb", {"sample": pa.table({})}, MotionSettings())


def python(script, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], text=True, **options)


def write_answer(path, answer):
    with replacing(path) as db:
        db.execute(f"create table answers as select {answer} as answer")


def read_answers(path):
    with open_catalog(path) as db:
        return db.execute("from answers").fetchall()


def test_a_killed_build_and_a_leftover_log_do_no_harm(tmp_path):
    path = tmp_path / "catalog.duckdb"
    write_answer(path, 1)
    killed = """if True:
        import os, sys, duckdb, pathlib
        from gamerec_platform.catalog.database import replacing
        assert not {"matplotlib", "dagster"} & sys.modules.keys()
        analyst = duckdb.connect(sys.argv[1])
        analyst.execute("insert into answers values (7)")
        with replacing(pathlib.Path(sys.argv[1])) as db:
            db.execute("create table answers as select 2")
            os.kill(os.getpid(), 9)"""
    assert python(killed, path).wait() == -9
    assert path.with_name("catalog.duckdb.wal").exists()
    assert read_answers(path) == [(1,), (7,)]
    write_answer(path, 3)
    assert read_answers(path) == [(3,)]
    assert {found.name for found in tmp_path.iterdir()} <= {"catalog.duckdb", ".catalog.duckdb.lock"}


def test_an_analyst_who_holds_the_catalog_does_not_block_a_build(tmp_path):
    path = tmp_path / "catalog.duckdb"
    write_answer(path, 1)
    holder = """if True:
        import sys, duckdb
        db = duckdb.connect(sys.argv[1])
        input("open\\n")
        print(db.sql("from answers").fetchall())"""
    with python(holder, path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        analyst.stdout.readline()
        write_answer(path, 2)
        assert read_answers(path) == [(2,)]
        assert analyst.communicate("\n")[0].strip() == "[(1,)]"
