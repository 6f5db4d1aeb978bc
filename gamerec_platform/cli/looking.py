"""The commands that only read a home: `status`, `search` and `inspect`."""

from argparse import Namespace
from collections import Counter
from datetime import date

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import print_json, print_records, warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.outputs.search import nearest_frames, write_contact_sheet
from gamerec_platform.pipeline.deliverables import inspection_path, write_inspection
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.status import read_status
from gamerec_platform.steps.embedding.model import load_model


def status_command(call: Namespace) -> int:
    home = open_home(call)
    status = read_status(home)
    if call.json:
        for session in status.sessions:
            print_json(session)
        return 0
    for records in filter(None, (status.sessions, status.releases, status.deliveries)):
        print_records(records)
        print()
    for delivery in status.deliveries:
        if delivery["sessions"] and delivery["delete_by"] and delivery["delete_by"] < date.today():
            print(printable(f"The delivery {delivery['delivery']} was due to be deleted by {delivery['delete_by']}."))
    state = "up to date" if status.catalog_is_current else "stale; `gamerec run` rebuilds it"
    counts = Counter(session["state"] for session in status.sessions)
    print("Sessions:", ", ".join(f"{count} {state}" for state, count in sorted(counts.items())) or "none")
    print(f"Catalog:  {home.catalog} ({state})")
    return 0


def search_command(call: Namespace) -> int:
    home = open_home(call)
    snapshot = Snapshot.live(home)
    sessions = snapshot.sessions.values() if call.release is None else snapshot.members(home.release(call.release).name)
    if not (embedded := next((session for session in sessions if session.is_embedded), None)):
        raise UsageError("no frame is embedded; use `gamerec run` without --no-embed first")
    with open_catalog(home.catalog) as db:
        text = load_model(embedded.record.settings.embedding).embed_texts([call.text])[0]
        hits = nearest_frames(db, text, call.limit, call.release)
    if len(hits):
        print_records(hits.to_pylist())
    if call.sheet:
        write_contact_sheet(hits, snapshot.sample_images, call.sheet)
        warn(f"Contact sheet: {call.sheet}")
    return 0


def inspect_command(call: Namespace) -> int:
    home = open_home(call)
    out = call.out or inspection_path(home, call.session)
    lost = write_inspection(home, call.session, call.at, out)
    for fate in lost:
        warn(f"gamerec: {fate}")
    if lost:
        warn(
            "gamerec: the page lacks those pictures. Use `gamerec run` on the files where they are now, then try again."
        )
    print(f"Evidence: {out}")
    return int(bool(lost))
