"""Cameras, rays, flow and masks, against what the second engine really drew."""

import numpy as np
import pytest
import torch

from gamerec_platform import ClipDataset
from gamerec_platform.outputs.loading.geometry import cameras_to_world
from gamerec_platform.outputs.loading.overlays import overlay
from tests.benchmarks.training_accuracy import FPS, ROWS, exported, look_error, pixel_errors
from tests.commands import gamerec
from tests.recorder import troubles
from tests.recorder.stock import take
from tests.recorder3d.session import record
from tests.recorder3d.spec import draw_spec

pytestmark = pytest.mark.slow
SPEC = draw_spec("walk", 7, "first", (), None, "engine", 6, FPS)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    poses = record((folder := tmp_path_factory.mktemp("walk")) / "in", SPEC).pose
    return folder, poses, list(ClipDataset(exported(folder), rows=ROWS, extras=("rays", "flow", "moving")))


def test_flow_moving_things_and_turns_are_the_true_ones(walk):
    _, poses, items = walk
    found = pixel_errors(SPEC, items)
    assert found.flow_px < 0.5 and found.flow_known > 0.7 and found.moving_iou > 0.6
    miss, known = look_error(items, poses)
    assert miss < 0.05 and known > 0.9
    assert not items[0]["flow_mask"][-1].any()


def test_a_ray_runs_from_the_camera_through_its_pixel_after_any_fit(walk):
    folder, _, items = walk
    flags = ("--whole-stretches", "--size", "90x90", "--split", "1/0/0", "--home", folder / "home")
    camera, (moment, direction) = items[0]["camera_to_world"][-1], items[0]["rays"][-1].view(2, 3, 180, 320)
    assert torch.allclose(items[0]["camera_to_world"][0], torch.eye(4), atol=1e-6) and camera[:3, 3].norm() > 0.1
    assert torch.allclose(direction[:, 89:91, 159:161].mean(dim=(1, 2)), camera[:3, 2], atol=1e-4)
    assert torch.allclose(moment[:, 5, 7], torch.linalg.cross(camera[:3, 3], direction[:, 5, 7]), atol=1e-5)
    # Each of these pixels shows the same point of the source as the pixel of the full picture beside it.
    for fit, own, full in (("crop", (10, 5), (20.5, 80.5)), ("pad", (25, 10), (19.3, 36.8))):
        gamerec("export", *flags, "--fit", fit, "--out", folder / fit, status=0)
        item = ClipDataset(folder / fit, rows=ROWS, extras=["rays"])[0]
        assert torch.allclose(item["rays"][-1, 3:, *own], direction[:, int(full[0]), int(full[1])], atol=0.01)
        assert torch.equal(item["rays_mask"][0, 0], item["pictures_mask"])


def test_the_cameras_axes_are_opencvs():
    ahead, left, above = np.eye(6)[:3]
    assert cameras_to_world(np.array([0 * ahead, ahead, left, above]))[1:, :3, 3].tolist() == [
        [0, 0, 1],
        [-1, 0, 0],
        [0, -1, 0],
    ]
    looks = cameras_to_world(np.array([[np.nan] * 3 + angles for angles in ([0, 0, 0], [90, 0, 0], [0, 90, 0])]))
    np.testing.assert_allclose(looks[1:, :3, 2], [[-1, 0, 0], [0, -1, 0]], atol=1e-6)
    assert np.isnan(looks[:, :3, 3]).all() and np.isnan(cameras_to_world(np.full((2, 6), np.nan))).all()


def test_a_fixed_overlay_is_marked_only_while_the_scene_moves():
    plain = take()
    drawn = troubles.static_hud(plain).rgb
    is_overlay, pictures = (drawn != plain.rgb).any(axis=(0, 3)), torch.from_numpy(drawn).permute(0, 3, 1, 2)
    found = overlay(pictures[60:150]).numpy() == 1
    assert (found & is_overlay).sum() / (found | is_overlay).sum() > 0.6
    assert overlay(pictures[[60] * 9]).isnan().all()
