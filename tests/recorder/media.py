"""Write video, depth and text files."""

import hashlib
import json
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

REPEATABLE = {"x264-params": "cpu-independent=1"}  # else one seed gives different videos, even on one machine
AUDIO_RATE = 48_000


def tone(seconds: float) -> np.ndarray:
    """Stereo s16 samples of a quiet 400 Hz tone, shape (n, 2)."""
    wave = 2000 * np.sin(2 * np.pi * 400 * np.arange(round(seconds * AUDIO_RATE)) / AUDIO_RATE)
    return np.repeat(wave.astype("<i2")[:, None], 2, axis=1)


def write_video(path: Path, rgb: np.ndarray, fps: Fraction, audio: bool = False, crf: int = 31) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as out:
        options = {"crf": str(crf), "g": str(round(2 * fps)), "preset": "fast"} | REPEATABLE
        video = out.add_stream("libx264", fps, options=options)
        video.height, video.width, video.pix_fmt = *rgb.shape[1:3], "yuv420p"
        sound = out.add_stream("aac", AUDIO_RATE, layout="stereo", bit_rate=16_000) if audio else None
        for image in rgb:
            out.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        out.mux(video.encode())
        if sound:
            block = av.AudioFrame.from_ndarray(tone(len(rgb) / fps).reshape(1, -1), "s16", "stereo")
            block.sample_rate, block.pts = AUDIO_RATE, 0
            out.mux(sound.encode(block))
            out.mux(sound.encode())


def write_depth(
    path: Path, codes: Iterable[np.ndarray], shape: tuple[int, int], fps: Fraction, tag_full_range: bool = True
) -> None:
    """Write 10-bit codes as the luma plane of a raw HEVC stream."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format="hevc") as out:
        params = f"log-level=none:crf=16:keyint={round(2 * fps)}" + ":range=full" * tag_full_range
        stream = out.add_stream("libx265", fps, options={"preset": "superfast", "x265-params": params})
        stream.height, stream.width, stream.pix_fmt = *shape, "yuv420p10le"
        for luma in codes:
            frame = av.VideoFrame(shape[1], shape[0], "yuv420p10le")
            for plane, values in zip(frame.planes, (luma, 512, 512), strict=True):
                padded = np.zeros((plane.height, plane.line_size // 2), "<u2")
                padded[:, : plane.width] = values
                plane.update(padded)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_jsonl(path: Path, rows: Iterable[dict]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
