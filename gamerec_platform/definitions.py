"""What Dagster loads, through workspace.yaml and `gamerec ui`."""

import dagster as dg

from gamerec_platform.orchestration.graph import build_definitions, executor_for
from gamerec_platform.orchestration.resources import HomeResource

# The executor here is for runs that are launched from the graph, and so belong to no job.
defs = dg.Definitions.merge(build_definitions(), dg.Definitions(executor=executor_for(HomeResource())))
