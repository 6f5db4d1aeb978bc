"""`gamerec clean`"""

from argparse import Namespace

from gamerec_platform.cli.homes import open_home
from gamerec_platform.errors import StepError
from gamerec_platform.orchestration.runner import running
from gamerec_platform.pipeline.cleaning import clean
from gamerec_platform.pipeline.snapshot import Snapshot


def execute(call: Namespace) -> int:
    home = open_home(call)
    with running(home) as runner:
        runner.update_releases(Snapshot.live(home), steps=())
        if runner.failures:
            raise StepError(f"nothing was dropped, since the catalog may still read it: {runner.failures[0]}")
        count, size = clean(home)
    print(f"Dropped {count} outputs, {size / 1e6:.1f} MB.")
    return 0
