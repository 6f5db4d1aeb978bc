"""Export without Dagster. A child process imports this too, so it stays light."""

import os
import signal

from gamerec_platform.build import cores
from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.model.progress import Progress
from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.of_release import make_export, plan_of
from gamerec_platform.outputs.export.options import ExportOptions
from gamerec_platform.store.home import Home

SMALL = {"clip_seconds": 1.0, "size": (80, 48)}


def export(home, out, release="default", config=None, **options):
    snapshot = Snapshot.of(Home.open(home, config), release)
    CatalogStep(snapshot).ensure()
    plan = plan_of(snapshot, release, ExportOptions(**SMALL | options))
    return make_export(snapshot.home, release, plan, out, Progress())


def export_until_killed(home, out, **options):
    """Dies in the middle of a clip, once two sessions are done."""
    pictures = SessionClips.pictures

    def doomed(self, clip):
        for picture in pictures(self, clip):
            yield picture
            if len(list(out.glob(".*/receipts/*.json"))) >= 2 and clip.first_frame:
                os.kill(os.getpid(), signal.SIGKILL)

    SessionClips.pictures, cores.available_cores = doomed, lambda: 1
    export(home, out, **options)
