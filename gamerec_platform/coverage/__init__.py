"""The frame map and the scene coverage of a release, alone or against another."""

from gamerec_platform.coverage.maps import map_coverage

VERSION = 1

__all__ = ["VERSION", "map_coverage"]
