"""What is taken for a copy or a loop, on drawn evidence."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.ndimage import gaussian_filter1d

from gamerec_platform.model.schemas import AUDITS, FILES, PADDING_SPANS, conform
from gamerec_platform.outputs.new_play import Filler, find_filler
from gamerec_platform.steps.clips.traces import footage_traces
from gamerec_platform.steps.declaration import AUDIT, CLIPS
from gamerec_platform.steps.stored import MEDIA_FILES
from gamerec_platform.store.outputs import Result

FPS, NAMES = 30, ("shift_x", "shift_y", "change", "mean", "spread")


def played(seed, seconds):
    x, y, mean, spread = gaussian_filter1d(np.random.default_rng(seed).normal(size=(4, seconds * FPS)), 3) * 3
    return np.column_stack([3 * x, y, 1 + 4 * np.hypot(3 * x, y), 80 + 6 * mean, 30 + 2 * spread])


def outputs(name, *parts):
    frames = np.concatenate(parts)
    tables = {
        "evidence_picture": pa.table(dict(zip(NAMES, frames.T, strict=True))),
        "clock": pa.table({"edges_s": np.arange(len(frames) + 1) / FPS}),
        "media_files": MEDIA_FILES.empty_table(),
    }
    traces = footage_traces(name, Result(tables, {"fps": FPS, "first_pts_s": 0}))
    audit = conform(AUDITS, {"duration_s": [len(frames) / FPS]}, sync_status="certified", width=1, height=1, fps=FPS)
    return {
        AUDIT: Result({"audits": audit, "files": conform(FILES, {"sha256": [name]}, stream="video")}),
        CLIPS: Result({"footage_traces": traces, "padding_spans": PADDING_SPANS.empty_table()}),
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_borrowed_stretch_is_found_within_two_seconds_of_its_ends(seed):
    original, first = played(seed, 60), np.random.default_rng(seed).integers(20 * FPS)
    borrowed = original[first : first + 25 * FPS] * [-1, 1, 1, 1, 1]
    new = outputs("new", played(100 + seed, 10), borrowed, played(200 + seed, 10))
    (repeat,) = find_filler({"new": new}, {"old": outputs("old", original)})["new"].repeats
    assert (repeat.original_session_id, repeat.offset_s) == ("old", pytest.approx(first / FPS - 10, abs=0.04))
    assert 8 <= repeat.start_s <= 10 and 35 <= repeat.end_s <= 37


def test_all_rounds_of_a_long_loop_but_the_first_are_padding():
    filler = find_filler({"loop": outputs("loop", *[played(0, 6)] * 100)}, {})["loop"]
    assert filler.padding_s == pytest.approx(99 * 6, abs=0.1)


@pytest.mark.parametrize("between", [[0, 0, 0, 20, 5], [np.nan] * 5], ids=["a menu", "skipped by a quick audit"])
def test_the_same_break_in_other_play_is_no_copy(between):
    gap = np.tile(between, (10 * FPS, 1))
    new = {f"s{n}": outputs(f"s{n}", played(n, 8), gap, played(10 + n, 8), gap, played(20 + n, 8)) for n in range(6)}
    assert set(find_filler(new, {}).values()) == {Filler()}


def test_what_the_home_has_is_the_original_whatever_the_ids():
    footage = played(0, 12)
    found = find_filler({"a": outputs("a", footage, played(1, 5))}, {"z": outputs("z", footage)})
    assert [(each.original_session_id, each.is_owned) for each in found["a"].repeats] == [("z", True)]
