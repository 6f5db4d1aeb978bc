"""A session's sampled frames as the model and the explorer see them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gamerec_platform.media.depth import depth_codes, draw_depth, median_depth, z_buffer_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import decode_image, encode_image
from gamerec_platform.media.samples import depth_sample
from gamerec_platform.model.columns import DAMAGED_SPANS, MISALIGNED_SPANS, spanned
from gamerec_platform.model.recording import Clock, DepthEncoding
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.schemas import SAMPLE_IMAGES, SAMPLES, conform
from gamerec_platform.steps.declaration import Inputs, Step
from gamerec_platform.steps.stored import KEYFRAME_INDEX, RAW_SAMPLES, stored_clock
from gamerec_platform.store.outputs import Output, Result


def finish_samples(
    session_id: str, raw: pa.Table, clock: Clock, declared: DepthEncoding | None, repair: Repair
) -> Result:
    medians: list[float | None] = [None] * len(raw)
    drawings: list[bytes | None] = [None] * len(raw)
    for row, stored in enumerate(raw["depth_codes"]):
        if declared and stored.is_valid:
            codes, encoding = repair.depth(decode_image(stored.as_py()), declared), repair.encoding(declared)
            medians[row], drawings[row] = (
                median_depth(codes, encoding),
                encode_image(draw_depth(codes, encoding), "PNG"),
            )
    raw = raw.append_column("t_s", pa.array(clock.edges_s[raw["frame"].to_numpy()]))
    raw = raw.append_column("depth_median", pa.array(medians, pa.float64()))
    raw = raw.append_column("depth_png", pa.array(drawings, pa.binary()))
    shapes = {"samples": SAMPLES, "sample_images": SAMPLE_IMAGES}
    return Result({name: conform(shape, raw, session_id=session_id) for name, shape in shapes.items()})


def _retaken(frames: list[int], depth: Footage, lags: np.ndarray, is_z_buffer: bool) -> Iterator[bytes | None]:
    """Each sample's depth again, from the row that describes its frame."""
    codes_of = z_buffer_codes if is_z_buffer else depth_codes
    for row in (frame + int(lags[frame]) for frame in frames):
        maps = (codes_of(found, "depth", depth.recording) for _, found in depth.read(row, row + 1))
        yield next(map(depth_sample, maps), None)


def _run(inputs: Inputs) -> Result:
    recording, index, repair = inputs.recording, inputs[KEYFRAME_INDEX], Repair.of(inputs.verdict)
    raw = inputs[RAW_SAMPLES].table("raw_samples", ["frame", "is_blank", "rgb_jpeg", "depth_codes"])
    raw = raw.filter(~np.isin(raw["frame"].to_numpy(), spanned(*np.array(_lost(inputs), int).reshape(-1, 2).T)))
    clock = stored_clock(index)
    lags, is_z_buffer = repair.lags("depth", clock.frames), repair.correction.depth_is_z_buffer
    if lags.any() or is_z_buffer:
        with Footage(inputs.root, recording, "depth", index.table("keyframes"), inputs.effort.decoder_threads) as depth:
            retaken = pa.array(_retaken(raw["frame"].to_pylist(), depth, lags, is_z_buffer), pa.binary())
        raw = raw.set_column(raw.column_names.index("depth_codes"), "depth_codes", retaken)
    return finish_samples(recording.session_id, raw, clock, recording.depth, repair)


def _lost(inputs: Inputs) -> list[list[int]]:
    """A sample that was found by seeking can lie in damage that only a whole decode sees."""
    return inputs.verdict.get(MISALIGNED_SPANS if inputs.verdict["sync_status"] == "partial" else DAMAGED_SPANS, [])


def _settings(inputs: Inputs) -> object:
    """What came later counts only where it is set, so that no embedding is made again for it."""
    later = inputs.recording.depth and inputs.verdict.get("repair"), _lost(inputs)
    return (inputs.recording.depth, inputs.verdict["shifts"].get("depth"), *filter(None, later))


def _previews(output: Output) -> dict[str, pa.ChunkedArray]:
    images = output.table("sample_images")
    return {"pictures": images["rgb_jpeg"], "depth": images["depth_png"]}


STEP = Step[Inputs](
    name="frame_samples",
    version=1,
    description="The sampled frames of a kept, trainable session, each with its depth drawn in grey.",
    needs=(KEYFRAME_INDEX, RAW_SAMPLES),
    takes="trainable",
    settings=_settings,
    writes={"samples": SAMPLES},
    reads_source=True,  # after a repair of the depth
    run=_run,
    previews=_previews,
)
