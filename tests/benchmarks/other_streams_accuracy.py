"""Measure how often faults in the other streams are named: python -m tests.benchmarks.other_streams_accuracy FOLDER

Each play is recorded sound, late, and with a flipped axis. Exits 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.declaration import Effort
from gamerec_platform.store.storage import Storage
from tests.recorder3d import others
from tests.recorder3d.others import Planted
from tests.recorder3d.play import play
from tests.recorder3d.spec import RIGS, draw_effects, draw_spec
from tests.recorder3d.world import World

SECONDS, FEWEST_SHOTS = 30, 10
STREAMS = ("normals", "posthud", "mosaic", "audio")
NAMED_SHARE, ACCUSED_SHARE = 0.9, 0.01


def audited(folder):
    settings = Settings()
    (recording,) = discover([str(folder)], settings, Storage(settings.storage)).recordings
    report = InMemorySteps.of(recording, settings, effort=Effort(decoder_threads=1)).report()
    return {row["stream"]: row for row in report["stream_verdicts"]}, [each["message"] for each in report["findings"]]


def outcomes(folder, seed):
    """Return whether each thing held, by row of the result. A sound has signal if the player fires ten shots."""
    rng = np.random.default_rng(seed)
    rig, way, colour = RIGS[seed % len(RIGS)], int(rng.choice((-1, 1))), int(rng.integers(3))
    spec = draw_spec(
        f"o{seed}", seed, rig, draw_effects(rng, rig), None, "engine", SECONDS, int(rng.choice((30, 30, 60)))
    )
    in_world = bool(rng.random() < 0.7)
    signs = tuple(-1 if axis == colour * in_world else 1 for axis in range(3))
    twins = {
        "sound": Planted(),
        "late": Planted(2 * way, 2 * way, 2 * way, audio_late_s=0.1 * way),
        "odd": Planted(normals_signs=signs),
    }
    if not (folder / f"{spec.name}-odd/session.json").exists():
        others.record_here(folder, spec, {f"{spec.name}-{name}": each for name, each in twins.items()}, in_world)
    (sound, _), (late, _), (_, said) = (audited(folder / f"{spec.name}-{name}") for name in twins)
    logged = others.events(play(spec, World(spec.world, spec.rng("world"))))
    has_shots = sum(event["kind"] == "weapon_fired" for event in logged) >= FEWEST_SHOTS

    found = {f"sound {stream} accused": sound[stream]["status"] == "misaligned" for stream in STREAMS}
    for stream in STREAMS if has_shots else STREAMS[:-1]:
        lag = 0.1 * spec.fps * way if stream == "audio" else 2 * way
        is_right = late[stream]["lag_frames"] is not None and abs(late[stream]["lag_frames"] - lag) <= 0.035 * spec.fps
        found[f"late {stream} named"] = late[stream]["status"] == "misaligned" and is_right
        found[f"sound {stream} aligned"] = sound[stream]["status"] == "aligned"
    found["flipped axis named"] = any("flipped or swapped" in message for message in said)
    misses = [row for row, held in found.items() if held == row.endswith("accused")]
    print(f"{spec.name} ({rig} in {spec.world}, {spec.fps} fps, {', '.join(spec.effects)}): {misses}", flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=61_000)
    parser.add_argument("--plays", type=int, default=24)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    held, tried = Counter(), Counter()
    with ProcessPoolExecutor(args.workers) as pool:
        for found in pool.map(partial(outcomes, args.folder), range(args.first_seed, args.first_seed + args.plays)):
            held.update(row for row in found if found[row])
            tried.update(list(found))
    print(*(f"{row}: {held[row]} of {tried[row]}" for row in sorted(tried)), sep="\n")
    is_named = all(held[row] >= NAMED_SHARE * tried[row] for row in tried if row.startswith("late"))
    return not (is_named and all(held[row] < ACCUSED_SHARE * tried[row] for row in tried if row.endswith("accused")))


if __name__ == "__main__":
    sys.exit(main())
