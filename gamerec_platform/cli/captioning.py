"""`gamerec caption`."""

import os
from typing import Annotated

from cyclopts import Parameter, validators

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.cli.flags import POSITIVE, TEXT_ONLY, USUAL_HOME, HomeFlags, Name, OfRelease
from gamerec_platform.cli.printing import warn
from gamerec_platform.home.captioning import Captioning
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import BY_RULE, PERSON
from gamerec_platform.model.settings import DEFAULT_RELEASE
from gamerec_platform.model.wording import counted
from gamerec_platform.outputs.captions.questions import TASK
from gamerec_platform.outputs.captions.server import Server
from gamerec_platform.outputs.export.of_release import selection_of

KEY_VARIABLE = "GAMEREC_CAPTION_KEY"
FEW = Parameter(validator=validators.Number(gte=1, lte=32))


def caption_command(
    *,
    endpoint: Annotated[Name, Parameter(help="An OpenAI-compatible server, such as http://127.0.0.1:8000/v1.")],
    model: Annotated[Name, Parameter(help="The model's name on that server. It is stored with each caption.")],
    release: OfRelease = None,
    selection: Annotated[str | None, TEXT_ONLY, Parameter(help="Caption only this selection's clips.")] = None,
    frames: Annotated[int, FEW, Parameter(help="How many pictures of each clip are sent.")] = 4,
    prompt: Annotated[str, Parameter(help="What the model is asked, after the measured facts.")] = TASK,
    workers: Annotated[int, POSITIVE, Parameter(help="Requests at once.")] = 4,
    place: HomeFlags = USUAL_HOME,
) -> int:
    if model in (PERSON, BY_RULE):
        raise UsageError(f"a model cannot be named {model!r}, since its captions must be known as a model's")
    home, server = place.open(), Server(endpoint, model, os.environ.get(KEY_VARIABLE))
    chosen = selection_of(home, selection, release) if selection else None
    own = home.release(chosen.rule.release if chosen else release or DEFAULT_RELEASE)
    if own.pins:
        warn(f"The frozen release {own.name} keeps its own captions. A release that is cut from it gets these.")
    CatalogStep(snapshot := Snapshot.live(home)).ensure()
    work = Captioning(snapshot, server, frames, prompt)
    try:
        work.run(own.name, chosen, workers)
    finally:
        CatalogStep(Snapshot.live(home)).ensure()
    print(f"Captioned {counted(work.made, 'clip')} of {work.wanted}; {work.known} had this model's caption already.")
    for failure in work.failures:
        warn(f"gamerec: {failure}")
    return int(bool(work.failures))
