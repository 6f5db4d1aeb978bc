"""A session's sampled frames as the model and the explorer see them."""

import pyarrow as pa

from gamerec_platform.media.depth import depth_codes, draw_depth, median_depth
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.pixels import decode_image, encode_image
from gamerec_platform.media.samples import depth_sample
from gamerec_platform.schemas import conform
from gamerec_platform.schemas.session_tables import SAMPLE_IMAGES, SAMPLES
from gamerec_platform.session import Clock, DepthEncoding
from gamerec_platform.store.outputs import Result

VERSION = 1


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
