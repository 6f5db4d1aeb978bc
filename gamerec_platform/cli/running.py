"""The commands that take sessions into a home and out of it: `run`, `demo`, `remove` and `clean`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import pyarrow as pa
from cyclopts import Parameter

from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.cli.auditing import find_sessions
from gamerec_platform.cli.flags import (
    USUAL_HOME,
    ConfigFile,
    HomeFlags,
    Name,
    NoEmbed,
    OnlyLayout,
    Quick,
    Workers,
    s3_client,
    up_to_date,
)
from gamerec_platform.cli.printing import warn
from gamerec_platform.cli.releasing import materialize_card
from gamerec_platform.cli.verdicts import Report, print_verdicts
from gamerec_platform.home.intake import register
from gamerec_platform.home.takedown import remove_session
from gamerec_platform.home.upkeep import clean
from gamerec_platform.layouts.discovery import Discovery
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import MEASURED_CODES
from gamerec_platform.model.progress import printable
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import DEFAULT_RELEASE
from gamerec_platform.model.wording import listed
from gamerec_platform.orchestration.forgetting import forget_session
from gamerec_platform.orchestration.launcher import run_history
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.outputs.card.of_release import CardRequest
from gamerec_platform.outputs.written import is_ours
from gamerec_platform.store.home import SETTINGS_FILE, Home, is_home
from gamerec_platform.store.records import Written
from gamerec_platform.store.storage import local_path

SAMPLE = Path(__file__).parents[1] / "sample"
RELEASES = {"v1": [SAMPLE / "first-delivery"], "v2": [SAMPLE / "first-delivery", SAMPLE / "second-delivery"]}
FIRST_SAMPLE = "citadel-1"  # A home that has this session is the demo's.
REPORTS = """
select sessions.*, coalesce(list(findings order by severity, start_frame) filter (code is not null), []) as findings
from (select * exclude (metadata) from sessions) as sessions left join findings using (session_id)
where session_id in (from named)
group by all
order by session_id
"""


def run_command(
    *sources: Annotated[str, Parameter(help="Folders or s3:// prefixes. With none, the home is brought up to date.")],
    release: Annotated[Name, Parameter(help="The release that the sessions join.")] = DEFAULT_RELEASE,
    repair: Annotated[
        bool | None,
        Parameter(negative="--no-repair", help="Undo a constant lag or a named convention. It holds for later runs."),
    ] = None,
    salvage: Annotated[
        bool | None,
        Parameter(negative="--no-salvage", help="Keep the aligned spans of faulty sessions. It holds for later runs."),
    ] = None,
    supersede: Annotated[bool, Parameter(help="Take a recording with a known id as its next revision.")] = False,
    restore: Annotated[tuple[str, ...], Parameter(help="Take these removed sessions in again, by id.")] = (),
    quick: Quick = False,
    no_embed: NoEmbed = False,
    layout: OnlyLayout = None,
    workers: Workers = None,
    place: HomeFlags = USUAL_HOME,
) -> int:
    if sources:
        home = place.for_run()
        found = find_sessions(sources, home.settings, home.storage, layout)
        up_to_date(home.establish())
    else:
        home, found = place.open(), Discovery()
    if unknown := set(restore) - {recording.session_id for recording in found.recordings}:
        raise UsageError(f"--restore: there is no session {min(unknown)!r} under the sources that are given")
    places = {home.storage.locate(source).uri for source in sources}
    named = [recording.session_id for recording in found.recordings if _is_named(recording, places)]
    with running(home) as runner:
        intake = register(home, found, release, quick, repair, salvage, supersede, {*restore, *named})
        if intake.removed:
            warn(f"Removed earlier, and so left out: {listed(intake.removed, 10)}. `--restore ID` takes one in again.")
        snapshot = runner.update_sessions(intake.records.values(), not no_embed, workers)
        runner.update_releases(snapshot, ReleaseSteps(snapshot).routine(), not no_embed)
    if not (runner.launched or intake.refusals):
        warn("Everything is up to date." + ("" if sources else " Name a source to have its files looked at again."))
    status = report(runner, intake.found if sources else list(intake.records), intake.refusals)
    print(f"Catalog: {home.catalog}")
    clashes = found.clashes.keys() - intake.removed
    return 1 if any(not intake.records[name].recording.files for name in clashes) else status


def _is_named(recording: RecordingInfo, places: set[str]) -> bool:
    """Return whether a place is the recording's own file, or the folder that bears its id."""
    return recording.source in places or (
        recording.root in places and Path(recording.root).name == recording.session_id
    )


