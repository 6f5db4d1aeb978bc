"""`gamerec remove`"""

import sqlite3
from argparse import Namespace

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import warn
from gamerec_platform.orchestration.launcher import run_history
from gamerec_platform.orchestration.runner import running
from gamerec_platform.orchestration.runs import forget_session
from gamerec_platform.pipeline.removal import remove_session
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.progress import printable
from gamerec_platform.store.names import safe_name


def execute(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        removed = remove_session(home, call.session)
        with run_history():
            forget_session(runner.launcher.instance, safe_name(call.session), remaining := Snapshot.live(home))
        runner.update_releases(remaining)
    lines = [
        f"Removed {call.session}.",
        *(f"The frozen release {release.name} has changed." for release in removed.releases if release.pins),
        *(
            f"The card of {release} showed it, and is deleted; `gamerec card` writes it anew."
            for release in removed.cards
        ),
        *(f"The card in {folder} still shows it." for folder in removed.cards_elsewhere),
        "Exports and pages that were written outside the home are yours to delete.",
    ]
    if not home.settings.cluster and not sqlite3.connect(":memory:").execute("pragma secure_delete").fetchone()[0]:
        lines.append(
            f"This Python's SQLite leaves deleted rows in its files. Delete {home.path / 'dagster'} to be sure."
        )
    if removed.source:
        lines.append(
            f"Its source is untouched: {removed.source}. The sensor skips it; `gamerec run` would add it again."
        )
    print(*map(printable, lines), sep="\n")
    for failure in runner.failures:
        warn(f"gamerec: {failure}")
    return int(bool(runner.failures))
