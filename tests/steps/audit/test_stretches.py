import math
from dataclasses import replace

import cv2
import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.findings import MAX_FINDINGS_A_KIND
from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.audit.flags import describe_flags, flag_frames
from gamerec_platform.steps.scenes.cuts import cut_frames
from gamerec_platform.steps.stored import block_frames
from gamerec_platform.steps.tracks import Tracks
from tests.recorder import faults, troubles
from tests.recorder.stock import FPS, FRAMES, other_take, take
from tests.steps.audit.in_memory import evidence_of, rows_of

STREAMS = {True: ("pose", "input"), False: ("input",)}  # With a pose, and without one.


def audited(c, rows=None, edges_s=None):
    """The frames that have each flag, and the findings by their code."""
    clock = Clock(np.arange(len(c) + 1) / FPS if edges_s is None else edges_s, FPS)
    evidence, rows = evidence_of(c, depth=False), rows or rows_of(c)
    tracks = Tracks.read(evidence["tracks"], math.ceil(len(c) / block_frames(FPS)), FPS)
    flags = flag_frames(
        evidence["picture"], rows, cut_frames(evidence["picture"], tracks, rows, FPS), clock, has_constant_rate=True
    )
    frames = {name: np.flatnonzero(flags[name]).tolist() for name in flags.column_names}
    zoomless = flags.append_column("is_zoomed", pa.nulls(len(flags), pa.bool_()))
    return frames, {finding.code: finding for finding in describe_flags(zoomless, clock)}


def with_column(rows, name, values):
    return rows.set_column(rows.column_names.index(name), name, pa.array(values, rows[name].type))


def at_rest(c, start, end):
    return troubles.cutscene(faults.freeze(c, start, end, *faults.FIELDS), start, end)


@pytest.mark.parametrize("pose", [True, False])
@pytest.mark.parametrize("play", [take, other_take])
def test_plain_play_has_no_flag(play, pose):
    frames, findings = audited(play(), rows_of(play(), STREAMS[pose]))
    assert not any(frames.values())
    assert not findings


def test_missed_frames_are_flagged():
    c = troubles.duplicate_frames(take(), 0.1, np.random.default_rng(1))
    change = {k: cv2.absdiff(c.rgb[k], c.rgb[k - 1]).mean() for k in range(1, FRAMES)}
    planted = {k for k in change if not change[k]}
    frames, findings = audited(c)
    assert max(change[k] for k in frames["is_duplicate"]) < 0.2  # the game repeats a few of its own, but for a lamp
    assert len(planted & {*frames["is_duplicate"]}) > 0.6 * len(planted)
    assert findings["duplicate_frames"].severity == "warning"


def test_a_recorders_own_duplicate_marks_are_kept():
    frames, findings = audited(take(), with_column(rows_of(take()), "is_duplicate", np.arange(FRAMES) == 7))
    assert frames["is_duplicate"] == [7]
    assert findings["duplicate_frames"].severity == "info"


def test_black_frames_are_flagged_and_dark_ones_are_not():
    c = troubles.darken(take())
    c.rgb[60:120] = 0
    frames, findings = audited(c)
    assert frames["is_black"] == list(range(60, 120))
    assert (findings["black_stretch"].start_frame, findings["black_stretch"].end_frame) == (60, 120)


def test_only_a_long_rest_without_input_is_idle():
    c = at_rest(at_rest(take(), 30, 120), 200, 380)
    frames, findings = audited(c)
    assert frames["is_idle"] == list(range(201, 380))
    assert "6.0 s" in findings["idle_stretch"].message
    assert not frames["is_duplicate"]
    assert not audited(replace(c, keys=[{"W"}] * FRAMES))[0]["is_idle"]


@pytest.mark.parametrize("pose", [True, False])
def test_a_cut_is_a_suspected_pause(pose):
    c = at_rest(faults.trim(take(), 0, 200), 90, 110)
    for stream in faults.FIELDS:
        c = faults.splice(c, at_rest(faults.trim(other_take(), 200, 300), 0, 10), stream, 100, 200)
    frames, findings = audited(c, rows_of(c, STREAMS[pose]))
    assert 100 in frames["follows_pause"]
    assert "suspected_pause" in findings


@pytest.mark.parametrize("pose", [True, False])
def test_lights_and_animations_are_no_pause(pose):
    c = at_rest(faults.trim(take(), 0, 240), 120, 240)
    c.rgb[60:] //= 2
    for start in range(135, 240, 14):  # a wall of screens that changes its picture four times a second
        c.rgb[start : start + 7, :, :200] = other_take().rgb[0, :, :200]
    frames, _ = audited(c, rows_of(c, STREAMS[pose]))
    assert frames["follows_pause"] == []
    assert frames["is_duplicate"] == []


def test_a_jump_of_the_clock_or_a_switch_of_window_is_a_suspected_pause():
    edges_s = np.arange(FRAMES + 1) / FPS + (np.arange(FRAMES + 1) >= 50)
    rows = with_column(rows_of(take()), "keys", [["LALT"] if 99 <= k <= 101 else [] for k in range(FRAMES)])
    rows = with_column(
        rows, "keys_down", [{100: ["TAB"], 200: ["TAB"], 300: ["LWIN"]}.get(k, []) for k in range(FRAMES)]
    )
    assert audited(take(), rows, edges_s)[0]["follows_pause"] == [50, 101, 301]


def test_findings_of_a_kind_are_few_and_say_how_many_there_are():
    flags = dict.fromkeys(("is_duplicate", "is_black", "is_idle", "is_zoomed"), np.zeros(1000, bool))
    flags["follows_pause"] = np.arange(1000) % 10 == 5
    findings = list(describe_flags(pa.table(flags), Clock(np.arange(1001) / FPS, FPS)))
    assert len(findings) == MAX_FINDINGS_A_KIND
    assert "100 such places" in findings[0].message
