"""The list of all steps."""

import importlib
from functools import cache

from gamerec_platform.steps.declaration import Inputs, ReleaseInputs, Step

# Each module declares one `STEP`, and comes after those that it needs.
MODULES = [
    "gamerec_platform.steps.scan.step",
    "gamerec_platform.steps.streams.step",
    "gamerec_platform.steps.audit.step",
    "gamerec_platform.steps.frame_tables.step",
    "gamerec_platform.steps.motion.step",
    "gamerec_platform.steps.clips.step",
    "gamerec_platform.steps.frame_samples",
    "gamerec_platform.steps.embedding.step",
    "gamerec_platform.steps.release.references",
    "gamerec_platform.steps.release.prompts",
    "gamerec_platform.steps.release.contributions",
    "gamerec_platform.steps.release.coverage",
    "gamerec_platform.steps.release.chat.step",
]
_imported = cache(importlib.import_module)


def all_steps() -> dict[str, Step]:
    steps = (_imported(module).STEP for module in MODULES)
    return {step.name: step for step in steps}


def session_steps() -> dict[str, Step[Inputs]]:
    return {name: step for name, step in all_steps().items() if step.scope == "session"}


def release_steps() -> dict[str, Step[ReleaseInputs]]:
    """Return the steps across sessions."""
    return {name: step for name, step in all_steps().items() if step.scope != "session"}


def step_of(output: str) -> Step:
    return next(step for step in all_steps().values() if any(each.name == output for each in step.products))


def output_names() -> list[str]:
    """Return the names of a session's outputs."""
    return [product.name for step in session_steps().values() for product in step.products]
