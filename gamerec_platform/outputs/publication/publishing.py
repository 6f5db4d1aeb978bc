"""Turn an export into a publication: its card, its manifest and signature, and its upload."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.model.progress import Progress
from gamerec_platform.model.wording import counted, listed
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.of_release import anonymizer_of
from gamerec_platform.outputs.export.manifest import Manifest
from gamerec_platform.outputs.export.of_release import export_options, make_export, plan_of, purpose_of, staging_folder
from gamerec_platform.outputs.export.options import PublishRequest
from gamerec_platform.outputs.export.plan import Plan
from gamerec_platform.outputs.gate import PUBLICATION, Gate
from gamerec_platform.outputs.publication.listing import MANIFEST, SIGNATURE, Listing, as_pem, private_key
from gamerec_platform.outputs.written import EXPORTS, writing
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import LocalLocation, Location, safe_name, sha256_of

UNFINISHED = "unfinished.json"  # the listing of an upload that is under way
MOST_LINK_DAYS = 7  # This is S3's own limit.


def publication_place(home: Home, release: str, request: PublishRequest) -> Location:
    return home.storage.locate(request.out or home.path / EXPORTS / safe_name(release) / "published")


def make_publication(snapshot: Snapshot, release: str, request: PublishRequest, progress: Progress) -> list[str]:
    """Cut the clips and publish them. Return the warnings about their terms."""
    home, key = snapshot.home, private_key(Path(request.sign)) if request.sign else None
    target, days = publication_place(home, release, request), request.links
    if days is not None and (isinstance(target, LocalLocation) or not 0 < days <= MOST_LINK_DAYS):
        raise UsageError(f"--links needs an s3:// prefix for --out, and lasts at most {MOST_LINK_DAYS} days")
    earlier_hashes(target)  # A place that would be refused is refused before any work.
    plan = plan_of(snapshot, release, export_options(snapshot, request))
    warnings = list(check_terms(snapshot, plan))
    make_export(home, release, plan, staging_folder(home, release), progress)
    with writing(home, "publication", release, target, [each.source.recording.session_id for each in plan.sessions]):
        publish(snapshot, release, staging_folder(home, release), target, key, days)
    return warnings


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
    stated = {_plain(text) for text in (own.licence_id, own.licence) if text}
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


def earlier_hashes(target: Location) -> dict[str, str]:
    """Return the hashes of the publication that is there. Anything else is refused, since publishing deletes."""
    found, known = {entry.path for entry in target.walk() if not entry.path.rpartition("/")[2].startswith(".")}, {}
    if target.stat():
        raise UsageError(f"{target.uri} is a file; choose a new or empty folder")
    if record := next((name for name in (UNFINISHED, MANIFEST) if name in found), None):
        try:
            known = Listing.of((target / record).read_bytes(), target.uri).sha256
        except GamerecError as error:
            raise UsageError(f"{error}; choose a new or empty place") from error
    if foreign := sorted(found - known.keys() - {UNFINISHED, MANIFEST, SIGNATURE}):
        raise UsageError(f"{target.uri} holds {foreign[0]}, which is not of a publication; choose a new or empty place")
    return {name: known[name] for name in known.keys() & found}


def publish(
    snapshot: Snapshot, release: str, export: Path, target: Location, key: Ed25519PrivateKey | None, days: float | None
) -> None:
    from gamerec_platform.outputs.card.of_clips import write_card_of_clips  # matplotlib is slow to import.

    exported = Manifest.read(export)
    assert exported
    home, options, files = snapshot.home, exported.options, {name: export / name for name in exported.files}
    own = snapshot.settings.card
    own = own.model_copy(update={"published": own.published or datetime.now(UTC).date()})
    hashes = {name: sha256_of(path) for name, path in files.items()}
    with open_catalog(CatalogStep(snapshot).path) as db, tempfile.TemporaryDirectory(prefix="gamerec-card-") as scratch:
        card = CardData(db, release, None, anonymizer_of(snapshot, db) if options.anonymize else None)
        rule = _rule(snapshot, release, card, options.selection)
        write_card_of_clips(card, own, export, exported, hashes, _in_words(rule), draft := Path(scratch))
        more = {path.relative_to(draft).as_posix(): path for path in sorted(draft.rglob("*")) if path.is_file()}
        files, hashes = files | more, hashes | {name: sha256_of(path) for name, path in more.items()}
        names = {session.session_id for session in exported.sessions}
        audits = card.rows("select session_id, audit_version from sessions")
        manifest = exported.model_dump(mode="json") | {
            "files": {name: path.stat().st_size for name, path in files.items()},
            "sha256": hashes,
            "licence": own.hub_licence,
            "licence_text": own.licence and card.shown(own.licence),
            "selection_rule": rule,
            "audit_version": min(row["audit_version"] for row in audits if row["session_id"] in names),
            "public_key": key and as_pem(key.public_key()),
        }
        _upload(target, files, json.dumps(manifest).encode(), hashes)
    if days:
        manifest["links_expire_at"] = (datetime.now(UTC) + timedelta(days)).isoformat(timespec="seconds")
        names = {*files, MANIFEST, SIGNATURE} if key else {*files, MANIFEST}
        manifest["links"] = {name: home.storage.link(target / name, days) for name in sorted(names)}
    data = json.dumps(manifest, indent=1).encode()
    if key:
        (target / SIGNATURE).write_bytes(key.sign(data))
    (target / MANIFEST).write_bytes(data)
    (target / UNFINISHED).delete()


def _upload(target: Location, files: Mapping[str, Path], listing: bytes, hashes: Mapping[str, str]) -> None:
    """At every moment, each file that is there is as the listing that is there says. So a kill loses little."""
    there = earlier_hashes(target)
    for name in (name for name in there if there[name] != hashes.get(name)):
        (target / name).delete()
    (target / UNFINISHED).write_bytes(listing)
    for name in (MANIFEST, SIGNATURE):
        (target / name).delete()
    wanted = [name for name in files if there.get(name) != hashes[name]]
    target.map(lambda name: (target / name).upload(files[name]), wanted)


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
