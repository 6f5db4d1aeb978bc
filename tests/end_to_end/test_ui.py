"""`gamerec ui` in a real browser."""

import re

from playwright.sync_api import expect

from tests import servers
from tests.browser import browser_page  # noqa: F401
from tests.commands import EXECUTABLE, gamerec, outputs, query, redone

PATIENCE_MS = 180_000


def test_a_partition_is_materialized_in_the_browser_and_the_catalog_follows(home, delivery, tmp_path, browser_page):  # noqa: F811
    (home / "gamerec.toml").write_text(f"[deliveries.all]\npath = '{delivery}'\ntrainable = false")  # needs no model
    log, before, port = delivery / "flat" / "clip.jsonl", outputs(home), servers.free_port()
    log.write_text(log.read_text().replace('"W"', '"S"'))
    address = f"http://{servers.HOST}:{port}"
    page = browser_page.context.browser.new_page()  # errors in Dagster's own scripts are not ours to fail on
    page.set_default_timeout(PATIENCE_MS)
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())

    with servers.started([EXECUTABLE, "ui", "--home", home, "--port", port], tmp_path / "ui.log", port):
        page.goto(f"{address}/locations/gamerec_platform.definitions/jobs/session_job")
        expect(page.get_by_text("recordings", exact=True).first).to_be_visible(timeout=PATIENCE_MS)
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.get_by_text("Select a partition or create one").click()
        page.get_by_text("flat", exact=True).first.click()
        page.get_by_text("Launch runs to materialize").click()  # closes the list
        with page.expect_response(re.compile("LaunchPipelineExecution")) as launch:
            page.get_by_role("button", name="Launch 1 run").click()
        assert "LaunchRunSuccess" in launch.value.text()
        page.close()

        held = "select keys from frames where session_id = 'flat' and frame = 12"
        servers.wait_for(lambda: query(home, held) == [(["S"],)], "the run and then the sensor", 400)
        assert f"is serving this home, at {address}" in gamerec("ui", "--home", home, "--port", port + 1, status=2).err
    assert {session for step, session in redone(home, before) if step == "streams"} == {"flat"}


def test_a_folder_that_is_no_home_says_how_to_begin(tmp_path):
    assert "gamerec demo && gamerec ui" in gamerec("ui", "--home", tmp_path, status=2).err
    assert not list(tmp_path.iterdir())
