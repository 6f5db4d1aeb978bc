"""A home that holds verdicts and nothing after them, which needs no Dagster."""

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.pipeline.planner import register
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.store.home import Home


def audit_into(path, sources, **options):
    """Each session's `sync_audit` output, by its id."""
    home = Home.for_run(path).establish()
    plan = register(home, discover([str(sources)], home.settings, home.storage), None, **options)
    return {name: SessionSteps(home, record).ensure("sync_audit") for name, record in plan.records.items()}
