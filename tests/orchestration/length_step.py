"""A step across a release that gamerec does not have, as its one file."""

import pyarrow as pa

from gamerec_platform.steps.declaration import Step
from gamerec_platform.store.outputs import Result

RELEASE_LENGTHS = pa.schema([("release", pa.string()), ("frames", pa.int64())])


def total(inputs):
    frames = sum(member.outputs["frame_tables"].rows["frames"] for member in inputs.members)
    return Result({"release_lengths": pa.table([[inputs.release], [frames]], RELEASE_LENGTHS)})


STEP = Step(
    name="length",
    version=5,
    description="How many frames a release's kept sessions have.",
    scope="release",
    needs=("frame_tables",),
    settings=lambda inputs: (),
    writes={"release_lengths": RELEASE_LENGTHS},
    run=total,
)
