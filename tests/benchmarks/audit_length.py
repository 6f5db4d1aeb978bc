"""Hold long sessions against their own minutes, audited apart: python -m tests.benchmarks.audit_length SOURCE...

Exits 1 unless each is certified, with a proved share within 3 points of its minutes'.
"""

import sys
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.audit.delivery import delivered_by
from gamerec_platform.steps.audit.judging import judge
from gamerec_platform.steps.audit.measurement import Delivered
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.stored import block_frames
from gamerec_platform.store.storage import Storage

WITHIN = 0.03


def part_of(files: Delivered, start: int, end: int) -> Delivered:
    def cut(table):
        name = next((name for name in ("start_frame", "frame") if name in table.column_names), None)
        if name is None:
            return table[start:end]
        own = table.filter((pc.field(name) >= start) & (pc.field(name) < end))
        return own.set_column(own.column_names.index(name), name, pc.subtract(own[name], start))

    edges_s = files.clock.edges_s[start : end + 1]
    return replace(
        files,
        evidence={name: cut(table) for name, table in files.evidence.items()},
        rows=cut(files.rows),
        clock=Clock(edges_s - edges_s[0], files.clock.fps),
        damaged={stream: flags[start:end] for stream, flags in files.damaged.items()},
        telemetry={},
        input_times_s=np.zeros(0),
    )


def holds(steps: InMemorySteps) -> bool:
    files, report = delivered_by(steps.record.recording, steps["scan"], steps["streams"]), steps.report()
    minute = round(60 * files.fps / block_frames(files.fps)) * block_frames(files.fps)
    parts = [judge(part_of(files, start, start + minute), Options()) for start in range(0, len(files.rows), minute)]
    whole, apart = report["proved_s"] / report["duration_s"], np.concatenate([each.is_proved for each in parts]).mean()
    statuses = dict(zip(*np.unique([each.status for each in parts], return_counts=True), strict=True))
    print(f"{report['session_id']} is {report['sync_status']}, with {whole:.1%} proved. Its minutes have {apart:.1%}:")
    print(*(f"{count} {status}" for status, count in statuses.items()), sep=", ")
    return report["sync_status"] == "certified" and abs(whole - apart) <= WITHIN


if __name__ == "__main__":
    settings = Settings()
    recordings = discover(sys.argv[1:], settings, Storage(settings.storage)).recordings
    results = [holds(InMemorySteps.of(recording, settings)) for recording in recordings]
    sys.exit(not (results and all(results)))
