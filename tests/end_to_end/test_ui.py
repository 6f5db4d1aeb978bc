"""`gamerec ui` in a real browser."""

import re
import socket

import psutil

from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.orchestration.instance import open_instance
from gamerec_platform.orchestration.runs import is_of_a_session, partition_in
from gamerec_platform.store.home import Home
from tests import servers
from tests.browser import browser_page  # noqa: F401
from tests.commands import EXECUTABLE, gamerec, query

PATIENCE_MS = 180_000


def page_at(browser_page, address):  # noqa: F811
    page = browser_page.context.browser.new_page()  # Errors in Dagster's own scripts are not ours to fail on.
    page.set_default_timeout(PATIENCE_MS)
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    return page


def processes_in(home):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(home)]


def test_materialize_all_leads_to_the_card_and_a_killed_ui_leaves_nothing_behind(delivery, tmp_path, browser_page):  # noqa: F811
    (home := tmp_path / "home").mkdir()
    (home / "gamerec.toml").write_text("samples.at_least = 2")
    own = Home.for_run(home).establish()
    register(own, discover([str(delivery / "flat")], own.settings, own.storage), "default")
    port = servers.free_port()
    page = page_at(browser_page, address := f"http://{servers.HOST}:{port}")

    with servers.started([EXECUTABLE, "ui", "--home", home, "--port", port], tmp_path / "ui.log", port) as ui:
        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.get_by_role("button", name="All", exact=True).click()
        with page.expect_response(re.compile("LaunchPartitionBackfill")) as launch:
            page.get_by_role("button", name=re.compile("Launch.*backfill")).click()
        assert "LaunchBackfillSuccess" in launch.value.text()
        page.close()

        servers.wait_for((home / "cards/default/README.md").exists, "the card", 900)
        assert query(home, "select distinct title from title_contributions") == [("Bricks",)]
        with open_instance(own) as instance:
            of_sessions = [run for run in instance.get_runs() if is_of_a_session(run)]
        assert [partition_in(run) for run in of_sessions] == ["flat"]
        assert f"is serving this home, at {address}" in gamerec("ui", "--home", home, "--port", port + 1, status=2).err

        # One session is then materialized by hand, and a sensor takes it to the catalog.
        (log := delivery / "flat" / "clip.jsonl").write_text(log.read_text().replace('"W"', '"S"'))
        page = page_at(browser_page, address)
        page.goto(f"{address}/locations/gamerec_platform.definitions/jobs/session_job")
        page.get_by_text("recordings", exact=True).first.wait_for()
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.get_by_text("Select a partition or create one").click()
        page.get_by_text("flat", exact=True).first.click()
        page.get_by_text("Launch runs to materialize").click()  # This closes the list.
        with page.expect_response(re.compile("LaunchPipelineExecution")) as launch:
            page.get_by_role("button", name="Launch 1 run").click()
        assert "LaunchRunSuccess" in launch.value.text()
        page.close()
        held = "select keys from frames where session_id = 'flat' and frame = 12"
        servers.wait_for(lambda: query(home, held) == [(["S"],)], "the run and then the sensor", 400)

        assert len(processes_in(home)) > 2
        ui.kill()
        servers.wait_for(lambda: not processes_in(home), "the end of the UI's children", 60)


def test_a_busy_port_starts_nothing(home):
    with socket.create_server((servers.HOST, 0)) as taken:
        refusal = gamerec("ui", "--home", home, "--port", taken.getsockname()[1], status=2).err
    assert "choose another --port" in refusal and not processes_in(home)


def test_a_folder_that_is_no_home_says_how_to_begin(tmp_path):
    assert "gamerec demo && gamerec ui" in gamerec("ui", "--home", tmp_path, status=2).err
    assert not list(tmp_path.iterdir())
