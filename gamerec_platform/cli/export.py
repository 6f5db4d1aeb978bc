"""`gamerec export`"""

from argparse import Namespace
from pathlib import Path

from pydantic_core import to_jsonable_python

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.errors import StepError
from gamerec_platform.export.manifest import Manifest, list_left_out
from gamerec_platform.export.options import SPLITS, ExportOptions
from gamerec_platform.orchestration.runner import running
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import Work
from gamerec_platform.store.names import safe_name


def execute(call: Namespace) -> int:
    config = to_jsonable_python(ExportOptions.of(call)) | {"out": str(call.out)}
    with running(open_home(call)) as runner:
        snapshot = Snapshot.of(runner.home, call.release)
        if not snapshot.frozen:  # a frozen release has a catalog of its own, which the export's step builds
            runner.update_releases(snapshot, steps=filter(None, [ReleaseSteps(snapshot).contributions(call.release)]))
            if runner.failures:
                raise StepError(runner.failures[0])
        try:
            runner.materialize(Work(("training_export",), safe_name(call.release), config))
        except StepError:
            if (partial := Manifest.read(call.out)) and partial.failed:
                _report(partial, call.out)
            raise
    if manifest := Manifest.read(call.out):
        _report(manifest, call.out)
    return 0


def _report(manifest: Manifest, out: Path) -> None:
    rows = []
    for split in SPLITS:
        own = [session for session in manifest.sessions if session.split == split]
        clips = sum(session.clips for session in own)
        minutes = round(clips * manifest.rows_a_clip / manifest.options.fps / 60, 1)
        rows.append((split, len({session.title for session in own}), len(own), clips, minutes))
    print_table(rows, ("split", "titles", "sessions", "clips", "minutes"))
    share = sum(s.frames_in_clips for s in manifest.sessions) / sum(s.source_frames for s in manifest.sessions)
    print(f"\nThe clips span {share:.0%} of these sessions' frames.")
    print(f"Sessions left out: {list_left_out(manifest.left_out)}")
    if manifest.failed:
        print(f"Sessions that failed: {len(manifest.failed)}; the same command tries them again")
    print(f"Export: {out}")
    for note in manifest.notes:
        warn(note)
