"""`gamerec export` and `gamerec publish`."""

from argparse import Namespace
from pathlib import Path

from pydantic_core import to_jsonable_python

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.main import DEFAULT_RELEASE
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.wording import duration
from gamerec_platform.orchestration.runner import Runner, running
from gamerec_platform.outputs.export import SPLITS, ExportOptions
from gamerec_platform.outputs.export.folder import MANIFEST, Manifest, list_barred, list_left_out
from gamerec_platform.outputs.publication import private_key
from gamerec_platform.pipeline.exports import export_options, plan_of, staging_folder
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.work import Work
from gamerec_platform.pipeline.written import writing
from gamerec_platform.store.location import LocalLocation, safe_name

MOST_LINK_DAYS = 7  # S3's own limit


def export_command(call: Namespace) -> int:
    with running(open_home(call)) as runner:
        _, options = _prepare(runner, call)
        _export(runner, call.release, options, call.out)
    print(f"Export: {call.out}")
    return 0


def publish_command(call: Namespace) -> int:
    from gamerec_platform.pipeline.publishing import check_terms, earlier_hashes, publish  # it imports matplotlib

    home, call.format = open_home(call), ExportOptions.format
    key, target = call.sign and private_key(call.sign), home.storage.locate(call.out)
    if call.links and (isinstance(target, LocalLocation) or call.links > MOST_LINK_DAYS):
        raise UsageError(f"--links needs an s3:// prefix for --out, and lasts at most {MOST_LINK_DAYS} days")
    earlier_hashes(target)
    with running(home) as runner:
        snapshot, options = _prepare(runner, call)
        warnings = list(check_terms(snapshot, plan := plan_of(snapshot, call.release, options)))
        _export(runner, call.release, options, staging := staging_folder(home, call.release))
        sessions = [each.source.recording.session_id for each in plan.sessions]
        with writing(home, "publication", call.release, target, sessions):
            manifest = publish(snapshot, call.release, staging, target, key, call.links)
    for warning in warnings:
        warn(f"Warning: {warning}")
    print(f"Published{' and signed' * bool(key)}: {target.uri}")
    if call.links:
        print(f"For `gamerec fetch`, until {manifest['links_expire_at']}:\n{manifest['links'][MANIFEST]}")
    return 0


def _prepare(runner: Runner, call: Namespace) -> tuple[Snapshot, ExportOptions]:
    """Settles the call's release, and brings what the export reads up to date."""
    if not call.release:
        call.release = runner.home.selection(call.selection).rule.release if call.selection else DEFAULT_RELEASE
    snapshot = Snapshot.of(runner.home, call.release)
    options = export_options(snapshot, call)
    if not snapshot.frozen:  # a frozen release has a catalog of its own, which the export's step builds
        runner.update_releases(snapshot, steps=filter(None, [ReleaseSteps(snapshot).contributions(call.release)]))
        if runner.failures:
            raise StepError(runner.failures[0])
    return snapshot, options


def _export(runner: Runner, release: str, options: ExportOptions, out: Path) -> None:
    config = to_jsonable_python(options) | {"out": str(out)}
    config["with"] = config.pop("including")
    try:
        runner.materialize(Work(("training_export",), safe_name(release), config))
    except StepError:
        if (partial := Manifest.read(out)) and partial.failed:
            _report(partial)
        raise
    if manifest := Manifest.read(out):
        _report(manifest)


def _report(manifest: Manifest) -> None:
    rows, clip_hours = [], manifest.rows_a_clip / manifest.options.fps / 3600
    hours = clip_hours * sum(session.clips for session in manifest.sessions)
    for split in SPLITS:
        own = [session for session in manifest.sessions if session.split == split]
        clips = sum(session.clips for session in own)
        rows.append((split, len({each.title for each in own}), len(own), clips, duration(clips * clip_hours, hours)))
    print_table(rows, ("split", "titles", "sessions", "clips", "length"))
    whole = sum(session.source_frames / session.source_fps for session in manifest.sessions) / 3600
    source = "that is selected in these sessions" if manifest.options.selection else "of these sessions"
    hint = " A shorter --clip-seconds may keep more." * (hours < 0.9 * whole)
    spanned = f"{duration(hours, whole)} of the {duration(whole)} {source}"
    print(f"\nThe clips span {spanned}, at {manifest.options.fps} fps.{hint}")
    print(f"Sessions left out: {list_left_out(manifest.left_out)}")
    print(f"Stretches left out: {list_barred(manifest.barred_s)}")
    if manifest.failed:
        print(f"Sessions that failed: {len(manifest.failed)}; the same command tries them again")
    for note in manifest.notes:
        warn(note)
