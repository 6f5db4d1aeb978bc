"""`gamerec demo`"""

import os
from argparse import Namespace
from pathlib import Path

from gamerec_platform.cli import card, run
from gamerec_platform.cli.homes import established, s3_client
from gamerec_platform.cli.sources import find_sessions
from gamerec_platform.orchestration.runner import running
from gamerec_platform.pipeline.planner import register
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.store.home import HOME_VARIABLE, SETTINGS_FILE, Home
from gamerec_platform.store.storage import local_path

SAMPLE = Path(__file__).parents[1] / "sample"
RELEASES = {"v1": [SAMPLE / "first-delivery"], "v2": [SAMPLE / "first-delivery", SAMPLE / "second-delivery"]}


def execute(call: Namespace) -> int:
    path = local_path(call.home or os.environ.get(HOME_VARIABLE) or "gamerec-demo")
    config = call.config or (None if (path / SETTINGS_FILE).exists() else SAMPLE / SETTINGS_FILE)
    home = established(Home.for_run(path, config, s3_client))
    with running(home) as runner:
        for release, folders in RELEASES.items():
            intake = register(home, find_sessions(list(map(str, folders)), home.settings, home.storage), release)
        runner.update_sessions((SessionSteps(home, record) for record in intake.records.values()), not call.no_embed)
        earlier, later = RELEASES
        steps = ReleaseSteps(snapshot := Snapshot.live(home))
        runner.update_releases(snapshot, steps=filter(None, (*steps.routine(), steps.coverage(later, earlier))))
        readme = card.write(runner, later, earlier)
    status = run.report(runner, intake.found, intake.refusals)
    print(f"Card:    {readme}\nCatalog: {home.catalog}")
    return status
