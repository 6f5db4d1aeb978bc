"""A session's sampled frames as the model and the explorer see them."""

import pyarrow as pa

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import (
    decode_image,
    depth_codes,
    depth_sample,
    draw_depth,
    encode_image,
    median_depth,
)
from gamerec_platform.model.recording import Clock, DepthEncoding
from gamerec_platform.model.schemas import SAMPLE_IMAGES, SAMPLES, conform
from gamerec_platform.steps import Inputs, Step
from gamerec_platform.steps.stored import KEYFRAME_INDEX, RAW_SAMPLES, stored_clock
from gamerec_platform.store.outputs import Output, Result


def finish_samples(session_id: str, raw: pa.Table, clock: Clock, encoding: DepthEncoding | None) -> Result:
    medians: list[float | None] = [None] * len(raw)
    drawings: list[bytes | None] = [None] * len(raw)
    for row, stored in enumerate(raw["depth_codes"]):
        if encoding and stored.is_valid:
            codes = decode_image(stored.as_py())
            medians[row], drawings[row] = (
                median_depth(codes, encoding),
                encode_image(draw_depth(codes, encoding), "PNG"),
            )
    raw = raw.append_column("t_s", pa.array(clock.edges_s[raw["frame"].to_numpy()]))
    raw = raw.append_column("depth_median", pa.array(medians, pa.float64()))
    raw = raw.append_column("depth_png", pa.array(drawings, pa.binary()))
    shapes = {"samples": SAMPLES, "sample_images": SAMPLE_IMAGES}
    return Result({name: conform(shape, raw, session_id=session_id) for name, shape in shapes.items()})


def with_depth_shifted(raw: pa.Table, depth: Footage, lag: int) -> pa.Table:
    """Take each sample's depth again, from `lag` frames on."""
    retaken = [
        next((depth_sample(depth_codes(found, "depth")) for _, found in depth.read(frame + lag, frame + lag + 1)), None)
        for frame in raw["frame"].to_pylist()
    ]
    return raw.set_column(raw.column_names.index("depth_codes"), "depth_codes", pa.array(retaken, pa.binary()))


def _run(inputs: Inputs) -> Result:
    recording, index = inputs.recording, inputs[KEYFRAME_INDEX]
    raw = inputs[RAW_SAMPLES].table("raw_samples", ["frame", "is_blank", "rgb_jpeg", "depth_codes"])
    if shift := inputs.verdict["shifts"].get("depth"):
        with Footage(inputs.root, recording, "depth", index.table("keyframes"), inputs.effort.decoder_threads) as depth:
            raw = with_depth_shifted(raw, depth, shift)
    return finish_samples(recording.session_id, raw, stored_clock(index), recording.depth)


def _previews(output: Output) -> dict[str, pa.ChunkedArray]:
    images = output.table("sample_images")
    return {"pictures": images["rgb_jpeg"], "depth": images["depth_png"]}


STEP = Step(
    name="frame_samples",
    version=1,
    description="The sampled frames of a kept, trainable session, each with its depth drawn in grey.",
    needs=(KEYFRAME_INDEX, RAW_SAMPLES),
    takes="trainable",
    settings=lambda inputs: (inputs.recording.depth, inputs.verdict["shifts"].get("depth")),
    writes={"samples": SAMPLES},
    reads_source=True,  # after a repair of the depth
    run=_run,
    previews=_previews,
)
