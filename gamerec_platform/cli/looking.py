"""The commands that only read a home: `status`, `diff`, `search`, `view` and `inspect`."""

import tempfile
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter
from PIL import Image, ImageOps

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.confinement import clips_where, open_sealed
from gamerec_platform.cli.flags import POSITIVE, TEXT_ONLY, TIME, USUAL_HOME, HomeFlags, Json, warn_of_absent_watches
from gamerec_platform.cli.printing import print_json, print_records, print_table, warn
from gamerec_platform.cli.verdicts import verdict_in_words
from gamerec_platform.home.revisions import CHANGES, Difference, differences
from gamerec_platform.home.status import read_status
from gamerec_platform.media.images import encode_image
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.gate import LOOKING, Gate
from gamerec_platform.outputs.inspection.of_session import inspection_path, write_inspection, write_view
from gamerec_platform.outputs.search import embedding_of, nearest_clips, write_contact_sheet
from gamerec_platform.outputs.selection.of_release import model_of


def status_command(*, as_json: Json = False, place: HomeFlags = USUAL_HOME) -> int:
    home = place.open()
    warn_of_absent_watches(home)
    status = read_status(home)
    if as_json:
        for session in status.sessions:
            print_json(session)
        return 0
    sessions = [
        {name: value for name, value in row.items() if name != "repaired"} | {"sync_status": verdict_in_words(row)}
        for row in status.sessions
    ]
    for records in filter(None, (sessions, status.releases, status.selections, status.deliveries)):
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


def diff_command(
    first: str,
    second: Annotated[str, Parameter(help="The same release again compares its sessions' last two revisions.")],
    /,
    *,
    as_json: Json = False,
    place: HomeFlags = USUAL_HOME,
) -> int:
    found = differences(place.open(), first, second)
    rows = [_difference_row(each) for each in found]
    if as_json:
        for row in rows:
            print_json(row)
        return 0
    lengths = {"kept before": "kept_hours_before", "kept after": "kept_hours_after", "added": "added_hours"}
    lengths |= {word: f"{word}_hours" for word in ("padding", "repeated") if any(row[f"{word}_hours"] for row in rows)}
    longest = max(sum(row[key] for row in rows) for key in lengths.values())

    def totals_of(own: list[dict[str, Any]]) -> list[str]:
        return [duration(sum(row[key] for row in own), longest) for key in lengths.values()]

    if changed := [row for row in rows if row["change"] != "unchanged"]:
        headers = ("change", "session", "title", "before", "after", *lengths)
        print_table(([*list(row.values())[:5], *totals_of([row])] for row in changed), headers)
        print()
    groups = {change: [row for row in rows if row["change"] == change] for change in CHANGES} | {"all": rows}
    totals = [(change, len(own), *totals_of(own)) for change, own in groups.items() if own]
    print_table(totals, ("change", "sessions", *lengths))
    return 0


def _difference_row(difference: Difference) -> dict[str, Any]:
    before, after, filler = difference.before, difference.after, difference.filler
    before_s, after_s = (side.kept_s if side else 0 for side in (before, after))
    new_play_s = 0 if before else max(round(after_s - filler.padding_s - filler.repeated_s, 9), 0)
    return {
        "change": difference.change,
        "session_id": difference.session_id,
        "title": next(side.title for side in (before, after) if side),
        "before": before and before.verdict,
        "after": after and after.verdict,
        "kept_hours_before": before_s / 3600,
        "kept_hours_after": after_s / 3600,
        "added_hours": new_play_s / 3600,
        "padding_hours": filler.padding_s / 3600,
        "repeated_hours": filler.repeated_s / 3600,
    }


def search_command(
    text: Annotated[str | None, TEXT_ONLY] = None,
    /,
    *,
    clip: Annotated[str | None, Parameter(help="In place of a text, look for clips like this one.")] = None,
    image: Annotated[Path | None, Parameter(help="Or look for clips like this picture.")] = None,
    where: Annotated[str | None, Parameter(help="A condition on the clips table.")] = None,
    release: Annotated[str | None, Parameter(help="By default, every session in the home is searched.")] = None,
    limit: Annotated[int, POSITIVE] = 12,
    sheet: Annotated[Path | None, Parameter(help="Also write a contact sheet, as PNG or JPEG.")] = None,
    as_json: Json = False,
    place: HomeFlags = USUAL_HOME,
) -> int:
    home = place.open()
    if sum(map(bool, (text, clip, image))) != 1:
        raise UsageError("give one of TEXT, --clip and --image")
    snapshot = Snapshot.live(home)
    with open_sealed(home.catalog) as db:
        clips_where(db, where)  # a wrong condition need not wait for the model
    if clip:
        sought = embedding_of(home.catalog, clip)
    elif image:
        sought = model_of(snapshot).embed_images([_upright_png(image)])[0]
    else:
        sought = model_of(snapshot).embed_texts([str(text)])[0]
    hits = nearest_clips(home.catalog, sought, limit, release, where)
    if not len(hits):
        warn("No clip with an embedded frame meets the condition.")
    elif as_json:
        for hit in hits.to_pylist():
            print_json(hit)
    else:
        print_records(hits.to_pylist())
    if sheet:
        write_contact_sheet(hits, Gate(snapshot).images_for(LOOKING), sheet)
        warn(f"Contact sheet: {sheet}")
    return 0


def _upright_png(path: Path) -> bytes:
    try:
        return encode_image(np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")), "PNG")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UsageError(f"{path} cannot be read as an image ({error})") from error


def view_command(
    name: Annotated[str, Parameter(help="The id of a session or of a clip.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="Write the recording to this .rrd file, and open no viewer.")] = None,
    place: HomeFlags = USUAL_HOME,
) -> int:
    home = place.open()
    if out:
        write_view(home, name, out)
        print(f"Recording: {out}")
        return 0
    with tempfile.TemporaryDirectory(prefix="gamerec-view-") as folder:
        write_view(home, name, recording := Path(folder, "view.rrd"))
        from gamerec_platform.outputs.viewer import open_viewer  # Rerun is an extra

        if status := open_viewer(recording, home.path / "viewer"):
            warn("gamerec: the viewer did not start. Without a display, write a file with --out and open it elsewhere.")
        return int(bool(status))


def inspect_command(
    session: str,
    /,
    *,
    at: Annotated[
        float | None,
        TIME,
        Parameter(help="Preview this time, as 73.3 or 1:13.3, and not each fault."),
    ] = None,
    out: Annotated[Path | None, Parameter(help="By default it is HOME/inspections/SESSION.html.")] = None,
    place: HomeFlags = USUAL_HOME,
) -> int:
    home = place.open()
    out = out or inspection_path(home, session)
    lost = write_inspection(home, session, at, out)
    for fate in lost:
        warn(f"gamerec: {fate}")
    if lost:
        warn(
            "gamerec: the page lacks those pictures. Use `gamerec run` on the files where they are now, then try again."
        )
    print(f"Evidence: {out}")
    return int(bool(lost))
