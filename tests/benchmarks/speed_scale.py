"""A home of 2,310 tiny sessions in 20 titles: a run with nothing to do, and a run with one session more."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.cli.auditing import find_sessions
from gamerec_platform.home.intake import register
from gamerec_platform.steps.declaration import Effort
from gamerec_platform.steps.registry import output_names
from gamerec_platform.store.home import Home
from tests.benchmarks.workbench import FOLDER, Row, timed
from tests.commands import EXECUTABLE, gamerec, outputs, redone
from tests.panning import panning
from tests.recorder.screen_layouts import clip
from tests.steps.audit.homes import make_steps

SESSIONS, TITLES = 2310, 20
SOURCE, HOME, READY = FOLDER / "tiny", FOLDER / "tiny-home", FOLDER / "tiny-home" / "ready"


def record(number):
    return clip(SOURCE, panning(f"tiny-{number}", f"Title {number % TITLES}", number, frames=6, size=(64, 36)))


def record_all():
    for number in (number for number in range(SESSIONS) if not (SOURCE / f"tiny-{number}/clip.meta.json").exists()):
        record(number)


def fill():
    """Through the steps themselves, with the real model. A Dagster run for each would only make this slower."""
    record_all()
    HOME.mkdir(exist_ok=True)
    (HOME / "gamerec.toml").write_text("[samples]\nat_least = 1")
    home = Home.for_run(HOME).establish()
    plan = register(home, find_sessions([str(SOURCE)], home.settings, home.storage), "default")
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda record: make_steps(SessionSteps(home, record, Effort(1)), "embeddings"), plan.records.values()
            )
        )
    READY.touch()


def measure():
    if not READY.exists():
        fill()
    run = EXECUTABLE, "run", SOURCE, "--home", HOME
    timed(*run)
    idle_s, said = timed(*run)
    assert "Everything is up to date" in said

    before, added = outputs(HOME), record(SESSIONS)
    try:
        added_s, _ = timed(*run)
        across = {("vendi_contributions", "default"), ("coverage_maps", "default")}
        assert redone(HOME, before) == {(step, added.name) for step in output_names()} | across
    finally:
        shutil.rmtree(added)
        gamerec("remove", added.name, "--home", HOME)
    yield Row("run on 2,310 sessions, with nothing to do", idle_s, at_most=20)
    yield Row("with one session added", added_s, ("nothing to do", idle_s), at_most=2)
