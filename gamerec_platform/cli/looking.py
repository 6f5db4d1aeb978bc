"""The commands that only read a home: `status`, `diff`, `search`, `view` and `inspect`."""

import tempfile
from argparse import Namespace
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from gamerec_platform.catalog.confinement import clips_where, open_sealed
from gamerec_platform.cli.homes import open_home, warn_of_absent_watches
from gamerec_platform.cli.printing import print_json, print_records, print_table, warn
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.gate import LOOKING
from gamerec_platform.outputs.search import embedding_of, nearest_clips, write_contact_sheet
from gamerec_platform.pipeline.evidence import inspection_path, write_inspection, write_view
from gamerec_platform.pipeline.revisions import CHANGES, differences
from gamerec_platform.pipeline.selections import model_of
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.status import read_status


def status_command(call: Namespace) -> int:
    home = open_home(call)
    warn_of_absent_watches(home)
    status = read_status(home)
    if call.json:
        for session in status.sessions:
            print_json(session)
        return 0
    for records in filter(None, (status.sessions, status.releases, status.selections, status.deliveries)):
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


def diff_command(call: Namespace) -> int:
    found = differences(open_home(call), call.first, call.second)
    kept = {
        each.session_id: [side.kept_s / 3600 if side else 0 for side in (each.before, each.after)] for each in found
    }
    before, after = (sum(pair[side] for pair in kept.values()) for side in (0, 1))
    rows = [
        {"change": each.change, "session_id": each.session_id, "title": next(filter(None, sides)).title}
        | dict(zip(("before", "after"), (side and side.verdict for side in sides), strict=True))
        | dict(zip(("kept_hours_before", "kept_hours_after"), kept[each.session_id], strict=True))
        for each in found
        for sides in [(each.before, each.after)]
    ]
    if call.json:
        for row in rows:
            print_json(row)
        return 0

    def lengths(own: list[dict[str, Any]]) -> list[str]:
        return [
            duration(sum(row[f"kept_hours_{side}"] for row in own), max(before, after)) for side in ("before", "after")
        ]

    if changed := [row for row in rows if row["change"] != "unchanged"]:
        headers = ("change", "session", "title", "before", "after", "kept before", "kept after")
        print_table(([*list(row.values())[:5], *lengths([row])] for row in changed), headers)
        print()
    groups = {change: [row for row in rows if row["change"] == change] for change in CHANGES} | {"all": rows}
    totals = [(change, len(own), *lengths(own)) for change, own in groups.items() if own]
    print_table(totals, ("change", "sessions", "kept before", "kept after"))
    return 0


def search_command(call: Namespace) -> int:
    home = open_home(call)
    if sum(map(bool, (call.text, call.clip, call.image))) != 1:
        raise UsageError("give one of TEXT, --clip and --image")
    snapshot = Snapshot.live(home)
    with open_sealed(home.catalog) as db:
        clips_where(db, call.where)  # a wrong condition need not wait for the model
        if call.clip:
            sought = embedding_of(db, call.clip)
        elif call.image:
            sought = model_of(snapshot).embed_images([_picture(call.image)])[0]
        else:
            sought = model_of(snapshot).embed_texts([call.text])[0]
        hits = nearest_clips(db, sought, call.limit, call.release, call.where)
    if not len(hits):
        warn("No clip with an embedded frame meets the condition.")
    elif call.json:
        for hit in hits.to_pylist():
            print_json(hit)
    else:
        print_records(hits.to_pylist())
    if call.sheet:
        write_contact_sheet(hits, snapshot.images_for(LOOKING), call.sheet)
        warn(f"Contact sheet: {call.sheet}")
    return 0


def _picture(path: Path) -> Image.Image:
    try:
        return ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UsageError(f"{path} cannot be read as an image ({error})") from error


def view_command(call: Namespace) -> int:
    home = open_home(call)
    if call.out:
        write_view(home, call.name, call.out)
        print(f"Recording: {call.out}")
        return 0
    with tempfile.TemporaryDirectory(prefix="gamerec-view-") as folder:
        write_view(home, call.name, recording := Path(folder, "view.rrd"))
        from gamerec_platform.outputs.viewer import open_viewer  # Rerun is an extra

        if status := open_viewer(recording, home.path / "viewer"):
            warn("gamerec: the viewer did not start. Without a display, write a file with --out and open it elsewhere.")
        return int(bool(status))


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
