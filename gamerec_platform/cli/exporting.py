"""`gamerec export` and `gamerec publish`."""

import json
from pathlib import Path
from typing import Annotated, Any

from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import Work
from gamerec_platform.cli.flags import FLATTENED, USUAL_HOME, HomeFlags, OfRelease
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import DEFAULT_RELEASE
from gamerec_platform.model.wording import duration
from gamerec_platform.orchestration.config import as_config
from gamerec_platform.orchestration.runner import running
from gamerec_platform.outputs.export.folder import require_free
from gamerec_platform.outputs.export.manifest import MANIFEST, ExportedSession, Manifest, list_barred, list_left_out
from gamerec_platform.outputs.export.of_release import export_folder, selection_of, staging_folder
from gamerec_platform.outputs.export.options import SPLITS, ClipOptions, ExportRequest, PublishRequest
from gamerec_platform.outputs.publication.destination import Destination
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Location, safe_name


def export_command(
    *,
    release: OfRelease = None,
    request: Annotated[ExportRequest | None, FLATTENED] = None,
    place: HomeFlags = USUAL_HOME,
) -> None:
    home, request = place.open(), request or ExportRequest()
    release = _release_of(home, release, request)
    require_free(folder := export_folder(home, release, request))
    target = home.storage.locate(request.out or folder)
    _cut_clips(home, "training_export", release, request, target)
    print(f"Export: {target.uri}")


def publish_command(
    *,
    release: OfRelease = None,
    request: Annotated[PublishRequest | None, FLATTENED] = None,
    place: HomeFlags = USUAL_HOME,
) -> None:
    home, request = place.open(), request or PublishRequest()
    release = _release_of(home, release, request)
    target = Destination.of(home, release, request).place
    for warning in _cut_clips(home, "publication", release, request, staging_folder(home, release))["warnings"]:
        warn(f"Warning: {warning}")
    print(f"Published{' and signed' if request.sign else ''}: {target.uri}")
    if request.links:
        manifest = json.loads((target / MANIFEST).read_bytes())
        print(f"For `gamerec fetch`, until {manifest['links_expire_at']}:\n{manifest['links'][MANIFEST]}")


def _release_of(home: Home, named: str | None, request: ClipOptions) -> str:
    if request.selection:
        return selection_of(home, request.selection, named).rule.release
    return home.release(named or DEFAULT_RELEASE).name


def _cut_clips(home: Home, asset: str, release: str, request: ClipOptions, folder: Path | Location) -> dict[str, Any]:
    """Materialize an asset whose clips go to `folder`, report on those, and return the asset's metadata."""
    with running(home) as runner:
        snapshot = Snapshot.of(home, release)
        runner.prepare(snapshot, ReleaseSteps(snapshot).for_pictures(release) if asset == "publication" else ())
        try:
            metadata = runner.materialize(Work((asset,), safe_name(release), {asset: as_config(request)}), snapshot)
        except StepError:
            if (partial := Manifest.read(folder)) and partial.failed:
                _report(partial)
            raise
    if manifest := Manifest.read(folder):
        _report(manifest)
    return metadata


def _report(manifest: Manifest) -> None:
    def hours_of(sessions: list[ExportedSession]) -> float:
        return sum(session.rows or 0 for session in sessions) / manifest.options.fps / 3600

    rows, hours, is_whole = [], hours_of(manifest.sessions), manifest.options.whole_stretches
    samples = "stretches" if is_whole else "clips"
    for split in SPLITS:
        own = [session for session in manifest.sessions if session.split == split]
        clips = sum(session.clips for session in own)
        rows.append((split, len({each.title for each in own}), len(own), clips, duration(hours_of(own), hours)))
    print_table(rows, ("split", "titles", "sessions", samples, "length"))
    whole = sum(session.source_frames / session.source_fps for session in manifest.sessions) / 3600
    source = "that is selected in these sessions" if manifest.options.selection else "of these sessions"
    hint = " A shorter --clip-seconds may keep more." if hours < 0.9 * whole and not is_whole else ""
    spanned = f"{duration(hours, whole)} of the {duration(whole)} {source}"
    print(f"\nThe {samples} span {spanned}, at {manifest.options.fps} fps.{hint}")
    print(f"Sessions left out: {list_left_out(manifest.left_out)}")
    print(f"Stretches left out: {list_barred(manifest.barred_s)}")
    if manifest.accepted_hours:
        print(f"Accepted by a person, without proof: {duration(manifest.accepted_hours)}")
    if manifest.failed:
        print(f"Sessions that failed: {len(manifest.failed)}; the same command tries them again")
    for note in manifest.notes:
        warn(note)
