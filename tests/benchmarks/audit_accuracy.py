"""Measure how often the sync audit is right: python -m tests.benchmarks.audit_accuracy FOLDER

Sessions that FOLDER already holds are not recorded again. Exits 1 if a target is missed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from tqdm import tqdm

from tests.benchmarks.audit_report import report
from tests.benchmarks.audit_scenarios import DEVELOPMENT_LEVELS, HELD_OUT_LEVELS, Scenario, draw, record

UNFINISHED = "unfinished"


def record_whole(scenario: Scenario, folder: Path) -> None:
    """Out of sight until it is done, so that an interrupted recording is never taken for a whole one."""
    record(scenario, folder / UNFINISHED).rename(folder / scenario.name)


def record_missing(scenarios: list[Scenario], folder: Path, workers: int) -> None:
    missing = [scenario for scenario in scenarios if not (folder / scenario.name).exists()]
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    with ProcessPoolExecutor(workers) as pool:
        list(tqdm(pool.map(record_whole, missing, repeat(folder)), "recording", len(missing), unit="session"))


def audit(sessions: list[Path]) -> dict[str, dict]:
    command = [Path(sys.executable).with_name("gamerec"), "audit", *sessions, "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):  # 1 only says that a session was withheld
        raise SystemExit(f"gamerec audit exited with {done.returncode}")
    return {result["session_id"]: result for result in map(json.loads, done.stdout.splitlines())}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessions", type=int, default=240)
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--development", action="store_true", help="use the levels that the audit may be tuned on")
    parser.add_argument("--workers", type=int, default=2, help="recordings at once; each may take 3 GB of memory")
    parser.add_argument("--record-only", action="store_true")
    args = parser.parse_args()

    levels, subfolder = (DEVELOPMENT_LEVELS, "development") if args.development else (HELD_OUT_LEVELS, "held-out")
    folder = args.folder.resolve() / subfolder
    scenarios = [draw(seed, levels) for seed in range(args.first_seed, args.first_seed + args.sessions)]
    record_missing(scenarios, folder, args.workers)
    if args.record_only:
        return 0
    results = audit([folder / scenario.name for scenario in scenarios])
    text, targets_met = report([(scenario, results[scenario.name]) for scenario in scenarios])
    print(text)
    return 0 if targets_met else 1


if __name__ == "__main__":
    sys.exit(main())
