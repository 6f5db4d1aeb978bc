"""Each row of docs/performance.md beside its baseline and its target:

    python -m tests.benchmarks.speed [ROW ...]

Footage is recorded once, into .tools/bench. Keep the machine otherwise idle.
"""

import argparse
import importlib

from tests.benchmarks import speed_decoding

DECODING = {row.__name__: row for row in speed_decoding.ROWS}
OTHERS = (
    "starting",
    "embedding",
    "gpu",
    "tables",
    "contribution",
    "memory",
    "many",
    "scale",
    "cluster",
    "copies",
    "selection",
    "loading",
    "data_juicer",
)
ROWS = *DECODING, *OTHERS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)} (default: all)")
    rows = parser.parse_args().rows or ROWS
    if unknown := set(rows).difference(ROWS):
        parser.error(f"no row is called {min(unknown)}; the rows are: {', '.join(ROWS)}")
    for row in rows:
        measure = DECODING.get(row) or importlib.import_module(f"tests.benchmarks.speed_{row}").measure
        for measured in measure():
            print(f"{row:14}{measured}", flush=True)
