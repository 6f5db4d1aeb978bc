"""From each format of a home to the next. A migration deletes no output, and can be done again after a kill."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gamerec_platform.build.catalog import FROZEN_CATALOGS
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.layouts.discovery import without_machine_names
from gamerec_platform.media.video import open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import MEDIA_STREAMS
from gamerec_platform.model.restrictions import Restriction, Restrictions
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.of_release import keep_splits
from gamerec_platform.outputs.written import CARDS, EXPORTS
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.outputs import Output, fingerprint
from gamerec_platform.store.records import Ledger, Made, SessionRecord, Written
from gamerec_platform.store.source_reader import SourceReader


class MigratingSteps(SessionSteps):
    """A session's steps, with the means to keep its outputs under new names."""

    def adopt(self, stored: Mapping[str, tuple[str, int]]) -> None:
        """Take these paths, in the order of the steps, as the outputs at these versions."""
        for name, (path, version) in stored.items():
            step, product = self._owners[name]
            self._made[name] = self._fresh(step, replace(product, version=version)).model_copy(update={"path": path})
        made = self.ledger.made | {name: self._made[name] for name in stored}
        self.home.ledgers.put(self.record.session_id, Ledger(files=self.ledger.files or self._files, made=made))

    def take_over(self, before: "MigratingSteps") -> None:
        """Keep the outputs under their new keys, after a change of the record that changes none of its results."""
        made, is_audited = dict(before.ledger.made), before.output(AUDIT).is_complete()
        for name, (step, product) in self._owners.items():
            if step.follows_audit and not is_audited:
                break
            old, new = before._fresh(step, product), self._fresh(step, product)
            if (last := made.get(name)) and last.key == old.key:
                stamp = new.stamp if last.stamp == old.stamp else last.stamp
                made[name] = self._made[name] = Made(path=last.path, key=new.key, stamp=stamp)
        self.home.ledgers.put(self.record.session_id, before.ledger.model_copy(update={"made": made}))


def migrated(home: Home) -> Home:
    if home.format_version() <= len(MIGRATIONS):
        with home.lock("migration"):
            for version in range(home.format_version(), len(MIGRATIONS) + 1):
                MIGRATIONS[version - 1](home)
                home.mark_format(version + 1)
    return home


def _keep_ledgers(home: Home) -> None:
    """Format 1 found outputs by their fingerprints alone, and kept a scan's three outputs in one folder."""
    home.store.map(lambda record: _adopt(MigratingSteps(home, record)), home.sessions.all())
    for release in home.releases.all():
        if release.pins:
            for pin in release.pins.sessions:
                pin.outputs.update(dict.fromkeys((KEYFRAME_INDEX, RAW_SAMPLES), pin.outputs[EVIDENCE]) | pin.outputs)
            home.releases.put(release.name, release)


def _adopt(steps: MigratingSteps) -> None:
    paths = _paths_in_format_1(steps.home, steps.record)
    if EVIDENCE in paths and not steps.ledger.made:
        steps.adopt(dict.fromkeys((EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES), paths[EVIDENCE]) | paths)


def _paths_in_format_1(home: Home, record: SessionRecord) -> dict[str, tuple[str, int]]:
    """Of the outputs that are there, with all above them; and their versions."""
    versions: dict[str, int] = {}
    recording, settings, found = record.recording, record.settings, dict[str, str]()

    def look(step: str, *inputs: object, at: int = 1) -> bool:
        if is_there := home.output(path := f"{step}/{record.key}/{fingerprint(*inputs)}").is_complete():
            found[step], versions[step] = path, at
        return is_there

    media = [(file.path, file.stream, file.size_bytes, file.version) for file in recording.present(*MEDIA_STREAMS)]
    declared = recording.model_dump(exclude={"root", "anchor"}, exclude_defaults=True)
    units = settings.of_title.axes, settings.of_title.units_per_metre
    if not (
        look("scan", 1, 1, media, settings.samples, record.quick)
        and look("streams", 1, found["scan"], declared, settings.fields, units)
        and any(look("sync_audit", 1, lag, found["streams"], settings.audit, record.repair, at=lag) for lag in (2, 1))
    ):
        return {step: (found[step], versions[step]) for step in found}
    verdict = home.output(found["sync_audit"]).facts
    shifts = verdict["shifts"]
    if verdict["is_kept"] and look("frame_tables", 1, 1, found["streams"], shifts, settings.of_title.bindings):
        look("camera_motion", 1, found["streams"], shifts.get("pose"), settings.motion.window_s)
    is_sampled = verdict["is_kept"] and record.trainable
    if is_sampled and look("frame_samples", 1, found["scan"], recording.depth, shifts.get("depth")):
        look("embeddings", 1, found["frame_samples"], record.model)
    return {step: (found[step], versions[step]) for step in found}


