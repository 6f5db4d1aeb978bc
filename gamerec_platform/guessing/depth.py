"""What one depth map says of how its numbers are to be read."""

from contextlib import suppress

import numpy as np

from gamerec_platform.guessing.columns import Keys, Unsure
from gamerec_platform.guessing.peek import FEWEST_ROWS
from gamerec_platform.layouts.folders import Folder
from gamerec_platform.media.depth import Z_BUFFER_FROM, depth_values
from gamerec_platform.media.stills import open_media
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.repair import NOMINAL_NEAR_M

TOP_OF_24_BITS = 2**24 - 1
DEPTH_UNITS = (1, 0.01, 0.001, 1 / 5000, 1 / 256, 1000 / TOP_OF_24_BITS)
USUAL_DEPTH_M = 8
FLOAT_TOP_BYTES = (0x3C, 0x48)  # of distances from 0.01 to 500,000


def _first_map(root: Folder, path: str, **keys: str) -> np.ndarray | None:
    bare = RecordingInfo(session_id="draft", layout="draft", root="", depth_values=DepthValues.model_validate(keys))
    with suppress(ContentError, StopIteration), open_media(root.reader(path), root.file(path, "depth"), bare) as media:
        return depth_values(next(media.frames()), path).copy()
    return None


def _packing(root: Folder, path: str) -> Keys:
    """Return how a number is spread over an image's colours. Its lowest byte changes most from pixel to pixel."""
    red, blue, alpha = (_first_map(root, path, channel=colour) for colour in "RBA")
    if red is None or blue is None:
        return {}
    if not (red.any() and blue.any()) and not np.any(_first_map(root, path, channel="G")):
        return {"channel": "R" if red.any() else "B"}
    red_change, blue_change = (np.abs(np.diff(colour.astype(int))).mean() for colour in (red, blue))
    order = "RGB" if red_change >= blue_change else "BGR"
    if alpha is not None and FLOAT_TOP_BYTES[0] <= np.median(alpha) <= FLOAT_TOP_BYTES[1]:
        return {"channel": f"{order}A", "packing": "float"}
    return {"channel": order}


def depth_keys(root: Folder, path: str, may_be_packed: bool) -> tuple[Keys, float] | None:
    """Return the keys for a map, and its median distance by them; or None if the file is no depth map."""
    keys: Keys = {}
    if (values := _first_map(root, path)) is None and may_be_packed and (keys := _packing(root, path)):
        values = _first_map(root, path, **keys)
    if values is None or min(values.shape) <= FEWEST_ROWS:
        return None
    top = TOP_OF_24_BITS if len(keys.get("channel", "")) == 3 else np.inf
    top = np.iinfo(values.dtype).max if values.dtype.kind == "u" else top
    known, full = values[(values > 0) & (values < top)], 1 if np.isinf(top) else top
    usual = float(np.median(known)) if known.size else USUAL_DEPTH_M
    if Z_BUFFER_FROM < usual / full < 1 and known.max() <= full:
        keys |= {"scale": 1 / full} if full > 1 else {}
        return keys | {"planes": Unsure(NOMINAL_NEAR_M, "nothing measured it")}, NOMINAL_NEAR_M / (1 - usual / full)
    units = DEPTH_UNITS[-1:] if top == TOP_OF_24_BITS else DEPTH_UNITS[:3]
    scale = min(units, key=lambda unit: abs(np.log(usual * unit / USUAL_DEPTH_M)))
    keys |= {"none": top} if np.isfinite(top) and (values == top).any() else {}
    return keys | {"scale": Unsure(scale, "nothing measured it")}, usual * scale
