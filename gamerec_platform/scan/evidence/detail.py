"""Prepare thumbnails for tracking: even contrast, and no overlays."""

import cv2
import numpy as np

from gamerec_platform.scan.evidence.thumbnails import HEIGHT, WIDTH

SIZE = (WIDTH // 2, HEIGHT // 2)  # finer detail does not survive heavy compression, and tracks no better
CONTRAST_AREA = (11, 11)
REVIEW_EVERY = 16  # frames
MEMORY = 0.95  # of the past change, kept at each review
OVERLAY_ACTIVITY = 0.2  # of a typical pixel's change for its contrast


class DetailFilter:
    """A bright, fixed overlay would pin the tracker. It is found as what has contrast and yet does not change."""

    def __init__(self) -> None:
        self._change = np.zeros(SIZE[::-1], np.float32)
        self._scene = np.ones_like(self._change)
        self._scene_nearby = np.ones_like(self._change)
        self._seen = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def advance(self, thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The previous frame and this one as uint8 detail, with the same overlays removed."""
        image = cv2.resize(thumbnail, SIZE)
        previous, before = self._last or (image, self._detail(image))
        self._change += cv2.absdiff(image, previous)
        self._seen += 1
        if self._seen % REVIEW_EVERY == 0:
            self._find_overlays(image)
            before = self._detail(previous)
        self._last = image, self._detail(image)
        return before, self._last[1]

    def _find_overlays(self, image: np.ndarray) -> None:
        contrast = cv2.blur(np.abs(image - cv2.blur(image, (3, 3))), (3, 3)) + 1
        activity = self._change / contrast
        typical = np.partition(activity.ravel(), activity.size * 2 // 3)[activity.size * 2 // 3]
        self._scene = (activity >= OVERLAY_ACTIVITY * typical).astype(np.float32)
        self._scene_nearby = cv2.blur(self._scene, CONTRAST_AREA) + 1e-4
        self._change *= MEMORY

    def _detail(self, image: np.ndarray) -> np.ndarray:
        detail = (image - cv2.blur(image * self._scene, CONTRAST_AREA) / self._scene_nearby) * self._scene
        detail /= cv2.blur(np.abs(detail), CONTRAST_AREA) + 1  # one grey level, so that codec noise is not blown up
        return cv2.addWeighted(detail, 40, detail, 0, 128, dtype=cv2.CV_8U)
