"""Any path works, nothing is written beside it, and Dagster's telemetry stays off."""

import json
import os
import re
import shutil
import urllib.request

import dagster as dg
import pytest

from gamerec_platform.orchestration.instance import HEADER, open_instance
from gamerec_platform.store.home import Home
from tests import servers
from tests.commands import EXECUTABLE, gamerec, query

AWKWARD = """a [b] *?x=1 %20 %s #' " {c,d} ${HOME} ;:& é東京🎮"""
OWN_SETTINGS = "# mine\ntelemetry:\n  enabled: true\nretention:\n  sensor:\n    purge_after_days: 3"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The user's own folder, where Dagster's telemetry would keep its log."""
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(folder)
    return folder


def history(home):
    with open_instance(Home.open(home)) as instance:
        assert not instance.telemetry_enabled
        return {run.run_id: len(instance.all_logs(run.run_id)) for run in instance.get_runs()}


@pytest.mark.parametrize("odd", [AWKWARD, "back\\slash [1]"])
def test_every_command_takes_awkward_paths(odd, delivery, tmp_path, user):
    parent = tmp_path / "parent"
    source, home, out = (parent / f"{odd} {name}" for name in ("source", "home", "out"))
    shutil.copytree(delivery, source)
    assert "withheld" in gamerec("run", source, "--home", home, "--no-embed", status=0).out
    for command in (
        ["release", "cut", "few", "--where", "session_id in (select session_id from frames)"],
        ["card", "--out", out / "card"],
        ["inspect", "late", "--out", out / f"{odd}.html"],
        ["export", "--format", "webdataset", "--clip-seconds", 1, "--out", out / "webdataset"],
        ["export", "--format", "lerobot", "--clip-seconds", 1, "--out", out / "lerobot"],
        ["remove", "late"],
        ["clean"],
    ):
        gamerec(*command, "--home", home, status=0)
    assert "240" in gamerec("sql", "select count(*) from frames", "--home", home, status=0).out
    assert (out / "card" / "README.md").exists() and list(out.rglob("*.tar")) and list(out.rglob("*.mp4"))
    assert min(history(home).values()) > 0
    assert set(parent.iterdir()) == {source, home, out}
    assert not [path for path in user.iterdir() if path.name not in (".cache", ".config")]  # Matplotlib's fonts


@pytest.mark.parametrize("name", ["home[1]", "home?", "home*", "home%31"])
def test_a_home_is_not_mistaken_for_its_neighbour(name, home, delivery, tmp_path, user):
    neighbour = shutil.copytree(home, tmp_path / "home1")
    (neighbour / "dagster" / "dagster.yaml").write_text("not_a_setting: 1")
    before = {path: path.stat().st_mtime_ns for path in neighbour.rglob("*")}
    gamerec("run", delivery / "flat", "--home", tmp_path / name, "--no-embed", status=0)
    assert query(tmp_path / name, "select distinct session_id from frames") == [("flat",)]
    assert history(tmp_path / name).keys().isdisjoint(history(home))
    assert {path: path.stat().st_mtime_ns for path in neighbour.rglob("*")} == before


def test_a_home_whose_path_is_not_utf_8_is_refused_before_any_work(delivery, tmp_path):
    home = tmp_path / os.fsdecode(b"caf\xe9")
    assert "must be UTF-8" in gamerec("run", delivery, "--home", home, status=2).err
    assert not home.exists()


def test_history_survives_a_move_to_an_awkward_path(home, tmp_path):
    before = history(home)
    assert before and history(home.rename(tmp_path / AWKWARD)) == before


def test_history_in_dagsters_default_layout_is_kept(tmp_path):
    home = Home.for_run(tmp_path / "home[1]").establish().path
    (home / "dagster").mkdir()
    with dg.DagsterInstance.local_temp(str(home / "dagster"), {"telemetry": {"enabled": False}}) as instance:
        result = dg.materialize([dg.asset(lambda: None, name="anything")], instance=instance)
        events = len(instance.all_logs(result.run_id))
    (home / "dagster" / "dagster.yaml").write_text(HEADER)
    assert events and history(home) == {result.run_id: events}


@pytest.mark.parametrize("own", [OWN_SETTINGS, "", "# nothing"])
def test_a_users_own_dagster_yaml_is_kept_but_for_telemetry(own, tmp_path):
    home = Home.for_run(tmp_path / "home").establish().path
    history(home)
    (file := home / "dagster" / "dagster.yaml").write_text(own)
    history(home)
    silenced = file.read_text()
    history(home)
    assert silenced.startswith(own) and file.read_text() == silenced


def test_a_dagster_yaml_that_cannot_be_silenced_is_refused(home):
    (home / "dagster" / "dagster.yaml").write_text("{telemetry: {enabled: true}}")
    assert "dagster.yaml: cannot turn telemetry off" in gamerec("remove", "flat", "--home", home, status=2).err


def test_the_ui_runs_a_session_in_an_awkward_home_without_telemetry(delivery, tmp_path, user):
    home, port = tmp_path / "parent" / AWKWARD, servers.free_port()
    gamerec("run", delivery / "late", "--home", home, "--no-embed", status=0)
    own = home / "dagster" / "dagster.yaml"
    own.write_text(own.read_text().removeprefix(HEADER).replace("enabled: false", "enabled: true"))
    watch = f"[[watch]]\nsource = {json.dumps(str(delivery / 'flat'))}\nembed = false\nsettle_s = 0"
    (home / "gamerec.toml").write_text(watch)

    with servers.started([EXECUTABLE, "ui", "--home", home, "--port", port], tmp_path / "ui.log", port):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert re.search(r'"telemetryEnabled":\s*"?false', direct.open(f"http://{servers.HOST}:{port}").read().decode())
        servers.wait_for(lambda: list(home.glob("store/outputs/frame_tables/flat/*/manifest.json")), "the sensor", 400)
    assert list(home.parent.iterdir()) == [home]
    assert not list(tmp_path.rglob("event.log")) and not (user / ".dagster").exists()
