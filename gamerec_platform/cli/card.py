"""`gamerec card`"""

from argparse import Namespace
from pathlib import Path

from gamerec_platform.cli.homes import open_home
from gamerec_platform.errors import StepError, UsageError
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.pipeline.card_step import card_folder
from gamerec_platform.pipeline.release_steps import ReleaseSteps, pair_key
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import Work


def execute(call: Namespace) -> int:
    if call.release == call.against:
        raise UsageError("--against names the release itself; compare it with another")
    with running(open_home(call)) as runner:
        readme = write(runner, call.release, call.against, call.anonymize, call.out and call.out.resolve())
    print(f"Card: {readme}")
    return 0


def write(runner: Runner, release: str, against: str | None, anonymize: bool = False, out: Path | None = None) -> Path:
    snapshot = Snapshot.of(runner.home, release, against)
    if not snapshot.frozen:  # a frozen release has a catalog of its own, which the card's step builds
        known = len(runner.failures)
        runner.update_releases(snapshot, steps=ReleaseSteps(snapshot).for_card(release, against))
        if failures := runner.failures[known:]:
            raise StepError(failures[0])
    config = {"anonymize": anonymize} | ({"out": str(out)} if out else {})
    runner.materialize(Work(("dataset_card",), pair_key(release, against), config))
    return (out or card_folder(runner.home, release)) / "README.md"
