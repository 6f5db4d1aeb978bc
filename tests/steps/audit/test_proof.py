"""Which frames are proved: none that is wrong, and nearly all that are right."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.recording import Clock
from gamerec_platform.steps.audit.lag.signals import Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.proof import Witness, wrong_stretches
from tests.recorder import faults, troubles
from tests.recorder.stock import FPS, FRAMES, drifting, during, other_take, take
from tests.steps.audit.in_memory import ENCODING, delivered, judge, judge_files, mend

pytestmark = pytest.mark.slow
STREAMS, BARE = ("depth", "pose", "input"), ("input",)
START, END = 120, 300


def placed(depth, scale=1.0, down=0):
    """As if it were drawn into the top left of its buffer, and then so many rows too low."""
    rows, columns = (np.minimum(np.arange(side) / scale, side - 1).astype(int) for side in depth.shape[1:])
    return np.ascontiguousarray(depth[:, rows[np.maximum(np.arange(len(rows)) - down, 0)]][:, :, columns])


@pytest.mark.parametrize("streams", [STREAMS, BARE, ("pose",), ("depth",)])
def test_nearly_all_of_a_sound_session_is_proved(streams):
    judged = judge(take(), streams)
    assert judged.status == "certified" and judged.is_proved.mean() > 0.9


def test_a_video_alone_proves_nothing():
    judged = judge(take(), ())
    assert judged.status == "unverified" and not judged.is_proved.any()


@pytest.mark.parametrize("seed", range(12))
def test_no_frame_of_a_fault_in_a_stretch_is_proved_and_the_rest_is_salvaged(seed):
    rng = np.random.default_rng(seed)
    stream, start = STREAMS[seed % 3], int(rng.integers(60, 150))
    end = start + int(rng.integers(3 * FPS, 5 * FPS))
    lags = during(start / FPS, end / FPS, int(rng.choice([-12, 5, 9])))
    c = faults.splice(take(), other_take(), stream, start, end) if seed % 2 else take(**{stream: lags})
    judged = judge_files(delivered(c), salvage=True)
    assert not judged.is_proved[start + 1 : end - 1].any()
    assert judged.is_proved.sum() > FRAMES - (end - start) - 5 * FPS


@pytest.mark.parametrize("streams", [STREAMS, BARE])
@pytest.mark.parametrize("dies", ["all", "mouse"])
def test_a_dead_logger_costs_its_own_stretch(dies, streams):
    c = troubles.cutscene(take(), START, END)
    judged = judge(c if dies == "all" else replace(c, keys=take().keys), streams)
    assert not judged.is_proved[START:END].any()
    assert np.delete(judged.is_proved, np.s_[START:END]).mean() > 0.8


def test_a_frozen_pose_is_salvaged_around():
    judged = judge_files(delivered(faults.freeze(take(), START, END, "pose")), salvage=True)
    assert judged.status == "partial" and not judged.is_proved[START + 1 : END].any()
    assert np.delete(judged.is_proved, np.s_[START:END]).mean() > 0.8


def test_without_a_pose_a_frozen_picture_and_foreign_input_are_withheld():
    frozen = judge(faults.freeze(take(), START, END, "picture"), BARE)
    assert (frozen.status, frozen.codes("error")) == ("withheld", ["stream_frozen"])
    foreign = judge(faults.splice(take(), other_take(), "input", 0, FRAMES), BARE)
    assert (foreign.status, foreign.codes("error")) == ("withheld", ["stream_unmatched"])


def test_swapped_mouse_axes_are_named():
    judged = judge(replace(take(), mouse=take().mouse[:, ::-1]))
    assert (judged.status, [fault.cause for fault in judged.syncs["input"].faults]) == ("withheld", ["mouse_axes"])


def test_single_wrong_rows_cost_their_own_frames():
    is_wrong = np.arange(FRAMES) % 60 == 37
    blank = judge(replace(take(), depth_m=np.where(is_wrong[:, None, None], np.inf, take().depth_m)))
    spiky = judge(replace(take(), yaw_deg=take().yaw_deg + 40 * is_wrong))
    for judged in (blank, spiky):
        assert judged.status == "certified" and not judged.is_proved[is_wrong].any()
        assert judged.is_proved.mean() > 0.85


@pytest.mark.parametrize("streams", [STREAMS, ("depth",)])
@pytest.mark.parametrize("place", [{"scale": 0.85}, {"scale": 0.67}, {"down": 12}], ids=str)
def test_misplaced_depth_is_named_and_put_back_with_a_pose_or_without(place, streams):
    files = delivered(faulty := replace(take(), depth_m=placed(take().depth_m, **place)), streams)
    judged = judge_files(files)
    assert (judged.status, judged.measured.geometry.causes) == ("withheld", ["depth_place"])

    def share_far_off(codes):
        return np.mean(np.abs(np.log(ENCODING.metres(codes) / take().depth_m[::40])) > np.log(1.25))

    repair, codes = mend(files).repair, ENCODING.codes(faulty.depth_m[::40])
    assert share_far_off(np.array([repair.depth(each, ENCODING) for each in codes])) < 0.7 * share_far_off(codes)


def test_a_wrong_principal_point_is_measured_and_undone():
    true_lens = delivered(take()).lens
    files = delivered(take(), lens=tuple(np.multiply(true_lens, (1, 1, 1.2, 1))))
    assert judge_files(files).measured.geometry.causes == ["lens_shape"]
    assert mend(files).repair.lens[2] == pytest.approx(true_lens[2], abs=0.02)


def test_nothing_is_proved_under_a_wrong_fy():
    assert not judge_files(
        delivered(take(), lens=tuple(np.multiply(delivered(take()).lens, (1, 0.75, 1, 1))))
    ).is_proved.any()


def test_a_wrong_unit_is_put_on_both_streams_that_could_hold_it():
    judged = judge(replace(take(), position_m=take().position_m * 100))
    assert [name for name, sync in judged.syncs.items() if sync.status == "misaligned"] == ["pose", "depth"]


def test_a_span_has_a_lag_only_where_it_was_measured():
    lags = drifting(6)
    for span in judge(take(depth=lags)).syncs["depth"].spans():
        if span["lag_frames"] is not None:
            assert np.abs(lags[span["start_frame"] : span["end_frame"]] - span["lag_frames"]).max() <= 1
    verdict = judge(take(pose=during(5, 8, 6))).syncs["pose"]
    (slip,) = verdict.all_findings
    seen = [(span["start_frame"], span["end_frame"]) for span in verdict.spans() if span["cause"] == "lag_slip"]
    assert seen == [(slip.start_frame, slip.end_frame)] and "margin" in {span["cause"] for span in verdict.spans()}


@pytest.mark.parametrize("minutes", [0.25, 45])
def test_blocks_that_fail_by_chance_prove_no_fault_at_any_length(minutes):
    timeline, rng = Timeline(round(minutes * 60 * FPS), FPS, Options()), np.random.default_rng(0)
    sessions = [rng.random(timeline.blocks) < 0.02 for _ in range(40 if minutes > 1 else 400)]
    assert np.mean([bool(wrong_stretches(Witness(~failing, failing), timeline)) for failing in sessions]) <= 0.025
    sessions[0][20:30] = True
    assert wrong_stretches(Witness(~sessions[0], sessions[0]), timeline)


def stitched(files, times):
    """The same evidence and rows over and over, which takes no video. Each seam is a cut."""

    def repeated(table):
        if "start_frame" not in table.column_names:
            return pa.concat_tables([table] * times)
        starts = table["start_frame"].to_numpy()
        return pa.concat_tables(table.set_column(0, "start_frame", [starts + FRAMES * k]) for k in range(times))

    evidence = {name: table if name == "stills" else repeated(table) for name, table in files.evidence.items()}
    return replace(
        files, evidence=evidence, rows=repeated(files.rows), clock=Clock(np.arange(FRAMES * times + 1) / FPS, FPS)
    )


def test_a_long_session_proves_the_share_that_its_parts_do():
    """It has a standstill of the input, a menu and a seam in every 14 s, for a quarter of an hour."""
    files = delivered(troubles.menu(troubles.cutscene(take(), 60, 120), 200, 260))
    short, long = judge_files(files), judge_files(stitched(files, 64))
    assert short.status == long.status == "certified"
    assert long.is_proved.mean() == pytest.approx(short.is_proved.mean(), abs=0.06)
