"""Read the lines of text in a picture, with the models that come in RapidOCR's wheel."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from gamerec_platform.model.errors import StepError

SHORT_SIDE = 720  # A larger picture is shrunk to this, in which chat is still some ten pixels high.
MOST_ENLARGED = 2  # Small letters are found more often in an enlarged picture, and more than this gains little.
LONG_SIDE = 2560  # This bounds the work on a picture of any shape.
SMALLEST_SIDE = 32  # The detector takes no smaller picture.
LEAST_ASPECT = 3.5  # A shorter box holds a number or an icon, and is not worth reading.
LEAST_SCORE = 0.7  # The reader makes letters of bricks and fences too, but is less sure of them.
MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}


@dataclass(frozen=True)
class Line:
    box: tuple[float, float, float, float]  # Left, top, right and bottom, in shares of the picture.
    text: str  # It may be somebody's words, so it is never stored.


class Reader:
    """Any number of threads may call it."""

    def __init__(self) -> None:
        self._detect, self._recognise = _engine("Det"), _engine("Rec")

    def lines_in(self, rgb: np.ndarray) -> list[Line]:
        height, width = rgb.shape[:2]
        scale = min(MOST_ENLARGED, SHORT_SIDE / min(width, height), LONG_SIDE / max(width, height))
        size = max(SMALLEST_SIDE, round(width * scale)), max(SMALLEST_SIDE, round(height * scale))
        picture = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC), cv2.COLOR_RGB2BGR)
        corners = self._detect(picture).boxes
        if corners is None:
            return []
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)]).astype(int)
        widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
        lines = []
        for left, top, right, bottom in boxes[(heights > 0) & (widths >= LEAST_ASPECT * heights)].tolist():
            read = self._recognise(picture[top:bottom, left:right])
            if read.txts and read.scores[0] >= LEAST_SCORE:
                lines.append(Line((left / size[0], top / size[1], right / size[0], bottom / size[1]), read.txts[0]))
        return lines


@cache
def load_reader() -> Reader:
    return Reader()


def _engine(stage: str) -> Callable[[np.ndarray], Any]:
    """Return RapidOCR with one of its stages. It loads that stage's model at the first call."""
    # ONNX Runtime reports to its makers unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    # Without a model's path, RapidOCR would download whatever it misses.
    if not (model := files("rapidocr") / "models" / MODELS[stage]).is_file():
        raise StepError(f"{model} is missing, so chat cannot be found; install rapidocr again")
    options = {
        "Global.use_det": stage == "Det",
        "Global.use_cls": False,
        "Global.use_rec": stage == "Rec",
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Global.log_level": "error",
        "Det.limit_type": "max",
        "Det.limit_side_len": LONG_SIDE,
        f"{stage}.model_path": str(model),
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # Pictures are read side by side instead.
    }
    return RapidOCR(params=options)
