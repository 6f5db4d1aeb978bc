import shutil

import pytest

from tests.commands import gamerec, query
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec

WINDOWS = "select source, motion_class, angular_rate_dps, speed_mps from motion_windows where session_id = ?"


def test_videos_alone_go_through_to_the_card_and_an_export_with_estimated_motion(tmp_path):
    home, cameras = tmp_path / "home", {"first": ("Breach", 90), "topdown": ("Overseer", 60)}
    for rig, (title, fov) in cameras.items():
        record(tmp_path / "posed", Spec(rig, 11, rig, "town", fov, 30, 9))
        (tmp_path / "videos" / title).mkdir(parents=True)
        shutil.copy(tmp_path / f"posed/{rig}/video/prehud.mp4", tmp_path / f"videos/{title}/001.mp4")
    (config := tmp_path / "gamerec.toml").write_text("samples.at_least = 4")
    assert "--layout video" in gamerec("run", tmp_path / "videos", "--home", home, status=2).err

    gamerec("run", tmp_path / "posed", "--home", tmp_path / "truth", "--no-embed", status=0)
    gamerec("run", tmp_path / "videos", "--layout", "video", "--config", config, "--home", home, status=0)
    assert query(home, "select session_id, title, layout, sync_status from sessions") == [
        (f"{title}.001", title, "video", "unverified") for title, _ in cameras.values()
    ]
    assert query(home, "select count(rgb_embedding) from samples") == [(8,)]
    assert query(home, "select count(distinct title) from title_contributions") == [(2,)]
    for rig, (title, _) in cameras.items():
        assert query(home, WINDOWS, f"{title}.001") == [
            ("picture", kind, pytest.approx(rate, rel=0.35, abs=2), None)
            for _, kind, rate, _ in query(tmp_path / "truth", WINDOWS, rig)
        ]

    assert "to process" not in gamerec("run", "--home", home, status=0).err.replace("0 to process", "")
    gamerec("card", "--home", home, status=0)
    assert "estimated from the picture" in (home / "cards/default/README.md").read_text("utf-8")
    flags = ("--format", "webdataset", "--clip-seconds", 2, "--include-unverified")
    gamerec("export", "--home", home, "--out", tmp_path / "clips", *flags, status=0)
    assert list((tmp_path / "clips").rglob("*.tar"))
