"""The footage that the speed benchmarks share, and their stopwatch."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.recorder.make_benchmark import loop

FOLDER = Path(__file__).parents[2] / ".tools" / "bench"
RENDERED_S = 5


def footage(seconds):
    """An `engine` session of 1080p60 with depth: five rendered seconds, looped."""
    folder, draft = FOLDER / f"hd-{seconds}s", FOLDER / "draft"
    if not folder.exists():
        shutil.rmtree(draft, ignore_errors=True)
        if seconds == RENDERED_S:
            subprocess.run([sys.executable, "-m", "tests.recorder.make_benchmark", draft, str(seconds)], check=True)
            (draft / folder.name).rename(folder)
        else:
            loop(shutil.copytree(footage(RENDERED_S), draft, dirs_exist_ok=True), seconds // RENDERED_S)
            draft.rename(folder)
    return folder


def timed(*command, **options):
    """The wall time of a whole process, and what it printed."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return time.perf_counter() - began, done.stdout + done.stderr
