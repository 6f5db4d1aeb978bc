"""What the speed benchmarks share: their footage, their stopwatch, and the row that they report."""

import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.recorder.capture import capture
from tests.recorder.engine_layout import engine
from tests.recorder.make_benchmark import FPS, FRAMES, loop
from tests.recorder.media import write_json
from tests.recorder3d.others import with_sound
from tests.recorder3d.session import record
from tests.recorder3d.sounds import SAMPLE_RATE
from tests.recorder3d.spec import Spec

FOLDER = Path(__file__).parents[2] / ".tools" / "bench"
RENDERED_S = FRAMES // FPS
GAMES = ("freedoom", "second")


@dataclass(frozen=True)
class Row:
    work: str
    value: float
    baseline: tuple[str, float] | None = None
    unit: str = "s"
    at_most: float | None = None  # times the baseline; without one, of the value
    faster: float | None = None  # at least so many times
    at_least: float | None = None  # times the baseline, for a rate
    within: float | None = None  # of the value itself, even beside a baseline

    def __str__(self):
        name, base = self.baseline or ("", 1)
        ratio = base / self.value if self.faster else self.value / base
        unit = "× faster" if self.faster else "×" if self.baseline else f" {self.unit}"
        is_met = (self.faster or self.at_least or 0) <= ratio <= (self.at_most or ratio)
        bound = self.faster or self.at_least or self.at_most
        target = f"target {bound:g}{unit}: {'met' if is_met else 'MISSED'}" if bound else ""
        if self.within:
            target = f"target {self.within:g} {self.unit}: {'met' if self.value <= self.within else 'MISSED'}"
        beside = f"{name} {base:.4g} {self.unit}: {ratio:.2f}{unit}" if self.baseline else ""
        return f"{self.work:52}{self.value:9.4g} {self.unit:4}{beside:52}{target}"


def footage(seconds, size=(1920, 1080), game="freedoom"):
    """An `engine` session at 60 fps with depth: five rendered seconds of one of GAMES, looped."""
    folder, draft = FOLDER / f"{game}-{size[1]}p-{seconds}s", FOLDER / f"{game}-draft"
    if not folder.exists():
        rendered = None if seconds == RENDERED_S else footage(RENDERED_S, size, game)
        shutil.rmtree(draft, ignore_errors=True)
        if rendered:
            loop(shutil.copytree(rendered, draft), seconds // RENDERED_S)
        elif game == "freedoom":
            engine(FOLDER, capture(draft.name, "Citadel", "map15", 3, FRAMES, FPS, size="{}X{}".format(*size)), crf=17)
        else:
            record(FOLDER, Spec(draft.name, 3, "first", "terrain", 90, FPS, RENDERED_S, size=size), crf=17)
        draft.rename(folder)
    return folder


def with_every_stream(seconds, game):
    """The same with a sound, and with the picture's own file as each of the three other pictures."""
    plain, folder = footage(seconds, game=game), FOLDER / f"{game}-every-stream-{seconds}s"
    if not folder.exists():
        shutil.rmtree(draft := FOLDER / f"{game}-draft", ignore_errors=True)
        shutil.copytree(plain, draft, ignore=shutil.ignore_patterns("*.mp4"))
        for name in ("normals", "posthud", "mosaic"):
            (draft / f"video/{name}.mp4").hardlink_to(plain / "video/prehud.mp4")
        noise = np.random.default_rng(0).normal(0, 0.05, seconds * SAMPLE_RATE)
        with_sound(plain / "video/prehud.mp4", noise, draft / "video/prehud.mp4")
        write_json(draft / "session.json", json.loads((plain / "session.json").read_text()) | {"files": {}})
        draft.rename(folder)
    return folder


def timed(*command, **options):
    """The wall time of a whole process, and what it printed."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return time.perf_counter() - began, done.stdout + done.stderr
