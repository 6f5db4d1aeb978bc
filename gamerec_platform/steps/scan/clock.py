"""A session's clock, from the timestamps of its video files."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.scan.media_files import MediaFile

FALLBACK_RATE = Fraction(30)  # only for a video with no rate and fewer than two timestamps
NOMINAL_WITHIN = 0.1  # a rate this close to the header's is that rate with some frames dropped


def clock_of(videos: list[MediaFile]) -> Clock:
    videos = [video for video in videos if video.frames]
    counts = {video.source.path: video.frames for video in videos}
    if not videos:
        return Clock(np.zeros(1), float(FALLBACK_RATE))
    rate, first_s = videos[0].rate or FALLBACK_RATE, float(videos[0].times_s[0])
    if len(videos) > 1 and videos[0].source.time_s is not None:
        times_s = np.array([video.source.time_s for video in videos]) - videos[0].source.time_s
        videos = [replace(videos[0], times_s=times_s)]
    if all(_keeps_to(video.times_s, rate) for video in videos):
        # Each time is worked out from its frame's number, so no rounding is ever summed.
        edges = np.arange(sum(counts.values()) + 1) * rate.denominator / rate.numerator
        return Clock(edges, float(rate), first_s, counts)
    steps = np.concatenate([_intervals(video, rate) for video in videos])
    mean_rate = len(steps) / steps.sum()
    fps = float(rate) if abs(mean_rate / rate - 1) < NOMINAL_WITHIN else float(mean_rate)
    return Clock(np.concatenate([[0], np.cumsum(steps)]), fps, first_s, counts)


def _keeps_to(times_s: np.ndarray, rate: Fraction) -> bool:
    return bool((np.abs((times_s - times_s[0]) * float(rate) - np.arange(len(times_s))) < 0.25).all())


def _intervals(video: MediaFile, rate: Fraction) -> np.ndarray:
    """The last frame lasts for the median interval."""
    steps = np.diff(video.times_s)
    return np.append(steps, np.median(steps[steps > 0]) if steps.any() else 1 / float(rate))
