"""Whatever stops a run, the next one ends with the catalog of a clean run. GAMEREC_TEST_KILLS sets the kills."""

import os
import random
import resource
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.scan.decoders import scan_in_child
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.store.storage import Storage
from tests import servers
from tests.catalogs import assert_same, contents
from tests.commands import EXECUTABLE, gamerec, outputs

KILLS = int(os.environ.get("GAMEREC_TEST_KILLS", 3))


def command(delivery, home):
    return [EXECUTABLE, "run", delivery, "--home", home, "--no-embed"]


def test_a_run_that_is_killed_at_random_moments_loses_nothing(delivery, tmp_path):
    with servers.started(command(delivery, tmp_path / "clean"), tmp_path / "log") as process:
        servers.wait_for((tmp_path / "clean").exists, "the home")
        began = time.monotonic()
        assert process.wait() == 0
    lasts_s, clean, chance = time.monotonic() - began, contents(tmp_path / "clean"), random.Random(0)

    killed = attempt = 0
    while killed < KILLS:
        home, attempt = tmp_path / f"home-{attempt}", attempt + 1
        with servers.started(command(delivery, home), tmp_path / "log") as process:
            servers.wait_for(home.exists, "the home")  # until then there is nothing to lose
            with suppress(subprocess.TimeoutExpired):
                process.wait(chance.uniform(0, lasts_s))
        killed += process.returncode == -signal.SIGKILL
        finished = outputs(home)
        gamerec(*command(delivery, home)[1:], status=0)
        assert_same(contents(home), clean)
        assert finished.items() <= outputs(home).items()


def test_two_runs_at_once_share_the_work(delivery, home, tmp_path):
    shared = tmp_path / "shared"
    with (
        servers.started(command(delivery, shared), tmp_path / "one") as one,
        servers.started(command(delivery, shared), tmp_path / "other") as other,
    ):
        assert (one.wait(), other.wait()) == (0, 0)
    assert sum("up to date" in (tmp_path / log).read_text() for log in ("one", "other")) == 1
    assert_same(contents(shared), contents(home))


def test_a_disk_that_fills_up_fails_in_a_sentence(delivery, home, tmp_path):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    cramped = tmp_path / "cramped"
    done = subprocess.run(command(delivery, cramped), preexec_fn=leave_little_room, capture_output=True, text=True)
    assert done.returncode == 1
    assert "gamerec: " in done.stderr and "Traceback" not in done.stderr
    gamerec(*command(delivery, cramped)[1:], status=0)
    assert_same(contents(cramped), contents(home))


@pytest.mark.parametrize(("blow", "cause"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "made no progress")])
def test_a_decoder_that_crashes_or_hangs_is_a_failure_and_no_verdict(delivery, blow, cause):
    job = ScanJob(discover([str(delivery / "deep")], Settings(), Storage()).recordings[0], Storage())

    def strike(_):
        subprocess.run(["pkill", f"-{int(blow)}", "-P", str(os.getpid()), "-f", "scan.child"])

    with pytest.raises(StepError, match=f"deep: the decoder {cause}"):
        scan_in_child(job, 1, strike)
    subprocess.run(["pkill", "-CONT", "-P", str(os.getpid()), "-f", "scan.child"])
    assert scan_in_child(job, 300).facts["frames"] == 120
