"""Depth, pose and lens, held together against the tracks of a Freedoom take."""

from dataclasses import replace

import numpy as np
import pytest

from gamerec_platform.model.schemas import POSE_COLUMNS
from tests.commands import copy_of_sample
from tests.layouts.invented import Twin
from tests.layouts.stages import audited
from tests.recorder.stock import take
from tests.steps.audit.in_memory import ENCODING, delivered, judge, judge_files, mend

pytestmark = pytest.mark.slow


def ray_lengths(c):
    height, width = c.depth_m.shape[1:]
    fx, fy, *_ = delivered(c).lens
    x, y = ((np.arange(side) + 0.5) / side - 0.5 for side in (width, height))
    return c.depth_m * np.sqrt(1 + (x / fx) ** 2 + (y[:, None] / fy) ** 2)


def wrapped(degrees):
    return (degrees + 180) % 360 - 180


POSE_FAULTS = {
    "radians": ("radians", lambda c: {"yaw_deg": np.radians(wrapped(c.yaw_deg)), "pitch_deg": np.radians(c.pitch_deg)}),
    "the yaw's sign": ("angle_sign", lambda c: {"yaw_deg": -c.yaw_deg}),
    "the pitch's sign": ("angle_sign", lambda c: {"pitch_deg": -c.pitch_deg}),
    "yaw for pitch": ("angle_axes", lambda c: {"yaw_deg": c.pitch_deg, "pitch_deg": c.yaw_deg}),
    "a mirrored y": ("position_axes", lambda c: {"position_m": c.position_m * (1, -1, 1)}),
    "y for z": ("position_axes", lambda c: {"position_m": c.position_m[:, [0, 2, 1]]}),
    "a left-handed world": ("angle_sign", lambda c: {"position_m": c.position_m * (1, -1, 1), "yaw_deg": -c.yaw_deg}),
}
DEPTH_FAULTS = {
    "depth_upside_down": lambda c: c.depth_m[:, ::-1],
    "depth_mirrored": lambda c: c.depth_m[:, :, ::-1],
    "depth_inverse": lambda c: 30 / c.depth_m,
    "depth_ray_length": ray_lengths,
}


def test_a_sound_session_is_consistent_with_its_own_lens_and_scale_though_its_pitch_is_a_shear():
    geometry = judge(take()).measured.geometry
    assert (geometry.is_explained, geometry.causes, geometry.camera.is_sheared) == (True, [], True)
    assert geometry.focal_ratio.value == pytest.approx(1, abs=0.03)
    assert geometry.depth_scale.value == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("streams", [("depth", "pose", "input"), ("pose",)])
@pytest.mark.parametrize("fault", POSE_FAULTS)
def test_a_convention_of_the_pose_is_named_and_undone(fault, streams):
    cause, changes = POSE_FAULTS[fault]
    files = delivered(replace(take(), **changes(take())), streams)
    judged = judge_files(files)
    assert (judged.status, judged.measured.geometry.causes[0]) == ("withheld", cause)
    assert [name for name, sync in judged.syncs.items() if sync.status != "aligned"] == ["pose"]

    ours, twin = mend(files).repair.rows(files.rows), delivered(take()).rows
    for name in POSE_COLUMNS[:5]:
        np.testing.assert_allclose(wrapped(ours[name].to_numpy() - twin[name].to_numpy()), 0, atol=1e-6)


@pytest.mark.parametrize("cause", DEPTH_FAULTS)
def test_a_convention_of_the_depth_is_named_and_undone(cause):
    faulty = replace(take(), depth_m=np.ascontiguousarray(DEPTH_FAULTS[cause](take())))
    judged = judge(faulty)
    assert (judged.status, judged.measured.geometry.causes) == ("withheld", [cause])
    assert [name for name, sync in judged.syncs.items() if sync.status != "aligned"] == ["depth"]

    repair = mend(delivered(faulty)).repair
    ours = repair.encoding(ENCODING).metres(repair.depth(ENCODING.codes(faulty.depth_m[200]), ENCODING))
    assert np.percentile(np.abs(np.log(ours / take().depth_m[200])), 90) < 0.12


