"""`gamerec release cut`, `release freeze` and `card`."""

from collections.abc import Iterable
from typing import Annotated

from cyclopts import Parameter

from gamerec_platform.build.releases import ReleaseSteps, ReleaseTask, pair_key
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import Work
from gamerec_platform.cli.flags import FLATTENED, POSITIVE, TEXT_ONLY, USUAL_HOME, HomeFlags, Name
from gamerec_platform.home.releases import cut_release, freeze_release
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.model.settings import DEFAULT_RELEASE
from gamerec_platform.model.wording import counted
from gamerec_platform.orchestration.config import as_config
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.outputs.card.of_release import CardRequest


def cut_command(
    name: Name,
    /,
    *,
    source: Annotated[
        str | None, Parameter(name="--from", help="The release to cut from. By default it is the whole home.")
    ] = None,
    where: Annotated[str | None, Parameter(help="A condition on the sessions table.")] = None,
    max_hours_a_title: Annotated[float | None, POSITIVE, Parameter(help="Take whole sessions up to this.")] = None,
    place: HomeFlags = USUAL_HOME,
) -> None:
    with running(place.open()) as runner:
        runner.prepare(Snapshot.live(runner.home))
        release = cut_release(runner.home, name, source, where, max_hours_a_title)
        snapshot = Snapshot.live(runner.home)
        runner.prepare(snapshot, ReleaseSteps(snapshot).of_release(name, exact=True))
    print(printable(f"{name}: {counted(len(release.members), 'session')}"))


def freeze_command(name: str, /, *, place: HomeFlags = USUAL_HOME) -> None:
    with running(place.open()) as runner:
        release, across = runner.home.release(name), ReleaseSteps(Snapshot.live(runner.home))
        # Chat is looked for now, since the sources may be gone by the time that a card is written.
        pictures = [] if release.pins else across.for_pictures(release.name)
        runner.prepare(across.snapshot, [*across.of_release(release.name, exact=True), *pictures])
        release = freeze_release(runner.home, name)
        runner.prepare(Snapshot.live(runner.home))  # The catalog says which releases are frozen.
    print(printable(f"{name}: {counted(len(release.members), 'session')}, frozen"))


def card_command(
    *,
    release: Name = DEFAULT_RELEASE,
    against: Annotated[str | None, TEXT_ONLY, Parameter(help="An earlier release to compare with.")] = None,
    request: Annotated[CardRequest | None, FLATTENED] = None,
    place: HomeFlags = USUAL_HOME,
) -> None:
    if release == against:
        raise UsageError("--against names the release itself; compare it with another")
    with running(place.open()) as runner:
        snapshot = Snapshot.of(runner.home, release, against)
        readme = materialize_card(runner, snapshot, release, against, request or CardRequest())
    print(f"Card: {readme}")


def materialize_card(
    runner: Runner,
    snapshot: Snapshot,
    release: str,
    against: str | None,
    request: CardRequest,
    also: Iterable[ReleaseTask] = (),
) -> str:
    """Make what the card reads, `also` these steps, and then the card. Return the path of its README."""
    across = ReleaseSteps(snapshot)
    tasks = (*also, *across.of_release(release, against, exact=True), *across.for_pictures(release, against))
    runner.prepare(
        snapshot, {(task.step.name, task.partition): task for task in tasks}.values()
    )  # The card's own wins.
    work = Work(("dataset_card",), pair_key(release, against), {"dataset_card": as_config(request)})
    return runner.materialize(work, snapshot)["path"]
