"""`--quick` on a session that is long enough to be sampled: one play, three times over."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gamerec_platform.steps.scan.job import MOST, STRETCH_S, quick_stretches
from tests.commands import gamerec
from tests.recorder import faults
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip
from tests.recorder.stock import FRAMES, shrunk, take
from tests.steps.audit.homes import audit_into

pytestmark = pytest.mark.slow
FPS, LENGTH = 20, 1260


def long_take():
    looped = faults.reorder(shrunk(take()), np.arange(LENGTH) % FRAMES, *faults.FIELDS)
    return replace(looped, fps=Fraction(FPS))


def quick_audit(folder):
    (report,) = gamerec("audit", folder, "--quick", "--json", status=1).json_lines()
    assert (report["sync_status"], report["audit_mode"], report["frames"]) == ("withheld", "quick", LENGTH)
    assert report["input_measured_share"] < 0.6
    return report, [finding["code"] for finding in report["findings"] if finding["severity"] == "error"]


def test_a_constant_lag_is_exact_although_raw_depth_is_entered_at_keyframes(tmp_path):
    report, errors = quick_audit(engine(tmp_path, faults.delay(long_take(), "depth", 2), crf=20))
    assert errors == ["lag_out_of_tolerance"]
    assert [report[f"{stream}_lag_frames"] for stream in ("depth", "pose", "input")] == [2, 0, 0]


@pytest.mark.parametrize("worst", [2, 6])
def test_drift_is_found(tmp_path, worst):
    drift = np.linspace(0, worst, LENGTH).round().astype(int)
    assert quick_audit(clip(tmp_path, faults.delay(long_take(), "input", drift), crf=20))[1] == ["lag_drift"]


def test_it_never_certifies_and_a_full_audit_replaces_it_for_good(tmp_path):
    source = clip(tmp_path, long_take(), crf=20)

    def audited(quick):
        output = audit_into(tmp_path / "home", source, quick=quick)["stock"]
        (row,) = output.table("audits").to_pylist()
        says_why = "quick_audit" in output.table("findings")["code"].to_pylist()
        has_skipped = output.table("flags")["is_black"].null_count > 0
        return row["sync_status"], row["audit_mode"], row["input_lag_frames"], says_why, has_skipped

    assert audited(quick=True) == ("unverified", "quick", 0, True, True)
    assert audited(quick=False) == ("certified", "full", 0, False, False)
    assert audited(quick=True) == ("certified", "full", 0, False, False)


@pytest.mark.parametrize("seconds", [61, 300, 3600, 36000])
@pytest.mark.parametrize("keyframe_every", [120, 10**9])
def test_stretches_are_few_and_apart_and_hold_both_ends(seconds, keyframe_every):
    frames = seconds * 60
    stretches = np.array(quick_stretches(np.ones(frames), np.arange(0, frames, keyframe_every), 60))
    assert (stretches[0, 0], stretches[-1, 1]) == (0, frames)
    assert (np.diff(stretches.ravel()) >= 0).all()
    assert (np.diff(stretches) == STRETCH_S * 60).all()
    assert len(stretches) <= MOST


def test_a_stretch_goes_where_the_picture_is_busy():
    packet_bytes = np.ones(9000)
    packet_bytes[1800:2040] = 50
    assert (1800, 2040) in quick_stretches(packet_bytes, np.arange(0, 9000, 60), 30)


def test_a_short_session_is_decoded_whole():
    assert quick_stretches(np.ones(1800), np.array([0]), 30) == [(0, 1800)]
