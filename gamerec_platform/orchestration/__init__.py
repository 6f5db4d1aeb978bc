"""Dagster at the edge: assets, checks, sensors and the launching of runs. The work itself is in `pipeline`."""
