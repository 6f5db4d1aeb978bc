"""`status`, a per-title query, `select` and `search` on 10,000 hours, each beside the same on a fiftieth of that.

The homes are drawn: each session is a tiny one's clone, with a drawn length, verdict, clips, motion and embeddings.
"""

import subprocess
import time
from contextlib import suppress
from functools import cache

import numpy as np
import psutil
import pyarrow as pa

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.schemas import CLIP_SPANS, EMBEDDINGS, MOTION_WINDOWS, SAMPLES, conform
from gamerec_platform.outputs.search import nearest_clips
from gamerec_platform.steps.embedding.step import as_vectors
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Result
from tests.benchmarks.large_home import TITLES, large_home, session_id
from tests.benchmarks.workbench import Row, timed
from tests.commands import EXECUTABLE

SESSIONS, FEW_SESSIONS = 13_000, 260
CLIPS, CLIP_S, WINDOW_S, FPS = 277, 10, 3, 60
WIDTH, PLACES = 768, 500
SELECTION = "best"


@cache
def places_of(title):
    random = np.random.default_rng([0, title])
    return 2 + random.standard_normal(WIDTH, np.float32) + 0.7 * random.standard_normal((PLACES, WIDTH), np.float32)


def looks(random, title, count):
    """A title's look, one of its places, of which a few are common, and some noise."""
    vectors = places_of(title)[random.zipf(1.2, count) % PLACES]
    vectors += 0.4 * random.standard_normal((count, WIDTH), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def motion(random):
    starts = np.arange(CLIPS * CLIP_S // WINDOW_S) * WINDOW_S * FPS
    forward, sideways, turn = random.normal(0, [[1], [0.5], [20]], (3, len(starts)))
    windows = {"start_frame": starts, "end_frame": starts + WINDOW_S * FPS, "seems_moving": abs(forward) > 0.3}
    windows |= {"forward_speed": forward, "lateral_speed": abs(sideways)}
    return windows | {"net_turn_dps": abs(turn), "angular_rate_dps": 1.5 * abs(turn)}


def drawn_session(number, original):
    random, name = np.random.default_rng([1, number]), session_id(number)
    starts = np.arange(CLIPS) * CLIP_S * FPS
    spans = {"start_frame": starts, "end_frame": starts + CLIP_S * FPS, "start_s": starts / FPS}
    of_all = {"duration_s": CLIP_S, "stretch": 0, "is_aligned": True, "idle_share": 0, "menu_share": 0}
    of_all |= {"actions": ["fire", "move_forward"], "inputs": ["LEFT", "W"], "barred_for": []}
    samples = {"frame": starts + 1, "t_s": starts / FPS}
    vectors = samples | {"rgb_embedding": as_vectors(looks(random, number % TITLES, CLIPS))}
    audit, verdict = original["sync_audit"].tables["audits"], {"sync_status": "certified"}
    longer = audit.to_pylist()[0] | verdict | {"session_id": name, "duration_s": CLIPS * CLIP_S}
    return {
        "sync_audit": Result({"audits": pa.Table.from_pylist([longer], audit.schema)}, verdict),
        "camera_motion": Result({"motion_windows": conform(MOTION_WINDOWS, motion(random), session_id=name)}),
        "session_clips": Result({"clip_spans": conform(CLIP_SPANS, spans, session_id=name, **of_all)}),
        "frame_samples": Result({"samples": conform(SAMPLES, samples, session_id=name, is_blank=False)}),
        "embeddings": Result({"embeddings": conform(EMBEDDINGS, vectors, session_id=name)}),
    }


def timed_with_peak(*command):
    """The wall time of a whole process, and its largest resident size in GB, which is read every 20 ms."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1e9


def figures_of(sessions):
    path = large_home(sessions, "drawn-clips", drawn_session).home
    home, figures = Home.open(path), {}
    home.selections.delete(SELECTION)
    timed(EXECUTABLE, "run", "--home", path)  # This makes the scores, the maps and the catalog the first time.
    figures["status"], _ = timed(EXECUTABLE, "status", "--home", path)

    began = time.perf_counter()
    with open_catalog(home.catalog) as db:
        titles = db.sql("from title_stats where release = 'default'").to_arrow_table()
        figures["query"] = time.perf_counter() - began
    assert len(titles) == TITLES and round(sum(titles["hours"].to_pylist()) * 3600) == sessions * CLIPS * CLIP_S

    command = EXECUTABLE, "select", SELECTION, "--budget", "10%", "--home", path
    figures["select"], figures["peak"] = timed_with_peak(*command)
    selection = home.selection(SELECTION)
    assert len(selection.clips.clip_id) == sessions * CLIPS // 10
    figures["vendi"], figures["random"] = selection.vendi, selection.random_vendi

    began = time.perf_counter()
    hits = nearest_clips(home.catalog, looks(np.random.default_rng(0), 3, 1)[0], 12, None, "idle_share < 0.5")
    figures["search"] = time.perf_counter() - began
    assert set(hits["title"].to_pylist()) == {"Title 3"}
    return figures


def measure():
    few, many = figures_of(FEW_SESSIONS), figures_of(SESSIONS)
    for figure, work, unit, target in (
        ("status", "status on 10,000 drawn hours", "s", 5),
        ("query", "a per-title query, with the opening", "s", 1),
        ("select", "select --budget 10%", "s", 300),
        ("peak", "its peak", "GB", 8),
        ("search", "search, once the text is embedded", "s", None),
    ):
        yield Row(work, many[figure], ("200 drawn hours", few[figure]), unit, within=target)
    for hours, figures in (("200", few), ("10,000", many)):
        yield Row(
            f"the pick's Vendi score on {hours} hours", figures["vendi"], ("a random pick", figures["random"]), ""
        )