def keep_sound_scan(steps: MigratingSteps) -> None:
    """Version 1 of the scan was wrong only about a video that is turned, trimmed or known to be damaged.

    Any other stands as version 2. That takes the files, so it waits until they are found, wherever they are by then.
    """
    last = steps.ledger.made.get(EVIDENCE)
    if (
        last
        and last.stamp == steps.stamp_at(EVIDENCE, 1)
        and _shows_as_stored(steps, scan := steps.home.output(last.path))
    ):
        is_indexed = scan.rows["keyframes"] < scan.facts["frames"]  # it believed a file that marks every frame as one
        steps.adopt(dict.fromkeys([EVIDENCE, KEYFRAME_INDEX] if is_indexed else [EVIDENCE], (last.path, 2)))


def _shows_as_stored(steps: MigratingSteps, scan: Output) -> bool:
    if not scan.is_complete() or any(
        file["fault"] or file["damaged_packets"] for file in scan.table("media_files").to_pylist()
    ):
        return False
    recording = steps.record.recording
    root = steps.home.storage.locate(recording.root)
    try:
        for file in recording.present("video"):
            with open_video(SourceReader(root / file.path, file.size_bytes or 0), file.path, threads=1) as video:
                if not video.starts_as_stored():
                    return False
    except ContentError:
        return False
    return True


def _keep_restrictions(home: Home) -> None:
    """Format 2 took a session's restrictions from its latest settings, and kept no record of what it had exported."""
    releases, pinned = home.releases.all(), defaultdict(list)
    for pin in (pin for release in releases if release.pins for pin in release.pins.sessions):
        pinned[pin.record.session_id].append(pin.record)  # It may have a restriction that a later run dropped.
    for record in home.sessions.all():
        newer = _in_format_3(home, record, pinned[record.session_id])
        if newer.recording != record.recording:
            MigratingSteps(home, newer).take_over(
                MigratingSteps(home, newer.model_copy(update={"recording": record.recording}))
            )
        home.sessions.put(record.session_id, newer)
    for release in releases:
        if pins := release.pins:
            sessions = tuple(pin.model_copy(update={"record": _in_format_3(home, pin.record)}) for pin in pins.sessions)
            home.releases.put(
                release.name, release.model_copy(update={"pins": pins.model_copy(update={"sessions": sessions})})
            )
    LocalLocation(home.path / FROZEN_CATALOGS).delete()  # They hold the records as they were, and are built again.
    _list_cards(home)
    _list_exports(home)


def _in_format_3(home: Home, record: SessionRecord, pinned: Iterable[SessionRecord] = ()) -> SessionRecord:
    names = {delivery.path: name for name, delivery in home.settings.deliveries.items()}
    parts = []
    for each in (record, *pinned):
        delivery = each.settings.delivery
        terms = Restriction.all_in(names.get(delivery.path, ""), delivery) if delivery else []
        parts += [each.restrictions, Restrictions(terms=tuple(terms), blank=each.settings.of_title.blank or ())]
    return record.model_copy(
        update={
            "recording": without_machine_names(record.recording),
            "settings": record.settings.without_restrictions(),
            "restrictions": Restrictions.joined(parts),
        }
    )


def _list_cards(home: Home) -> None:
    cards = home.store / "written-cards"
    for entry in [entry for entry in cards.walk() if entry.path.endswith(".json")]:
        card = Written(kind="card", **json.loads((cards / entry.path).read_bytes()))
        if card.folder.removesuffix("~anonymous") == safe_name(card.release):
            card = card.model_copy(update={"folder": f"{CARDS}/{card.folder}"})
        home.written.put(card.folder, card)
    cards.delete()


def _list_exports(home: Home) -> None:
    """One that is anonymous or unfinished may hold any session."""
    everyone = [record.session_id for record in home.sessions.all()]
    for folder in sorted(filter(Path.is_dir, (home.path / EXPORTS).glob("*/*"))):
        manifest, names = Manifest.read(folder), everyone
        if manifest and not manifest.options.anonymize:
            splits = {each.session_id: each.split for each in manifest.sessions}
            keep_splits(home, manifest.options.split_scheme, {name: splits[name] for name in splits.keys() & everyone})
            names = [*splits, *manifest.failed]
        place = folder.relative_to(home.path).as_posix()
        home.written.put(place, Written(kind="export", release=folder.parent.name, folder=place, sessions=tuple(names)))


MIGRATIONS: list[Callable[[Home], None]] = [_keep_ledgers, _keep_restrictions]  # The first leads to format 2.
