"""The pictures of a stretch: the video, its depth, and the depth's outlines to lay over the video."""

import base64
import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
from PIL import Image

from gamerec_platform.media.depth import CODES, depth_codes, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import blanked, encode_image, rgb
from gamerec_platform.model.columns import flags_in, runs
from gamerec_platform.model.errors import ContentError
from gamerec_platform.outputs.inspection.excerpts import PreviewSpan
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.store.location import Location

PREVIEWED: tuple[Literal["video", "depth"], ...] = ("video", "depth")
LARGEST_SIZE = (480, 300)
WEBP = {"quality": 65, "method": 1}
OUTLINE_CODES = 24  # about a fifth of the distance
OUTLINE_COLOUR = (0, 255, 255)
SKY_CODE = 1015


@dataclass(frozen=True)
class Preview:
    """Images as data addresses, by their frame in their own stream."""

    excerpt: PreviewSpan
    pictures: dict[int, str] = field(default_factory=dict)
    depths: dict[int, str] = field(default_factory=dict)
    outlines: dict[int, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # why the video or the depth is not shown


def depth_lags(subject: Subject, excerpt: PreviewSpan) -> np.ndarray:
    return subject.lags("depth", "aligned", "faulty", "allowed", "repaired")[excerpt.start : excerpt.end]


def read_previews(
    subject: Subject,
    root: Location,
    media: pa.Table,
    index: pa.Table,
    excerpts: list[PreviewSpan],
    lost: Mapping[str, str],
) -> list[Preview]:
    """`lost` says what has become of the streams that are not to be opened."""
    faults = {file["stream"]: f"{file['fault']}." for file in media.to_pylist() if file["fault"]} | dict(lost)
    with ExitStack() as stack:
        footage: dict[str, Footage] = {
            stream: stack.enter_context(Footage(root, subject.recording, stream, index))
            for stream in PREVIEWED
            if stream not in lost
        }
        return [_preview(subject, footage, faults, excerpt) for excerpt in excerpts]


def preview_size(subject: Subject) -> tuple[int, int]:
    width, height = subject.audit["width"] or 1, subject.audit["height"] or 1
    scale = min(1, LARGEST_SIZE[0] / width, LARGEST_SIZE[1] / height)
    return max(2, round(width * scale)), max(2, round(height * scale))


def _preview(subject: Subject, footage: dict[str, Footage], faults: dict[str, str], excerpt: PreviewSpan) -> Preview:
    """Depth is also read where its lag leads, so that the reader can try it with the lag taken out."""
    width, height = preview_size(subject)
    preview, codes, shown = Preview(excerpt, faults=dict(faults)), {}, np.arange(excerpt.start, excerpt.end)
    glimpse = subject.glimpse
    if glimpse.is_hidden[shown].any():
        is_excluded = flags_in(len(glimpse.is_hidden), subject.excluded)[shown].any()
        why = f"{'This stretch is excluded' if is_excluded else 'Text is typed here'}, so no picture is shown."
        why = f"The session is {glimpse.refusal}." if glimpse.refusal else why
        preview.faults.update(dict.fromkeys(PREVIEWED, why) | faults)
    with _noting_faults(preview, "video"):
        for number, frame in footage["video"].read(excerpt.start, excerpt.end) if "video" in footage else ():
            if not glimpse.is_hidden[number]:
                preview.pictures[number] = webp_address(blanked(rgb(frame, width, height), glimpse.blanks))
    with _noting_faults(preview, "depth"):
        wanted = np.bincount(np.append(shown, shown + depth_lags(subject, excerpt)).clip(0)) > 0
        wanted &= ~glimpse.is_hidden.take(np.arange(len(wanted)), mode="clip")
        for start, end in runs(wanted).tolist() if "depth" in footage else ():
            for number, frame in footage["depth"].read(start, end):
                whole = depth_codes(frame, "The depth stream", footage["depth"].recording)
                codes[number] = resize_codes(whole, width, height)
    if codes:
        greys = depth_greys(np.stack([each[::8, ::8] for each in codes.values()]))
        preview.depths.update({number: webp_address(greys.take(each, mode="clip")) for number, each in codes.items()})
        preview.outlines.update({number: outline(each) for number, each in codes.items()})
    return preview


@contextmanager
def _noting_faults(preview: Preview, stream: str) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        preview.faults[stream] = f"{error}."


def depth_greys(codes: np.ndarray) -> np.ndarray:
    """A grey for each code. One scale serves the whole stretch, and spans what it holds: rooms differ from fields."""
    near, far = np.percentile(codes[codes < SKY_CODE], [0.5, 99.5]) if (codes < SKY_CODE).any() else (0, SKY_CODE)
    return np.interp(np.arange(CODES), [near, far + 1], [20, 255]).astype(np.uint8)


def outline(codes: np.ndarray) -> str:
    levels = codes.astype(np.int32)
    steps = [np.abs(np.diff(levels, axis=axis, append=levels.take([-1], axis))) for axis in (0, 1)]
    image, file = Image.fromarray((np.maximum(*steps) > OUTLINE_CODES).astype(np.uint8)), io.BytesIO()
    image.putpalette([0, 0, 0, *OUTLINE_COLOUR])
    image.save(file, "PNG", transparency=0, bits=1)
    return data_address("png", file.getvalue())


def webp_address(pixels: np.ndarray) -> str:
    return data_address("webp", encode_image(pixels, "WEBP", **WEBP))


def data_address(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
