"""Measure how often the sync audit is right: python -m tests.benchmarks.audit_accuracy FOLDER

Sessions that FOLDER already holds are not recorded again. Exits 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.declaration import AUDIT, Effort
from gamerec_platform.store.storage import Storage
from tests.benchmarks import audit_freedoom as freedoom
from tests.benchmarks import audit_second_engine as second_engine
from tests.benchmarks.audit_report import Outcome, Planted, report

UNFINISHED = "unfinished"
DYING_SHARE = 0.2  # of the sessions that have no other interlude


def recorded(folder: Path, scenario: freedoom.Scenario | second_engine.Spec) -> Planted:
    """Out of sight until it is done, so that an interrupted recording is never taken for a whole one."""
    truth = folder / f"{scenario.name}.json"
    if not truth.exists():
        for stale in (folder / scenario.name, draft := folder / UNFINISHED / scenario.name):
            shutil.rmtree(stale, ignore_errors=True)
        engine = freedoom if isinstance(scenario, freedoom.Scenario) else second_engine
        planted = engine.record(scenario, folder / UNFINISHED)
        draft.rename(folder / scenario.name)
        truth.write_text(json.dumps(asdict(planted)))
    return Planted(**json.loads(truth.read_text()))


def outcome(folder: Path, scenario: freedoom.Scenario | second_engine.Spec) -> Outcome:
    """The verdict is the plain one. Frames are counted after a salvage, which hands over the most."""
    planted, settings = recorded(folder, scenario), Settings()
    (recording,) = discover([str(folder / planted.name)], settings, Storage(settings.storage)).recordings
    steps = InMemorySteps.of(recording, settings, effort=Effort(decoder_threads=1))
    kept = steps if steps[AUDIT].facts["is_kept"] else steps.salvaged(repair=False)
    return Outcome(planted, steps.report(), np.asarray(kept[AUDIT].table("flags")["is_proved"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--freedoom", type=int, default=3 * len(freedoom.KINDS), help="sessions of it")
    parser.add_argument("--second", type=int, default=200, help="sessions of the second engine")
    parser.add_argument("--long", type=int, default=1, help="sound sessions of 45 minutes")
    parser.add_argument("--first-seed", type=int, default=30_000)
    parser.add_argument("--development", action="store_true", help="use the levels that the audit may be tuned on")
    parser.add_argument("--workers", type=int, default=2, help="recordings at once; each may take 3 GB of memory")
    args = parser.parse_args()

    levels = freedoom.DEVELOPMENT_LEVELS if args.development else freedoom.HELD_OUT_LEVELS
    folder, first = args.folder.resolve() / ("development" if args.development else "held-out"), args.first_seed
    scenarios = [
        *map(second_engine.draw_long, range(first, first + args.long)),
        *(second_engine.draw(seed, DYING_SHARE) for seed in range(first, first + args.second)),
        *(freedoom.draw(seed, levels) for seed in range(first, first + args.freedoom)),
    ]
    with ProcessPoolExecutor(args.workers) as pool:
        outcomes = list(tqdm(pool.map(partial(outcome, folder), scenarios), total=len(scenarios)))
    text, targets_met = report(outcomes)
    print(text)
    return 0 if targets_met else 1


if __name__ == "__main__":
    sys.exit(main())
