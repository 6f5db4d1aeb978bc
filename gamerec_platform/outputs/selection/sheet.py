"""One offline page of the clips that a selection picked and those that it left out, as they were when it was picked."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.outputs.pages import templates_of, thumbnail
from gamerec_platform.store.records import PickedClips, Selection

MOST_PICKED, TILE = 300, (240, 240)
FLAGS = {"listed": "from"}  # Any other field of a rule has its flag's name.


def render_sheet(selection: Selection, images: Callable[[str], pa.Table]) -> str:
    """`images(session_id)` gives those of a session's SAMPLE_IMAGES that may be shown."""
    picked = [clip | {"rank": rank} for rank, clip in enumerate(_rows(selection.clips), start=1)]
    shown = picked[:: max(1, -(-len(picked) // MOST_PICKED))]
    groups: list[dict[str, Any]] = [
        {"heading": "Picked", "count": len(picked), "hours": selection.hours, "clips": shown}
    ]
    for reason, (count, seconds) in selection.left_out.items():
        examples = _rows(selection.examples[reason]) if reason in selection.examples else []
        groups.append({"heading": f"Left out, {reason}", "count": count, "hours": seconds / 3600, "clips": examples})
    by_session = defaultdict(list)
    for clip in (clip for group in groups for clip in group["clips"]):
        by_session[clip["session_id"]].append(clip)
    for session_id, own in by_session.items():
        stored = images(session_id)
        for clip in own:
            inside = stored.filter((pc.field("frame") >= clip["start_frame"]) & (pc.field("frame") < clip["end_frame"]))
            clip["picture"] = len(inside) and thumbnail(inside["rgb_jpeg"][(len(inside) - 1) // 2].as_py(), TILE)
    page = templates_of(__package__).get_template("sheet.html")
    return page.render(selection=selection, rule=_in_words(selection), groups=groups)


def _rows(clips: PickedClips) -> list[dict[str, Any]]:
    return pa.table(dict(clips)).to_pylist()


def _in_words(selection: Selection) -> dict[str, str]:
    """Return each flag that was given, with its value."""
    given = selection.rule.model_dump(exclude={"release"}, exclude_defaults=True)
    if "listed" in given:
        given["listed"] = f"a list of {len(given['listed'])} ids"
    return {
        FLAGS.get(name, name): " ".join(value) if isinstance(value, tuple) else value for name, value in given.items()
    }
