import subprocess
import sys

import duckdb
import pytest

import gamerec_platform as gamerec


def test_a_recording_is_opened_and_audited(delivery):
    recording = gamerec.open_recording(delivery / "deep")
    assert (recording.session_id, recording.title, recording.layout) == ("deep", "Tiles", "engine")
    audit = recording.audit()
    assert (audit.sync_status, audit.lag_frames) == ("certified", {"depth": 0, "pose": 0, "input": 0})
    assert audit.frames["keys"][12].as_py() == ["W"]
    assert set(audit.sync_windows["stream"].to_pylist()) == {"depth", "pose", "input"}
    assert recording.audit(quick=True).sync_status == "unverified"


def test_a_withheld_recording_gives_its_reason_and_no_frames(delivery):
    audit = gamerec.open_recording(str(delivery / "late" / "clip.mp4")).audit()
    assert (audit.sync_status, audit.lag_frames, audit.frames) == ("withheld", {"input": 6}, None)
    assert audit.findings["code"][0].as_py() == "lag_out_of_tolerance"


def test_a_folder_of_many_is_listed_and_not_opened(delivery):
    (delivery / "stray.mp4").touch()
    with pytest.warns(UserWarning, match="stray.mp4 belongs to no session"):
        assert [each.session_id for each in gamerec.find_recordings(delivery)] == ["deep", "flat", "late"]
    (delivery / "stray.mp4").unlink()
    with pytest.raises(gamerec.GamerecError, match="holds 3 sessions"):
        gamerec.open_recording(delivery)


def test_the_catalog_opens_for_reading_only(demo_home):
    with gamerec.open_catalog(demo_home) as db:
        assert db.sql("select count(*) from sessions").fetchall() == [(11,)]
        with pytest.raises(duckdb.Error, match="read-only"):
            db.execute("delete from sessions")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from gamerec_platform.cli.main import main; main(['--help'])", {"numpy", "pyarrow", "pydantic", "av"}),
        ("import gamerec_platform.cli.auditing, gamerec_platform.api", {"dagster", "torch", "umap", "matplotlib"}),
        ("import gamerec_platform.definitions", {"torch", "umap", "matplotlib", "celery"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(code, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not unwanted.intersection(loaded.split())
