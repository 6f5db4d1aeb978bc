"""The software-defined assets. Each makes its own output and no other, and skips that if it is there."""

import dagster as dg

from gamerec_platform.orchestration.resources import Workplace

Context = dg.AssetExecutionContext
Place = dg.ResourceParam[Workplace]
IO_MANAGER = "gamerec_store"
RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
RUN_EACH = dg.BackfillPolicy.multi_run(1)  # a partition that fails then costs no other
