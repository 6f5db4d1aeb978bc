"""Measure the lag of depth, pose and input against the picture. docs/sync-audit.md explains the method."""

from gamerec_platform.audit.lag.measure import measure
from gamerec_platform.audit.lag.results import StreamSync, Tolerances, Window

__all__ = ["StreamSync", "Tolerances", "Window", "measure"]
