"""A step that gamerec does not have, as its one file."""

import pyarrow as pa

from gamerec_platform.steps.declaration import Step
from gamerec_platform.store.outputs import Result

LIT_FRAMES = pa.schema(
    [("session_id", pa.string()), pa.field("frames", pa.int64(), metadata={"comment": "Not black."})]
)


def count(inputs):
    lit = inputs["frame_tables"].table("frames")["is_black"].to_pylist().count(False)
    return Result({"lit_frames": pa.table([[inputs.recording.session_id], [lit]], LIT_FRAMES)})


STEP = Step(
    name="brightness",
    version=3,
    description="How many of a kept session's frames are lit.",
    needs=("frame_tables",),
    takes="kept",
    settings=lambda inputs: (),
    writes={"lit_frames": LIT_FRAMES},
    run=count,
)
