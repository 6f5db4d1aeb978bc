"""A whole session's proof and scenes, as runs of frames."""

import numpy as np
import pyarrow.compute as pc

from gamerec_platform.model.columns import column, runs
from gamerec_platform.model.schemas import MENU, PLAY, REST, UNCONTROLLED
from gamerec_platform.review.reel import Reel
from gamerec_platform.steps.declaration import AUDIT

Lane = dict[str, list[list[int]]]  # It has the runs of each kind that occurs.


def timeline(reel: Reel) -> dict[str, Lane]:
    frames, glimpse, flags = reel.subject.clock.frames, reel.subject.glimpse, reel.outputs[AUDIT].table("flags")
    is_proved, is_faulty = column(flags, "is_proved", frames) == 1, column(flags, "is_aligned", frames) == 0
    proof = {"proved": is_proved, "unproved": ~is_proved & ~is_faulty, "faulty": is_faulty}

    # An older audit marked no scenes. A kept session's table has them all the same.
    tables = reel.outputs.get("frame_tables")
    marked = tables.table("frames", ["scene"]) if tables and tables.rows else flags
    is_typed = np.zeros(frames, bool) if glimpse.refusal else glimpse.is_hidden
    scenes = {
        scene: np.asarray(pc.equal(marked["scene"], scene).fill_null(False)) & ~is_typed
        for scene in (PLAY, REST, MENU, UNCONTROLLED)
        if "scene" in marked.column_names
    }
    lanes = {"proof": proof, "scenes": scenes | {"typing": is_typed}}
    return {name: {kind: runs(at).tolist() for kind, at in lane.items() if at.any()} for name, lane in lanes.items()}
