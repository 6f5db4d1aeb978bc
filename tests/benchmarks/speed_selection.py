"""`select` and `search` on homes of 63,000 and of 630,000 clips.

Twenty tiny sessions are run, and their clips, samples and embeddings are then replaced by drawn ones.
"""

import resource
import shutil
import time

import numpy as np
import pyarrow as pa

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.confinement import open_sealed
from gamerec_platform.model.schemas import CLIP_SPANS, EMBEDDINGS, SAMPLES, conform
from gamerec_platform.outputs.search import nearest_clips
from gamerec_platform.steps.embedding.model import load_model
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Result
from tests.benchmarks.workbench import FOLDER, Row, timed
from tests.commands import EXECUTABLE, gamerec
from tests.panning import panning
from tests.recorder.screen_layouts import clip

TITLES, WIDTH, FRAMES_A_CLIP = 20, 768, 600


def looks(random, count):
    """A title's look, one of its places, of which a few are common, and some noise."""
    places = random.standard_normal((500, WIDTH), np.float32)[random.zipf(1.2, count) % 500]
    vectors = 2 + random.standard_normal(WIDTH, np.float32) + 0.7 * places
    vectors += 0.4 * random.standard_normal((count, WIDTH), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def home_of(clips):
    if not (path := FOLDER / f"clips-{clips}").joinpath("ready").exists():
        shutil.rmtree(path, ignore_errors=True)
        for number in range(TITLES):
            clip(path / "sources", panning(f"s{number}", f"Title {number}", number), crf=20)
        gamerec("run", path / "sources", "--home", path / "home", "--no-embed", status=0)
        home, random, starts = (
            Home.open(path / "home"),
            np.random.default_rng(0),
            np.arange(clips // TITLES) * FRAMES_A_CLIP,
        )
        for record in home.sessions.all():
            steps, name = SessionSteps(home, record), record.session_id
            spans = {"start_frame": starts, "end_frame": starts + FRAMES_A_CLIP, "start_s": starts / 60}
            constants = {"duration_s": 10, "stretch": 0, "is_aligned": True, "idle_share": 0, "menu_share": 0}
            vectors = pa.FixedSizeListArray.from_arrays(looks(random, len(starts)).ravel(), WIDTH)
            samples = {"frame": starts + 1, "t_s": starts / 60, "rgb_embedding": vectors}
            for step, table in (
                (
                    "session_clips",
                    {"clip_spans": conform(CLIP_SPANS, spans, session_id=name, barred_for=[], **constants)},
                ),
                ("frame_samples", {"samples": conform(SAMPLES, samples, session_id=name, is_blank=False)}),
                ("embeddings", {"embeddings": conform(EMBEDDINGS, samples, session_id=name)}),
            ):
                steps.output(step).write(Result(table))
        home.catalog.unlink()
        CatalogStep(Snapshot.live(home)).ensure()
        (path / "ready").touch()
    return Home.open(path / "home")


def measure():
    figures = {}
    for clips in (63_000, 630_000):
        home = home_of(clips)
        CatalogStep(Snapshot.live(home)).ensure()
        home.selections.delete("best")
        figures[f"select_{clips}_s"], _ = timed(EXECUTABLE, "select", "best", "--budget", "30%", "--home", home.path)
        figures[f"select_{clips}_peak_mb"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        model = load_model(home.settings.embedding)
        model.embed_texts(["to load its text tower"])
        began = time.perf_counter()
        with open_sealed(home.catalog) as db:
            nearest_clips(db, model.embed_texts(["a dark corridor"])[0], 12, None, "idle_share < 0.5")
        figures[f"search_{clips}_s"] = time.perf_counter() - began
    yield Row("select among 63,000 clips", figures["select_63000_s"], at_most=60)
    yield Row("its peak", figures["select_63000_peak_mb"], unit="MB", at_most=2000)
    yield Row("search among them", figures["search_63000_s"], at_most=1)
    for row in ("select", "search"):
        tenth = "a tenth of the clips", figures[f"{row}_63000_s"]
        yield Row(f"{row} among 630,000 clips", figures[f"{row}_630000_s"], tenth, at_most=12)
    yield Row("the peak of select", figures["select_630000_peak_mb"], unit="MB")
