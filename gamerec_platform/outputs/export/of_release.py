"""Export a release for training, from what the store holds."""

import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.cores import Cores
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import Progress
from gamerec_platform.outputs.card.of_release import anonymizer_of
from gamerec_platform.outputs.export.folder import CLAIM, claim_of, difference_from
from gamerec_platform.outputs.export.manifest import MANIFEST, Manifest
from gamerec_platform.outputs.export.options import (
    SAME_RATE,
    STRETCH,
    USUAL_FPS,
    ClipOptions,
    ExportOptions,
    ExportRequest,
)
from gamerec_platform.outputs.export.plan import Picked, Plan, Source
from gamerec_platform.outputs.gate import TRAINING, UNPROVED, Clearance, Gate, Purpose
from gamerec_platform.outputs.selection.of_release import piece_seconds
from gamerec_platform.outputs.selection.picking import lifted_by
from gamerec_platform.outputs.written import EXPORTS, writing
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name
from gamerec_platform.store.records import Selection, Splits
from gamerec_platform.store.storage import local_path

OUTGOING = "outgoing"


def export_folder(home: Home, release: str, request: ExportRequest) -> Path:
    """Return where the export is made. One for S3 stays there only until it is sent."""
    if request.out and not request.is_for_s3:
        return local_path(request.out)
    return home.path / EXPORTS / safe_name(release) / (OUTGOING if request.is_for_s3 else request.format)


def staging_folder(home: Home, release: str) -> Path:
    """Return where a publication's clips are made, and stay, so that publishing again only uploads."""
    return home.path / EXPORTS / safe_name(release) / "publication"


def selection_of(home: Home, name: str, release: str | None) -> Selection:
    """Return the selection, which must be of the release if one is named."""
    selection = home.selection(name)
    if release not in (None, selection.rule.release):
        raise UsageError(f"the selection {selection.name!r} is of the release {selection.rule.release!r}")
    return selection


def export_options(snapshot: Snapshot, request: ClipOptions) -> ExportOptions:
    """Return the options, with what the request leaves open set so that a selection loses no clip."""
    if not request.selection:
        return ExportOptions.of(request)
    selection = snapshot.home.selection(request.selection)
    sessions = [snapshot.sessions[each] for each in set(selection.clips.session_id) & snapshot.sessions.keys()]
    rates = [max(1, math.floor(each.outputs[EVIDENCE].facts["fps"] / SAME_RATE)) for each in sessions]
    options = ExportOptions.of(request, fps=min([USUAL_FPS, *rates]), clip_seconds=piece_seconds(snapshot))
    lifted = lifted_by(selection.rule)
    return replace(
        options,
        including=(*options.including, *(lifted - UNPROVED - set(options.without))),
        include_unverified=options.include_unverified or Bar.UNVERIFIED in lifted,
    )


def purpose_of(options: ExportOptions, usual: Purpose = TRAINING) -> Purpose:
    bars = set(usual) | {bar for bar in Bar if bar in options.without}
    bars -= set(options.including)
    if options.include_unverified:
        bars -= UNPROVED
    if options.fit == STRETCH:
        bars.remove(Bar.OTHER_SHAPE)
    return frozenset(bars)


def make_export(home: Home, release: str, plan: Plan, folder: Path, progress: Progress) -> Manifest:
    """In a folder of the home's own, the export takes the place of any other once it is whole."""
    from gamerec_platform.outputs.export.write import write_export  # It imports much that a plain run never needs.

    cores = Cores.shared_by(max(len(plan.sessions), 1), None)
    staging = staging_folder(home, release)
    is_ours = folder in (staging, staging.with_name(plan.options.format), staging.with_name(OUTGOING))
    splits = {each.source.recording.session_id: each.description.split for each in plan.sessions}
    keep_splits(home, plan.split_scheme, splits)

    def write(place: Path) -> Manifest:
        return write_export(plan, place, progress, cores.workers, cores.decoder_threads, replaces=is_ours)

    with writing(home, "export", release, LocalLocation(folder), splits):
        if not is_ours:
            return write(folder)
        successor, predecessor = (folder.with_suffix(suffix) for suffix in (".next", ".last"))
        with home.lock(f"export-{safe_name(release)}"):
            earlier = Manifest.read(folder)
            if earlier and earlier.fingerprint != plan.fingerprint:
                manifest = write(successor)
                LocalLocation(predecessor).delete()
                folder.rename(predecessor)
                successor.rename(folder)
            else:
                manifest = write(folder)
            for leftover in (successor, predecessor):
                LocalLocation(leftover).delete()
        return manifest


