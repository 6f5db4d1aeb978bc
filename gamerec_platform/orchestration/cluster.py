"""Session steps on Celery workers, with Redis between them. It needs the `cluster` extra."""

import logging
import threading
import time
import warnings
from collections.abc import Sequence
from typing import Any

import dagster as dg
from celery import Celery
from celery.signals import worker_ready
from celery.worker import state
from dagster_celery import celery_executor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from kombu.exceptions import OperationalError

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.settings import QUEUES, ClusterSettings

HELD_SINCE = "gamerec_held_since"  # Redis's sorted set of the tasks that workers hold
BEATS_A_LIFETIME = 4
ANSWER_WITHIN_S = 3

# dagster-celery defines its one task anew for every step that it submits.
warnings.filterwarnings("ignore", message="Task name 'execute_plan' is already registered")


def executor_on(cluster: ClusterSettings, context: dg.InitExecutorContext) -> dg.Executor:
    config: dict[str, Any] = _celery_options(cluster) | {"retries": {"enabled": {}}}
    return celery_executor.executor_creation_fn(
        dg.InitExecutorContext(context.job, celery_executor, config, context.instance)
    )


def _celery_options(cluster: ClusterSettings) -> dict[str, Any]:
    config = {
        "task_acks_late": True,  # a task stays in Redis until it is done
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"visibility_timeout": cluster.lost_after_s, "unacked_index_key": HELD_SINCE},
        "broker_connection_retry_on_startup": True,
    }
    return {"broker": cluster.broker_url, "backend": cluster.broker_url, "config_source": config}


def unserved_queues(cluster: ClusterSettings) -> list[str]:
    with _app(cluster) as app, app.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=1)
        except OperationalError as error:
            raise StepError(f"cannot reach Redis at {connection.as_uri()}: {error}") from error
        workers = app.control.inspect(timeout=ANSWER_WITHIN_S, connection=connection).active_queues() or {}
    served = {queue["name"] for queues in workers.values() for queue in queues}
    return [name for name, queue in QUEUES.items() if queue not in served]


def serve(cluster: ClusterSettings, queues: Sequence[str], processes: int, name: str) -> int:
    """Take steps until stopped."""
    app = _app(cluster)
    create_task(app)

    @worker_ready.connect(weak=False)
    def start_beating(**_: Any) -> None:
        threading.Thread(target=_beat, args=(app, cluster.lost_after_s), daemon=True).start()

    options = {"queues": [QUEUES[queue] for queue in queues], "concurrency": processes, "hostname": name}
    worker = app.Worker(**options, loglevel="INFO", without_mingle=True, without_gossip=True, quiet=True)
    logging.getLogger("celery.app.trace").setLevel(logging.WARNING)  # it would print each step's events again
    worker.start()
    return worker.exitcode or 0


def _app(cluster: ClusterSettings) -> Celery:
    return make_app(_celery_options(cluster))


def _beat(app: Celery, lost_after_s: float) -> None:
    """Celery hands out again any task that was held for too long, and a scan can take hours.

    So a living worker keeps renewing its tasks, and puts back those that a dead one no longer renews. Without these
    writes, that limit would have to outlast the longest scan, which is 23 minutes for each hour of 1080p on two cores.
    """
    while True:
        try:
            with app.connection_for_write() as connection:
                channel = connection.default_channel
                if held := [request.message.delivery_tag for request in list(state.reserved_requests)]:
                    channel.client.zadd(HELD_SINCE, dict.fromkeys(held, time.time()), xx=True)
                channel.qos.restore_visible(interval=1)
        except Exception as error:  # Redis may be restarting, and the next beat must still come
            dg.get_dagster_logger().warning("Cannot renew the steps that this worker holds: %s", error)
        time.sleep(lost_after_s / BEATS_A_LIFETIME)
