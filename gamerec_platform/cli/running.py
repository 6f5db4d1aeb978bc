"""The commands that change a home: `run`, `demo`, `card`, `release`, `clean` and `remove`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.cli.audit import find_sessions
from gamerec_platform.cli.homes import established, home_path, open_home, s3_client
from gamerec_platform.cli.printing import Report, print_verdicts, warn
from gamerec_platform.layouts.discovery import Discovery
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.findings import MEASURED_CODES
from gamerec_platform.model.progress import printable
from gamerec_platform.orchestration.forgetting import forget_session
from gamerec_platform.orchestration.runner import Runner, run_history, running
from gamerec_platform.pipeline.cards import card_folder
from gamerec_platform.pipeline.planner import register
from gamerec_platform.pipeline.release_steps import ReleaseSteps, pair_key
from gamerec_platform.pipeline.releases import cut_release, freeze_release
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.upkeep import clean, remove_session
from gamerec_platform.pipeline.work import Work
from gamerec_platform.pipeline.written import is_ours
from gamerec_platform.store.home import SETTINGS_FILE, Home, is_home
from gamerec_platform.store.records import Written
from gamerec_platform.store.storage import local_path

REPORTS = """
select sessions.*, coalesce(list(findings order by severity, start_frame) filter (code is not null), []) as findings
from (select * exclude (metadata) from sessions) as sessions left join findings using (session_id)
where session_id in (from named)
group by all
order by session_id
"""


def run_command(call: Namespace) -> int:
    if call.sources:
        home = Home.for_run(home_path(call), call.config, s3_client)
        found = find_sessions(call.sources, home.settings, home.storage, call.layout)
        established(home)
    else:
        home, found = open_home(call), Discovery()
    with running(home) as runner:
        intake = register(home, found, call.release, call.quick, call.repair, call.salvage, call.supersede)
        snapshot = runner.update_sessions(intake.records.values(), not call.no_embed, call.workers)
        runner.update_releases(snapshot, not call.no_embed)
    if not (runner.launched or intake.refusals):
        warn("Everything is up to date." + " Name a source to have its files looked at again." * (not call.sources))
    status = report(runner, intake.found if call.sources else list(intake.records), intake.refusals)
    print(f"Catalog: {home.catalog}")
    return 1 if any(not intake.records[name].recording.files for name in found.clashes) else status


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
    """What might keep a withheld session, and has not been tried on it."""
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


def card_command(call: Namespace) -> int:
    if call.release == call.against:
        raise UsageError("--against names the release itself; compare it with another")
    with running(open_home(call)) as runner:
        readme = _write_card(runner, call.release, call.against, call.anonymize, call.out and call.out.resolve())
    print(f"Card: {readme}")
    return 0


def _write_card(
    runner: Runner, release: str, against: str | None, anonymize: bool = False, out: Path | None = None
) -> Path:
    snapshot = Snapshot.of(runner.home, release, against)
    if not snapshot.frozen:  # a frozen release has a catalog of its own, which the card's step builds
        known = len(runner.failures)
        runner.update_releases(snapshot, steps=ReleaseSteps(snapshot).for_card(release, against))
        if failures := runner.failures[known:]:
            raise StepError(failures[0])
    config = {"anonymize": anonymize} | ({"out": str(out)} if out else {})
    runner.materialize(Work(("dataset_card",), pair_key(release, against), config))
    return (out or card_folder(runner.home, release, anonymize)) / "README.md"


# `gamerec demo`
SAMPLE = Path(__file__).parents[1] / "sample"
RELEASES = {"v1": [SAMPLE / "first-delivery"], "v2": [SAMPLE / "first-delivery", SAMPLE / "second-delivery"]}
FIRST_SAMPLE = "citadel-1"  # A home that has this session is the demo's.


def demo_command(call: Namespace) -> int:
    path = local_path(call.home or "gamerec-demo")
    if is_home(path) and (held := Home.open(path, call.config, s3_client).sessions.keys()) and FIRST_SAMPLE not in held:
        raise UsageError(f"{path} is a home with sessions of its own; give the demo a new folder with --home")
    config = call.config or (None if (path / SETTINGS_FILE).exists() else SAMPLE / SETTINGS_FILE)
    home = established(Home.for_run(path, config, s3_client))
    with running(home) as runner:
        for release, folders in RELEASES.items():
            intake = register(home, find_sessions(list(map(str, folders)), home.settings, home.storage), release)
        earlier, later = RELEASES
        steps = ReleaseSteps(snapshot := runner.update_sessions(intake.records.values(), not call.no_embed))
        runner.update_releases(snapshot, steps=filter(None, (*steps.routine(), steps.coverage(later, earlier))))
        readme = _write_card(runner, later, earlier)
    status = report(runner, intake.found, intake.refusals)
    print(f"Card:    {readme}\nCatalog: {home.catalog}")
    return status


def release_command(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        if call.action == "cut":
            update_catalog(runner)
            release = cut_release(home, call.name, call.source, call.where, call.max_hours_a_title)
        else:
            update_catalog(runner, home.release(call.name).name)
            release = freeze_release(home, call.name)
        update_catalog(runner, release.name)
    print(printable(f"{release.name}: {len(release.members)} sessions{', frozen' * bool(release.pins)}"))
    return 0


def update_catalog(runner: Runner, release: str | None = None, snapshot: Snapshot | None = None) -> Snapshot:
    """And before it, a release's maps and scores."""
    snapshot = snapshot or Snapshot.live(runner.home)
    runner.update_releases(snapshot, steps=ReleaseSteps(snapshot).for_card(release) if release else ())
    if runner.failures:
        raise StepError(runner.failures[0])
    return snapshot


def clean_command(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        runner.update_releases(Snapshot.live(home), steps=())
        if runner.failures:
            raise StepError(f"nothing was dropped, since the catalog may still read it: {runner.failures[0]}")
        count, size = clean(home)
    print(f"Dropped {count} outputs, {size / 1e6:.1f} MB.")
    return 0


def remove_command(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        removed = remove_session(home, call.session)
        with run_history():
            forget_session(runner.launcher.instance, call.session, remaining := Snapshot.live(home))
        runner.update_releases(remaining)
    lines = [
        f"Removed {call.session}.",
        *(f"The frozen release {release.name} has changed." for release in removed.releases if release.pins),
        *map(_fate_of, removed.written),
        "Pages and sheets that were written with --out or --sheet are yours to delete.",
    ]
    if removed.source:
        lines.append(f"Whatever is at its source is untouched: {removed.source}.")
        lines.append("The sensor skips the session from now on; `gamerec run` on that source would add it again.")
    print(*map(printable, lines), sep="\n")
    for failure in runner.failures:
        warn(f"gamerec: {failure}")
    return int(bool(runner.failures))


def _fate_of(written: Written) -> str:
    if not is_ours(written.folder):
        return f"The {written.kind} in {written.folder} still holds it, and is yours to delete."
    if written.kind == "card":
        return f"The card of {written.release} showed it, and is deleted; `gamerec card` writes it anew."
    return f"The export in {written.folder} held it, and is deleted."
