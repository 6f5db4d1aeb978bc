"""What Dagster loads: through workspace.yaml, `gamerec ui`, and every command that materializes."""

import dagster as dg

from gamerec_platform.orchestration.executor import here_or_on_workers
from gamerec_platform.orchestration.jobs import ASSETS, JOBS
from gamerec_platform.orchestration.resources import workplace_from_environment
from gamerec_platform.orchestration.sensors import SENSORS

defs = dg.Definitions(
    assets=ASSETS,
    jobs=JOBS.values(),
    sensors=SENSORS,
    resources={"workplace": workplace_from_environment},
    executor=here_or_on_workers,
)
