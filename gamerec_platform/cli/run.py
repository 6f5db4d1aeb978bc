"""`gamerec run`"""

from argparse import Namespace
from collections.abc import Sequence

import pyarrow as pa

from gamerec_platform.catalog import open_catalog
from gamerec_platform.cli.homes import established, home_path, open_home, s3_client
from gamerec_platform.cli.printing import warn
from gamerec_platform.cli.sources import find_sessions
from gamerec_platform.cli.verdicts import Report, print_verdicts
from gamerec_platform.findings import Code
from gamerec_platform.layouts.discovery import Discovery
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.pipeline.planner import Intake, register
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.store.home import Home

REPORTS = """
select sessions.*, coalesce(list(findings order by severity, start_frame) filter (code is not null), []) as findings
from (select * exclude (metadata) from sessions) as sessions left join findings using (session_id)
where session_id in (from named)
group by all
order by session_id
"""


def execute(call: Namespace) -> int:
    if call.sources:
        home = Home.for_run(home_path(call), call.config, s3_client)
        found = find_sessions(call.sources, home.settings, home.storage)
        established(home)
    else:
        home, found = open_home(call), Discovery()
    with running(home) as runner:
        intake = register(home, found, call.release, call.quick, call.repair)
        for name in intake.unrepaired:
            warn(f"{name}: its repair is undone, since this run has no --repair. Add that to keep the session.")
        bring_up_to_date(runner, intake, not call.no_embed, call.workers)
    if not runner.launched:
        warn("Everything is up to date.")
    status = report(runner, intake.found if call.sources else list(intake.records), intake.refusals)
    print(f"Catalog: {home.catalog}")
    return 1 if found.clashes else status


def bring_up_to_date(runner: Runner, intake: Intake, embed: bool, workers: int | None = None) -> None:
    sessions = [SessionSteps(runner.home, record) for record in intake.records.values()]
    runner.update_sessions(sessions, embed, workers)
    runner.update_releases(Snapshot.live(runner.home, sessions), embed)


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
    if any(
        {f["code"] for f in r["findings"] if f["severity"] == "error"} == {Code.LAG_OUT_OF_TOLERANCE} for r in reports
    ):
        warn("`gamerec run --repair`, without --quick, keeps a session whose only error is a constant lag.")
    if quick := sum(r["audit_mode"] == "quick" and r["sync_status"] == "unverified" for r in reports):
        warn(f"A quick audit never certifies. Run the sources again without --quick, for the {quick} that it kept.")
    for failure in (*refusals, *runner.failures):
        warn(f"gamerec: {failure}")
    is_unreadable = any(report["sync_status"] == "unreadable" for report in reports)
    return int(bool(runner.failures or refusals or is_unreadable))
