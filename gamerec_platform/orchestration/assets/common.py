"""What all of gamerec's assets share."""

import dagster as dg

from gamerec_platform.orchestration.resources import Workplace

Context = dg.AssetExecutionContext
Place = dg.ResourceParam[Workplace]
IO_MANAGER = "gamerec_store"
RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)
RUN_EACH = dg.BackfillPolicy.multi_run(1)  # a partition that fails then costs no other
ACROSS = dg.AllPartitionMapping()  # Without it, Dagster would match two sets of dynamic partitions by identical key.


def partition_of(context: Context) -> str:
    """Return the run's one partition. A backfill gives it as a range, and any other run as a key."""
    # `context.partition_keys` would list all of the home's partitions, for every step.
    first, last = context.partition_key_range
    if first != last:
        raise dg.Failure("gamerec takes one partition a run.", allow_retries=False)
    return first