def report(runner: Runner, session_ids: Sequence[str], refusals: Sequence[str] = ()) -> int:
    """Print the verdicts and whatever failed. Returns the exit status."""
    reports: list[Report] = []
    if runner.home.catalog.exists() and not any(failure.startswith("catalog:") for failure in runner.failures):
        with open_catalog(runner.home.catalog) as db:
            reports = (
                db.register("named", pa.table({"session_id": pa.array(session_ids, pa.string())}))
                .sql(REPORTS)
                .to_arrow_table()
                .to_pylist()
            )
    if reports:
        print_verdicts(reports)
    for advice in sorted({each for report in reports if (each := _advice(runner.home, report))}):
        warn(advice)
    if quick := sum(r["audit_mode"] == "quick" and r["sync_status"] == "unverified" for r in reports):
        warn(f"A quick audit never certifies. Run the sources again without --quick, for the {quick} that it kept.")
    for failure in (*refusals, *runner.failures):
        warn(f"gamerec: {failure}")
    is_unreadable = any(report["sync_status"] == "unreadable" for report in reports)
    return int(bool(runner.failures or refusals or is_unreadable))


def _advice(home: Home, report: Report) -> str | None:
    """Return what might keep a withheld session, and has not been tried on it."""
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    if report["sync_status"] != "withheld" or any(finding["code"] not in MEASURED_CODES for finding in errors):
        return None
    record = home.session(report["session_id"])
    how = "on its source, without --quick, " if record.quick else ""
    if all(finding["start_frame"] is None for finding in errors) and (record.quick or not record.repair):
        return f"`gamerec run --repair` {how}undoes a constant lag or a named convention."
    if all(finding["start_frame"] is not None for finding in errors) and (record.quick or not record.salvage):
        return f"`gamerec run --salvage` {how}keeps what is aligned in a session with faulty stretches."
    return None


def demo_command(
    *,
    home: Annotated[str, Parameter(help="The folder for the demo's home.")] = "gamerec-demo",
    no_embed: NoEmbed = False,
    config: ConfigFile = None,
) -> int:
    path = local_path(home)
    held = Home.open(path, config, s3_client).sessions.keys() if is_home(path) else []
    if held and FIRST_SAMPLE not in held:
        raise UsageError(f"{path} is a home with sessions of its own; give the demo a new folder with --home")
    config = config or (None if (path / SETTINGS_FILE).exists() else SAMPLE / SETTINGS_FILE)
    own = up_to_date(Home.for_run(path, config, s3_client).establish())
    with running(own) as runner:
        for release, folders in RELEASES.items():
            intake = register(own, find_sessions(list(map(str, folders)), own.settings, own.storage), release)
        earlier, later = RELEASES
        snapshot = runner.update_sessions(intake.records.values(), not no_embed)
        readme = materialize_card(runner, snapshot, later, earlier, CardRequest(), ReleaseSteps(snapshot).routine())
    status = report(runner, intake.found, intake.refusals)
    print(f"Card:    {readme}\nCatalog: {own.catalog}")
    return status


def clean_command(*, place: HomeFlags = USUAL_HOME) -> None:
    with running(place.open()) as runner:
        runner.prepare(Snapshot.live(runner.home))  # A stale catalog may still read what would be dropped.
        count, size = clean(runner.home)
    print(f"Dropped {count} outputs, {size / 1e6:.1f} MB.")


def remove_command(session: str, /, *, place: HomeFlags = USUAL_HOME) -> int:
    home = place.open()
    with running(home) as runner:
        removed = remove_session(home, session)
        with run_history():
            forget_session(runner.launcher.instance, session, remaining := Snapshot.live(home))
        runner.update_releases(remaining, ReleaseSteps(remaining).routine())
    lines = [
        f"Removed {session}.",
        *(f"The frozen release {release.name} has changed." for release in removed.releases if release.pins),
        *map(_fate_of, removed.written),
        "Pages and sheets that were written with --out or --sheet are yours to delete.",
    ]
    if removed.source:
        lines.append(f"Whatever is at its source is untouched: {removed.source}.")
        lines.append(
            "Runs and the sensor skip the session from now on, unless a run names its own path or has --restore."
        )
    print(*map(printable, lines), sep="\n")
    for failure in runner.failures:
        warn(f"gamerec: {failure}")
    return int(bool(runner.failures))


def _fate_of(written: Written) -> str:
    if not is_ours(written.folder):
        return f"The {written.kind} in {written.folder} still holds it, and is yours to delete."
    if written.kind == "card":
        return f"The card of {written.release} showed it, and is deleted; `gamerec card` writes it anew."
    return f"The {written.kind} in {written.folder} held it, and is deleted."