@pytest.mark.parametrize("declared", [0.7, 1.3])
def test_a_wrong_focal_length_is_measured(declared):
    files = delivered(take())
    judged = judge_files(replace(files, lens=tuple(np.multiply(files.lens, (declared, declared, 1, 1)))))
    assert (judged.status, judged.measured.geometry.causes) == ("withheld", ["focal_length"])
    assert judged.measured.geometry.focal_ratio.value == pytest.approx(1 / declared, rel=0.03)


def test_a_lens_that_is_not_declared_is_measured_and_is_no_fault():
    judged = judge_files(delivered(take(), lens=None))
    assert judged.status == "certified"
    # Square pixels are assumed and Freedoom's are not, so the one focal length lies between its two.
    across, down = np.multiply(delivered(take()).lens[:2], (16, 9))
    assert across < 16 * judged.measured.geometry.camera.lens[0][0] / 320 < down


@pytest.mark.parametrize(
    ("factor", "claims_metres", "status", "codes"),
    [
        (3, True, "certified", ["depth_scale_differs"]),
        (100, True, "withheld", ["geometry_wrong"]),
        (0.01, True, "withheld", ["geometry_wrong"]),
        (100, False, "certified", []),
    ],
)
def test_a_scale_is_a_fault_only_between_two_claims_of_metres(factor, claims_metres, status, codes):
    judged = judge_files(
        delivered(replace(take(), position_m=take().position_m * factor), is_depth_metric=claims_metres)
    )
    assert (judged.status, [finding.code for finding in judged.findings]) == (status, codes)
    assert judged.measured.geometry.depth_scale.value == pytest.approx(factor, rel=0.1)


@pytest.mark.parametrize(("transform", "status"), [(2, "withheld"), (3, "certified")])
def test_another_curve_is_a_fault_unless_it_was_our_guess(transform, status):
    encoding = ENCODING.model_copy(update={"k": 15.0, "transform": transform})
    judged = judge_files(delivered(take(), encoding=encoding, is_depth_metric=False))
    assert judged.status == status
    assert 500 < judged.measured.geometry.camera.correction.depth_k < 20_000


def test_a_fault_with_no_name_is_withheld_and_not_repaired():
    files = delivered(replace(take(), yaw_deg=0.5 * np.unwrap(take().yaw_deg, period=360)))
    judged = judge_files(files)
    assert (judged.status, {fault.cause for fault in judged.syncs["pose"].faults}) == ("withheld", {"unnamed"})
    assert not mend(files).repair


def test_depth_that_is_late_and_inverse_is_not_certified_by_a_shift_alone():
    c = take(depth=9)
    repair = mend(delivered(replace(c, depth_m=30 / c.depth_m))).repair
    assert (repair.shifts, repair.correction.depth_is_inverse) == ({"depth": 9}, True)


@pytest.mark.parametrize("far_m", [500, 1000, 2000])
def test_a_sky_at_a_finite_depth_is_no_fault_however_its_codes_round(tmp_path, far_m):
    twin = Twin(copy_of_sample("citadel-1", tmp_path))
    np.save(twin.folder / "depth.npy", twin.metres)
    mapping = f"""
        [layouts.mine]
        picture.path = "video/prehud.mp4"
        depth = {{ path = "depth.npy", far = {far_m} }}
        intrinsics = {{ fx = 120, fy = 144 }}
        [layouts.mine.pose]
        path = "pose.npy"
        position = "row[0:3]"
        euler = ["row[3]", "-row[4]"]
        order = "ZY"
        camera = "FLU"
        world = "RFU"
    """
    np.save(twin.folder / "pose.npy", twin.columns(*POSE_COLUMNS[:5]))
    assert audited(twin.folder, mapping).status == "certified"
