"""No verdict outlives the setting that it was reached under."""

import dagster as dg
import pytest

from tests.commands import gamerec, verdicts
from tests.orchestration.daemon import daemon_on
from tests.safety.sessions import SMALL, exported, settings

LENIENT = "audit.input_late_frames = 8\n"


@pytest.fixture
def daemon(delivery, tmp_path, monkeypatch):
    watch = f"[[watch]]\nsource = '{delivery}'\nembed = false\nsettle_s = 0"
    with daemon_on(tmp_path / "home", watch, monkeypatch) as daemon:
        daemon.change_to = lambda lines: settings(daemon.home / "gamerec.toml", lines + watch)
        yield daemon


def settle(daemon):
    daemon.tick(after_s=10_000)
    daemon.tick("stale_releases", after_s=10_000)


def in_dagster(daemon, name):
    asked = dg.AssetRecordsFilter(dg.AssetKey("sync_audit"), asset_partitions=[name])
    (latest,) = daemon.instance.fetch_materializations(asked, limit=1).records
    return latest.asset_materialization.metadata["sync_status"].value


def test_going_back_to_earlier_settings_reaches_dagster_and_the_ledger(daemon, tmp_path):
    for lines, verdict in (("", "withheld"), (LENIENT, "certified"), ("", "withheld")):
        daemon.change_to(lines)
        settle(daemon)
        assert (verdicts(daemon.home)["late"], in_dagster(daemon, "late")) == (verdict, verdict)
    assert daemon.tick(after_s=10_000) == {}

    daemon.change_to("audit.input_early_ms = 140\n")
    assert len(daemon.requests(after_s=10_000)) == 3  # None of these runs is carried out.
    daemon.tick("stale_releases", after_s=10_000)
    assert verdicts(daemon.home)["late"] == "withheld"


def test_a_verdict_whose_setting_is_gone_exports_nothing_until_it_is_reached_again(daemon, tmp_path):
    daemon.change_to(LENIENT)
    settle(daemon)
    assert "late" in exported(daemon.home, tmp_path / "lenient")

    daemon.change_to("")
    call = "export", "--format", "webdataset", *SMALL, "--home", daemon.home, "--out", tmp_path / "between"
    assert "3 awaiting a new audit" in gamerec(*call, status=2).err
    daemon.requests(after_s=10_000)  # The sensor has now seen the change, and its runs are not carried out.
    assert "3 awaiting a new audit" in gamerec(*call, status=2).err
    settle(daemon)
    assert exported(daemon.home, tmp_path / "strict").keys() == {"deep", "flat"}


def test_dagster_hears_of_the_old_verdict_again_after_a_run_that_got_no_further_than_the_audit(daemon):
    settle(daemon)
    daemon.change_to(LENIENT)
    for request in daemon.requests(after_s=10_000):
        daemon.carry_out(request.with_replaced_attrs(asset_selection=[dg.AssetKey("sync_audit")]))
    assert in_dagster(daemon, "late") == "certified"
    daemon.change_to("")
    settle(daemon)
    assert in_dagster(daemon, "late") == "withheld"
