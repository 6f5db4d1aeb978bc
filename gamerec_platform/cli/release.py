"""`gamerec release cut` and `gamerec release freeze`"""

from argparse import Namespace

from gamerec_platform.cli.homes import open_home
from gamerec_platform.errors import StepError
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.releases import cut_release, freeze_release
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.progress import printable


def execute(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        if call.action == "cut":
            _update(runner, None)
            release = cut_release(home, call.name, call.source, call.where, call.max_hours_a_title)
        else:
            _update(runner, home.release(call.name).name)
            release = freeze_release(home, call.name)
        _update(runner, release.name)
    print(printable(f"{release.name}: {len(release.members)} sessions{', frozen' * bool(release.pins)}"))
    return 0


def _update(runner: Runner, release: str | None) -> None:
    snapshot = Snapshot.live(runner.home)
    runner.update_releases(snapshot, steps=ReleaseSteps(snapshot).for_card(release) if release else ())
    if runner.failures:
        raise StepError(runner.failures[0])