def send_export(home: Home, release: str, plan: Plan, folder: Path, place: Location, progress: Progress) -> Manifest:
    """Make the export in `folder`, and move it to `place`. The same call goes on from the last file that arrived."""
    claim, there = claim_of(plan), {entry.path: entry.size for entry in place.walk()}
    if there and CLAIM not in there:
        raise UsageError(f"{place.uri} holds files that are not an export; choose a new or empty prefix")
    if there and (difference := difference_from(place / CLAIM, claim)):
        raise UsageError(f"{place.uri} holds a different export ({difference}); delete it, or choose another prefix")
    if (earlier := Manifest.read(place)) and earlier.files.items() <= there.items():
        progress.say("It is all there already")
        return earlier
    manifest = make_export(home, release, plan, folder, progress)
    with writing(home, "export", release, place, (each.source.recording.session_id for each in plan.sessions)):
        (place / CLAIM).write_bytes(json.dumps(claim).encode())
        missing = [name for name, size in manifest.files.items() if there.get(name) != size]
        place.map(lambda name: (place / name).upload(folder / name), missing)
        (place / MANIFEST).upload(folder / MANIFEST)
    LocalLocation(folder).delete()
    home.written.delete(folder.relative_to(home.path).as_posix())
    return manifest


def keep_splits(home: Home, scheme: str, splits: dict[str, str]) -> None:
    def keep(session_id: str) -> None:
        known = home.splits.get(session_id)
        by_scheme = known.by_scheme if known else {}
        if scheme not in by_scheme:
            by_scheme = by_scheme | {scheme: splits[session_id]}
            home.splits.put(session_id, Splits(session_id=session_id, by_scheme=by_scheme))

    with home.lock("records"):
        home.store.map(keep, splits)


def plan_of(snapshot: Snapshot, release: str, options: ExportOptions, gate: Gate | None = None) -> Plan:
    """A publication gives its own gate, which also blanks chat."""
    from gamerec_platform.outputs.export.sessions import plan_export  # SciPy is slow to import.

    home, catalog, gate = snapshot.home, CatalogStep(snapshot).required(), gate or Gate(snapshot)
    kept = (each.record.session_id for each in snapshot.members(release) if each.is_kept)
    sources = {name: source_of(snapshot, gate.clearance(name, purpose_of(options))) for name in kept}
    if options.selection:
        selection, picked = selection_of(home, options.selection, release), defaultdict(list)
        clips = selection.clips
        for name, clip in zip(
            clips.session_id, map(Picked, clips.start_frame, clips.end_frame, clips.caption), strict=True
        ):
            picked[name].append(clip)
        for name in picked.keys() & sources.keys():
            is_same = snapshot.sessions[name].footage == selection.footage[name]
            sources[name] = replace(sources[name], picked=sorted(picked[name]) if is_same else [])
    scheme = options.split_scheme
    exported = {each.session_id: each.by_scheme[scheme] for each in home.splits.all() if scheme in each.by_scheme}
    with open_catalog(catalog) as db:
        anonymizer = anonymizer_of(snapshot, db) if options.anonymize else None
        return plan_export(db, release, sources, options, exported, anonymizer)


def source_of(snapshot: Snapshot, clearance: Clearance) -> Source:
    session = snapshot.sessions[clearance.record.session_id]
    return Source(
        recording=session.record.recording,
        root=snapshot.home.storage.locate(session.record.recording.root),
        index=session.outputs[KEYFRAME_INDEX],
        audit=session.outputs[AUDIT],
        tables=session.outputs["frame_tables"],
        clearance=clearance,
        motion=session.outputs.get("camera_motion"),
        is_frozen=snapshot.frozen is not None,
    )
