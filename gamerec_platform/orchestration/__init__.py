"""Dagster at the edge: assets, checks, sensors and the launching of runs. No step knows of it."""

import warnings

from dagster import BetaWarning, PreviewWarning

# Dagster announces its newer features, such as partitioned checks, at every start. Users can do nothing about them.
for _category in (BetaWarning, PreviewWarning):
    warnings.filterwarnings("ignore", category=_category)
