"""Which stretches a quick scan decodes."""

import numpy as np

STRETCH_S = 8
FEWEST, MOST = 4, 24
SESSION_S_A_STRETCH = 120
WHOLE_UP_TO_S = 60  # skipping parts of so short a session saves little and costs much evidence


def quick_stretches(packet_bytes: np.ndarray, keyframes: np.ndarray, fps: float) -> list[tuple[int, int]]:
    """The session's start and end, where drift is largest, and the busiest stretch of each part between them.

    A picture that moves takes more bits than one that rests, and only a moving picture can show a lag.
    """
    frames, length = len(packet_bytes), round(STRETCH_S * fps)
    if frames <= WHOLE_UP_TO_S * fps:
        return [(0, frames)]
    count = int(np.clip(frames / fps / SESSION_S_A_STRETCH, FEWEST, MOST))
    summed = np.concatenate([[0], np.cumsum(packet_bytes)])
    bounds = np.linspace(length, frames - length, count - 1).astype(int)
    starts = [0]
    for low, high in zip(bounds, bounds[1:] - length, strict=False):
        # From a keyframe no frame is decoded in vain.
        choices = keyframes[(keyframes >= low) & (keyframes <= high)]
        choices = choices if choices.size else np.arange(low, high + 1)
        starts.append(int(choices[np.argmax(summed[choices + length] - summed[choices])]))
    return [(start, start + length) for start in (*starts, frames - length)]
