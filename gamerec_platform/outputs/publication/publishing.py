"""Turn an export into a publication: its card, its manifest and signature, and its upload."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import Any

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.wording import counted, listed
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.licence import OTHER
from gamerec_platform.outputs.card.of_release import anonymizer_of
from gamerec_platform.outputs.chat import ChatPlaces, TitleChat, chat_warnings
from gamerec_platform.outputs.export.folder import ExportFolder
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.of_release import export_options, make_export, plan_of, purpose_of, staging_folder
from gamerec_platform.outputs.export.options import PublishRequest
from gamerec_platform.outputs.export.plan import Plan
from gamerec_platform.outputs.gate import PUBLICATION, Gate
from gamerec_platform.outputs.publication.destination import UNFINISHED, Destination, earlier_hashes
from gamerec_platform.outputs.publication.listing import MANIFEST, SIGNATURE, as_pem
from gamerec_platform.outputs.publication.shards import Shard, shards_of
from gamerec_platform.outputs.written import writing
from gamerec_platform.store.location import Location, safe_name, sha256_of


def make_publication(snapshot: Snapshot, release: str, request: PublishRequest, progress: Progress) -> list[str]:
    """Cut the clips and publish them. Return the warnings about their terms, and about chat that may be left."""
    home, destination = snapshot.home, Destination.of(snapshot.home, release, request)
    CatalogStep(snapshot).required()  # A stale catalog is named before any step that is missing.
    chat = ChatPlaces(snapshot, release)
    plan = plan_of(snapshot, release, export_options(snapshot, request), chat.gate)
    warnings = list(check_terms(snapshot, plan))
    make_export(home, release, plan, staging_folder(home, release), progress)
    names = [each.source.recording.session_id for each in plan.sessions]
    titles = chat.of_sessions(names)
    with writing(home, "publication", release, destination.place, names):
        publish(snapshot, release, staging_folder(home, release), destination, request.links, titles)
    return warnings + chat_warnings(titles)


def check_terms(snapshot: Snapshot, plan: Plan) -> Iterator[str]:
    """Refuses what may not be passed on, and gives a warning for each doubt."""
    by_licence, barred, own, gate = defaultdict(list), {}, snapshot.settings.card, Gate(snapshot)
    for name in sorted(session.source.recording.session_id for session in plan.sessions):
        clearance = gate.clearance(name, purpose_of(plan.options, PUBLICATION))
        record = clearance.record
        if clearance.refusal:
            barred[name] = next(each for each in record.restrictions.terms if each.term == "redistributable")
        delivery = snapshot.home.settings_today(record).delivery
        by_licence[delivery and delivery.licence].append(name)
    if barred:
        first = barred[min(barred)]
        raise UsageError(
            f"the settings have marked {counted(len(barred), 'session')} as not redistributable: {listed(barred, 10)}. "
            "Publish a release or a selection without them, such as one from `gamerec release cut NAME --where "
            f"redistributable`. Only `redistributable = true` lifts the mark, in the table of the delivery "
            f"{first.delivery!r} at {first.path}"
        )
    stated = {_plain(text) for text in (own.licence_id, own.licence) if text and text != OTHER}
    if not stated:
        yield "The card states no licence; set `licence_id` or `licence` under [card]."
    for licence, names in by_licence.items():
        sessions = f"{counted(len(names), 'session')} ({listed(names, 10)})"
        if not licence:
            yield f"The terms of {sessions} are unknown; give their delivery a `licence`."
        elif stated and _plain(licence) not in stated:
            yield f"The licence of {sessions} is {licence}, which differs from the card's, {own.hub_licence}."


def _plain(licence: str) -> str:
    return re.sub(r"[\W_]+", "", licence.casefold())


def publish(
    snapshot: Snapshot,
    release: str,
    export: Path,
    destination: Destination,
    days: float | None,
    chat: Sequence[TitleChat],
) -> None:
    from gamerec_platform.outputs.card.of_clips import write_card_of_clips  # matplotlib is slow to import.

    exported = Manifest.read(export)
    assert exported
    options, target, key = exported.options, destination.place, destination.key
    shards = shards_of(export, exported)
    own = snapshot.settings.card
    own = own.model_copy(update={"published": own.published or datetime.now(UTC).date()})
    hashes = {name: shard.sha256() for name, shard in shards.items()}
    with open_catalog(CatalogStep(snapshot).path) as db, tempfile.TemporaryDirectory(prefix="gamerec-card-") as scratch:
        card = CardData(db, release, None, anonymizer_of(snapshot, db) if options.anonymize else None)
        rule = _rule(snapshot, release, card, options.selection)
        write_card_of_clips(card, own, shards, exported, hashes, _in_words(rule), chat, draft := Path(scratch))
        more = {path.relative_to(draft).as_posix(): path for path in sorted(draft.rglob("*")) if path.is_file()}
        hashes |= {name: sha256_of(path) for name, path in more.items()}
        names = {session.session_id for session in exported.sessions}
        audits = card.rows("select session_id, audit_version from sessions")
        manifest = exported.model_dump(mode="json") | {
            "files": {name: shard.size for name, shard in shards.items()}
            | {name: path.stat().st_size for name, path in more.items()},
            "sha256": hashes,
            "licence": own.hub_licence,
            "licence_text": own.licence and card.shown(own.licence),
            "selection_rule": rule,
            "chat": sorted(
                (asdict(each) | {"title": card.title(each.title)} for each in chat), key=itemgetter("title")
            ),
            "audit_version": min(row["audit_version"] for row in audits if row["session_id"] in names),
            "public_key": key and as_pem(key.public_key()),
        }
        _upload(target, {**shards, **more}, json.dumps(manifest).encode(), hashes, ExportFolder(export))
    if days and destination.link_to:
        manifest["links_expire_at"] = (datetime.now(UTC) + timedelta(days)).isoformat(timespec="seconds")
        names = {*hashes, MANIFEST, SIGNATURE} if key else {*hashes, MANIFEST}
        manifest["links"] = {name: destination.link_to(target / name, days) for name in sorted(names)}
    data = json.dumps(manifest, indent=1).encode()
    if key:
        (target / SIGNATURE).write_bytes(key.sign(data))
    (target / MANIFEST).write_bytes(data)
    (target / UNFINISHED).delete()


def _upload(
    target: Location, files: Mapping[str, Shard | Path], listing: bytes, hashes: Mapping[str, str], export: ExportFolder
) -> None:
    """At every moment, each file that is there is as the listing that is there says. So a kill loses little."""
    there = earlier_hashes(target)
    for name in (name for name in there if there[name] != hashes.get(name)):
        (target / name).delete()
    (target / UNFINISHED).write_bytes(listing)
    for name in (MANIFEST, SIGNATURE):
        (target / name).delete()

    def send(name: str) -> None:
        file = files[name]
        if isinstance(file, Path):
            return (target / name).upload(file)
        with export.draft(safe_name(name)) as draft:  # What a kill leaves there goes with the export in a takedown.
            file.write(draft / "shard")
            (target / name).upload(draft / "shard")

    target.map(send, [name for name in files if there.get(name) != hashes[name]])


def _rule(snapshot: Snapshot, release: str, card: CardData, selection: str | None) -> dict[str, Any]:
    """A condition is the user's own SQL, in which a title may stand in any form. So it is not made anonymous."""
    rule: dict[str, Any] = {"release": card.release, "release_where": snapshot.releases[release].filter}
    for stored in (each for each in snapshot.home.selections.all() if card.shown(each.name) == selection):
        own = stored.rule
        rule |= {"selection": selection, "listed_clips": own.listed and len(own.listed)}
        rule |= own.model_dump(exclude={"release", "listed"}) | {"like": own.like and card.shown(own.like)}
    hidden = ("where", "release_where") if card.is_anonymous else ()
    return {name: "(left out)" if name in hidden else value for name, value in rule.items() if value}


def _in_words(rule: Mapping[str, Any]) -> str:
    parts = {
        "release_where": "its sessions meet {}",
        "listed_clips": "taken from a list of {}",
        "budget": "the most varied that fit a budget of {}",
        "where": "where {}",
        "like": "leaning toward “{}”",
        "balance": "balanced by {}",
        "include": "including {}",
    }
    values = {name: listed(value) if isinstance(value, tuple) else value for name, value in rule.items()}
    words = [text.format(values[name]) for name, text in parts.items() if name in rule]
    source = f"the selection {rule['selection']} of " if "selection" in rule else ""
    return f"cut from {source}the release {rule['release']}" + (f" ({'; '.join(words)})" if words else "")
