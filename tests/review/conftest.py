import json
import os
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from gamerec_platform.home.labels import delete_labels
from gamerec_platform.store.home import Home
from tests.commands import gamerec, verdicts
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.review.serving import MARKUP, reviewing
from tests.safety.sessions import run, settings, sound, typing

SETTINGS = f"""
clips.max_s = 2
deliveries.expired = {{path = "../delivery/expired", delete_by = {date.today() - timedelta(29)}}}

[titles.Bricks]  # The owner's own words.
blank = [[0, 0, 0.25, 0.25]]
"""


@pytest.fixture(scope="session")
def curated(tmp_path_factory):
    """A home with a session of each kind that the app treats apart."""
    folder = tmp_path_factory.mktemp("review")
    delivery, home = folder / "delivery", folder / "home"
    engine(delivery, panning("deep", "Tiles", seed=1), crf=20)
    engine(delivery, typing("typed", 4), crf=20)
    lagging = panning("lagging", "Still", seed=9)
    engine(delivery, replace(lagging, depth_m=np.roll(lagging.depth_m, 6, axis=0)), crf=20)
    sound(delivery, "late", 3, "Bricks", input_lag=6)
    sound(delivery, "expired", 5, "Old")
    sound(delivery, "still", 6, "Still", frames=180, resting=slice(120, None))
    os.truncate(sound(delivery, "cut", 7) / "clip.mp4", 2000)
    meta = sound(delivery, "markup", 2, MARKUP, input_lag=7) / "clip.meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"session_id": MARKUP, "bindings": {"W": MARKUP}}))
    settings(home / "gamerec.toml", SETTINGS)
    run(home, delivery, status=1)
    assert [verdicts(home)[name] for name in ("deep", "late", "cut")] == ["certified", "withheld", "unreadable"]
    gamerec("select", "best", "--where", "session_id = 'deep'", "--home", home, status=0)
    return home


@pytest.fixture(scope="session")
def _served(curated):
    with reviewing(curated, "--author", "curator") as app:
        yield app


@pytest.fixture
def app(_served, curated):
    """The app on `curated`, which has no labels when a test begins."""
    yield _served
    home = Home.open(curated)
    delete_labels(home, [label.label_id for own in home.labels.all() for label in own.labels])
