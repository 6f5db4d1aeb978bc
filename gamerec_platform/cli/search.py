"""`gamerec search`"""

from argparse import Namespace

from gamerec_platform.catalog import open_catalog
from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import print_records, warn
from gamerec_platform.embedding import load_model
from gamerec_platform.errors import UsageError
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.search import nearest_frames, write_contact_sheet


def execute(call: Namespace) -> int:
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
