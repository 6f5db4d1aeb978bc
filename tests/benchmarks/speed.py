"""Each row of docs/performance.md beside its baseline: python -m tests.benchmarks.speed [ROW ...]

Footage is recorded once, into .tools/bench. Keep the machine otherwise idle.
"""

import argparse
import importlib

ROWS = (
    "decoding",
    "starting",
    "embedding",
    "tables",
    "contribution",
    "catalog",
    "memory",
    "scale",
    "selection",
    "data_juicer",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)} (default: all)")
    rows = parser.parse_args().rows or ROWS
    if unknown := set(rows).difference(ROWS):
        parser.error(f"no row is called {min(unknown)}; the rows are: {', '.join(ROWS)}")
    for row in rows:
        for name, value in importlib.import_module(f"tests.benchmarks.speed_{row}").measure().items():
            print(f"{row:14}{name:34}{value:10.6g}", flush=True)
