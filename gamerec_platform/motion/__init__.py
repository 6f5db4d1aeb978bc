"""How fast the camera moves and turns, in windows: for sessions and for reference trajectories."""

from gamerec_platform.motion.references import reference_windows
from gamerec_platform.motion.sessions import motion_windows
from gamerec_platform.motion.windows import teleports

VERSION = 1

__all__ = ["VERSION", "motion_windows", "reference_windows", "teleports"]
