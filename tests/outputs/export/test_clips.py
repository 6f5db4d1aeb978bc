"""Every picture lies beside its own input, pose and depth, as the real `webdataset` library reads them."""

from itertools import pairwise

import av
import numpy as np
import pytest

from gamerec_platform.media.video import Video
from gamerec_platform.outputs.export.encoder import converter
from tests.outputs.export.burned import LAG, PAUSE_BEFORE, TELEPORT_FROM, numbers_in
from tests.outputs.export.exporting import export
from tests.outputs.export.reading import manifest, samples, source_codes


def assert_true_to(capture, sample):
    """It goes by the numbers in the pixels, not by those that the export claims."""
    shown = numbers_in(sample.pictures)
    assert shown == sample.rows["frame"]
    assert (sample.about["session_id"], sample.about["first_frame"]) == (capture.name, shown[0])
    for row, (start, end) in enumerate(pairwise([*shown, sample.about["end_frame"]])):
        mouse = [sample.rows[axis][row] for axis in ("mouse_dx", "mouse_dy")]
        assert mouse == capture.mouse[start:end].sum(axis=0).tolist()
        assert sample.rows["keys"][row] == sorted(capture.keys[end - 1])
        assert sample.rows["buttons"][row] == sorted(capture.buttons[end - 1])
        was_tapped = any(capture.taps[start:end])
        assert ("E" in sample.rows["keys_down"][row]) == ("E" in sample.rows["keys_up"][row]) == was_tapped


@pytest.mark.parametrize("fps", [60, 30, 20])
def test_each_picture_is_beside_its_own_actions_at_any_rate(audited, tmp_path, fps):
    export(audited.home, tmp_path, fps=fps)
    capture, clips = audited.truth["marble-sixty"], samples(tmp_path, "marble-sixty")
    assert [clip.rows["frame"] for clip in clips] == np.arange(0, 240, 60 // fps).reshape(4, fps).tolist()
    for clip in clips:
        assert_true_to(capture, clip)
        assert clip.rows["pos_x"] == pytest.approx(capture.position_m[clip.rows["frame"], 0])
    totals = [sum(sum(clip.rows[axis]) for clip in clips) for axis in ("mouse_dx", "mouse_dy")]
    assert totals == capture.mouse[:-1].sum(axis=0).tolist()  # the last row leads to no picture

    if fps == 60:
        assert manifest(tmp_path)["left_out"]["slower than 60 fps"] == 5
        return
    across_two_files = samples(tmp_path, "orchard.r0")
    assert across_two_files[-1].about["end_frame"] > 300
    for clip in across_two_files:
        assert_true_to(audited.truth["orchard.r0"], clip)


def test_a_repaired_input_is_back_beside_its_picture(audited, shards):
    clips = samples(shards, "quarry-late-input")
    assert [clip.about["shift_frames"] for clip in clips] == [{"input": LAG}] * 3  # the last frames have no input
    for clip in clips:
        assert_true_to(audited.truth["quarry-late-input"], clip)


@pytest.mark.parametrize(("name", "shift", "count"), [("marble-sixty", 0, 4), ("marble-late-depth", LAG, 3)])
def test_depth_is_the_source_s_own_codes_after_any_repair(audited, shards, name, shift, count):
    codes, clips = source_codes(audited.sources / name), samples(shards, name)
    assert len(clips) == count
    for clip in clips:
        shown, constants = np.array(numbers_in(clip.pictures)), clip.about["depth"]
        assert np.array_equal(clip.codes, codes[shown + shift])
        curve = (1 + constants["k"]) ** (clip.codes / constants["top_code"]) - 1
        metres = curve / constants["k"] * constants["far_m"]
        assert constants["is_metric"]
        assert np.median(metres / audited.truth[name].depth_m[shown]) == pytest.approx(1, abs=0.01)


def test_intrinsics_and_depth_are_resized_with_the_picture(audited, tmp_path):
    export(audited.home, tmp_path, fps=60, size=(32, 30), depth=True, fit="stretch")
    clip = samples(tmp_path)[0]
    assert clip.pictures.shape == (60, 30, 32, 3)
    assert clip.about["intrinsics"] == pytest.approx({"fx": 60 / 5, "fy": 72 / 3, "cx": 16, "cy": 15})
    assert np.array_equal(clip.codes, source_codes(audited.sources / "marble-sixty")[:60, 1::3, 2::5])


def test_no_clip_crosses_a_teleport_or_a_pause(shards):
    spans = [(clip.about["first_frame"], clip.about["end_frame"]) for clip in samples(shards, "quarry-broken")]
    # The picture does not show this teleport, so neither of its two frames is proved.
    assert spans == [(start, start + 30) for start in (0, TELEPORT_FROM + 2, PAUSE_BEFORE)]


def test_absent_streams_are_null(shards):
    clip = samples(shards, "quarry-late-input")[0]
    assert clip.rows["pos_x"] == clip.rows["yaw_deg"] == clip.rows["scroll"] == [None] * 30
    assert (clip.about["has_pose"], clip.about["intrinsics"], clip.about["depth"]) == (False, None, None)
    assert clip.codes is None


def test_unbound_keys_can_be_left_out(audited, tmp_path):
    notes = export(audited.home, tmp_path, without=("unbound-keys",)).notes
    pressed = {
        name: {key for clip in samples(tmp_path, name) for keys in clip.rows["keys_down"] for key in keys}
        for name in ("quarry-late-input", "marble-sixty")
    }
    assert pressed == {"quarry-late-input": {"W"}, "marble-sixty": {"E", "W"}}
    assert any(note.startswith("No bindings for") for note in notes)


def test_each_video_file_is_decoded_in_one_pass(audited, tmp_path, monkeypatch):
    seeks, frames_from = [], Video.frames_from

    def noted(video, start, keyframes):
        seeks.append((video.name, start))
        return frames_from(video, start, keyframes)

    monkeypatch.setattr(Video, "frames_from", noted)
    exported = export(audited.home, tmp_path, fps=10, depth=True)
    assert len(seeks) == len(exported.sessions) + 3  # two have depth, and one has a second segment
    assert {start for name, start in seeks if not name.endswith(".hevc")} == {0}


@pytest.mark.parametrize(("matrix", "levels"), [("ITU709", "MPEG"), ("ITU709", "JPEG"), ("ITU601", "MPEG")])
def test_colours_survive_whatever_the_source_s_matrix_and_range(matrix, levels):
    red = av.VideoFrame.from_ndarray(np.full((32, 32, 3), (200, 30, 30), np.uint8), "rgb24")
    source = red.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)
    assert converter((32, 32))(source).to_ndarray(format="rgb24")[9, 9].tolist() == pytest.approx([200, 30, 30], abs=4)
