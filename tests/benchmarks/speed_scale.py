"""`status`, and `run` with little to do, on 13,000 tiny sessions in 20 titles and on a tenth as many."""

import resource
import shutil

from gamerec_platform.steps.registry import output_names
from tests.benchmarks.large_home import large_home, record
from tests.benchmarks.workbench import Row, timed
from tests.commands import EXECUTABLE, outputs, redone

SESSIONS, BASELINE = 13_000, 1_300
OPEN_FILES = 1024  # This is the usual limit, and a command that held a file for each session would pass it.
TARGETS_S = {"status": 5, "run with nothing to do": 10, "run with one session added": 30}
ACROSS = {("vendi_contributions", "default"), ("coverage_maps", "default")}


def limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


def times(sessions):
    """Return the seconds that each of the targets' commands takes."""
    large = large_home(sessions)

    def gamerec(*arguments):
        return timed(EXECUTABLE, *arguments, "--home", large.home, preexec_fn=limit_open_files)

    gamerec("run", large.source)
    status_s, said = gamerec("status")
    assert f"Sessions: {sessions} done" in said and "(up to date)" in said
    idle_s, said = gamerec("run", large.source)
    assert "Everything is up to date" in said

    before, added = outputs(large.home), record(large.source, sessions)
    try:
        added_s, _ = gamerec("run", large.source, "--restore", added.name)  # The last measurement removed it.
        assert redone(large.home, before) == {(step, added.name) for step in output_names()} | ACROSS
    finally:
        shutil.rmtree(added)
        gamerec("remove", added.name)
    return status_s, idle_s, added_s


def measure():
    for (work, target_s), base_s, took_s in zip(TARGETS_S.items(), times(BASELINE), times(SESSIONS), strict=True):
        yield Row(f"{work}, on {SESSIONS:,} sessions", took_s, (f"on {BASELINE:,}", base_s), within=target_s)
