"""A home that holds verdicts and nothing after them, which needs no Dagster."""

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.home.intake import register
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.store.home import Home


def make_steps(steps, until=None):
    """What a session's run does, up to and with a step. By default that is all that need no model."""
    for step in steps.steps.values():
        if until or not step.uses_model:
            steps.store(step.name, steps.make(step.name))
        if step.name == until:
            return steps.output(until)


def audit_into(path, sources, **options):
    """Each session's `sync_audit` output, by its id."""
    home = Home.for_run(path).establish()
    plan = register(home, discover([str(sources)], home.settings, home.storage), None, **options)
    return {name: make_steps(SessionSteps(home, record), "sync_audit") for name, record in plan.records.items()}
