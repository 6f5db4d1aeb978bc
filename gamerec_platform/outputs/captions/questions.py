"""What a model is shown and told of each clip. Every picture and every action has passed the gate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import blanked, encode_image, rgb
from gamerec_platform.media.samples import JPEG_QUALITY, fitted
from gamerec_platform.model.labels import Span
from gamerec_platform.model.wording import listed
from gamerec_platform.outputs.export.plan import Source, unchanged

SHORT_SIDE = 448
MOST_ACTIONS = 20
TASK = "In one or two sentences, describe the scene and what happens in it. Say only what can be seen."


class Question(NamedTuple):
    span: Span
    jpegs: list[bytes]
    prompt: str


def questions(source: Source, spans: Sequence[Span], motions: pa.Table, count: int, task: str) -> Iterator[Question]:
    """Yield one for each span of which some frame may leave. `motions` holds the session's motion windows."""
    rows, barred = source.clearance.rows()
    is_free = ~np.any([*barred.values()], axis=0)
    with Footage(source.root, source.recording, "video", source.index.table("keyframes")) as video:
        for start, end in spans:
            if not len(free := start + np.flatnonzero(is_free[start:end])):
                continue
            shown = np.unique(free[(2 * np.arange(count) + 1) * len(free) // (2 * count)]).tolist()
            with unchanged(source, ()):
                jpegs = [_jpeg(video, frame, source) for frame in shown]
            windows = motions.filter((pc.field("middle") >= start) & (pc.field("middle") < end))
            yield Question((start, end), jpegs, " ".join([*_facts(rows.take(free), windows), task]))


def _jpeg(video: Footage, frame: int, source: Source) -> bytes:
    ((_, picture),) = video.read(frame, frame + 1)
    pixels = rgb(
        picture, *fitted(round(picture.width * source.tables.facts["pixel_aspect"]), picture.height, SHORT_SIDE)
    )
    return encode_image(blanked(pixels, source.clearance.blanks), "JPEG", quality=JPEG_QUALITY)


def _facts(rows: pa.Table, windows: pa.Table) -> Iterator[str]:
    yield f"These frames are from {pc.sum(rows['duration_s']).as_py():.1f} seconds of a video game, in order."
    if classes := pc.unique(windows["motion_class"].drop_null()).to_pylist():
        yield f"The camera's measured motion is: {', then '.join(classes)}."
    if actions := sorted(pc.unique(pc.list_flatten(rows["actions"])).to_pylist()):
        yield f"The player's actions are: {listed(actions, MOST_ACTIONS)}."
