"""`gamerec view`, read back from its recording; and `Recording.read`."""

import io
import subprocess
import sys
from collections import defaultdict

import av
import numpy as np
import pytest
from rerun.chunk import RrdReader

import gamerec_platform
from gamerec_platform.media.images import decode_image
from gamerec_platform.outputs import viewer
from tests.commands import copy_of_sample, gamerec, query
from tests.layouts.invented import save

pytestmark = pytest.mark.slow


def viewed(home, name, out):
    """For each entity and component, its values by frame."""
    gamerec("view", name, "--home", home, "--out", out, status=0)
    found = defaultdict(dict)
    for chunk in RrdReader(out).stream():
        for row in chunk.to_record_batch().to_pylist():
            for component, value in row.items():
                if value is not None and ":" in component:
                    found[chunk.entity_path, component][row.get("frame")] = value
    return found


def pictures_in(found):
    """As the viewer finds them: each frame's timestamp, in the latest video before it."""
    videos = {}
    for first, (blob,) in found["/world/camera/picture", "AssetVideo:blob"].items():
        with av.open(io.BytesIO(bytes(blob)), options={"ignore_editlist": "1"}) as file:
            frames = list(file.decode(video=0))
        videos[first] = {round(1000 * (f.time - frames[0].time)): f.to_ndarray(format="yuv420p") for f in frames}
    stamps = found["/world/camera/picture", "VideoFrameReference:timestamp"]
    return {k: videos[max(first for first in videos if first <= k)][round(ns / 1e6)] for k, (ns,) in stamps.items()}


def decoded(path):
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format="yuv420p") for frame in file.decode(video=0)]


def test_a_clip_has_every_stream_on_one_timeline_and_its_video_is_not_encoded_again(played, tmp_path):
    found = viewed(played, "paused@90", tmp_path / "clip.rrd")
    [(end,)] = query(played, "select end_frame from clips where clip_id = 'paused@90'")
    source, shown = played.parent / "sources/paused", pictures_in(found)
    assert sorted(shown) == list(range(90, end))
    assert all(
        np.array_equal(shown[k], own) for k, own in enumerate(decoded(source / "video/prehud.mp4")) if k in shown
    )

    read = gamerec_platform.open_recording(source).read(90, end)
    rows, frames = read.rows.to_pydict(), range(90, end)
    places = [found["/world/camera", "Transform3D:translation"][k][0] for k in frames]
    np.testing.assert_allclose(places, np.transpose([rows[f"pos_{axis}"] for axis in "xyz"]), atol=1e-3)
    assert [found["/mouse/mouse_dx", "Scalars:scalars"][k][0] for k in frames] == rows["mouse_dx"]
    (png,), (per_metre,) = (
        found["/world/camera/depth", f"EncodedDepthImage:{part}"][100] for part in ("blob", "meter")
    )
    np.testing.assert_allclose(decode_image(bytes(png)) / per_metre, np.nan_to_num(read.depth[10]), atol=0.05)
    points = np.array(found["/world/points", "Points3D:positions"][None])
    assert np.quantile(points[:, 2], 0.2) == pytest.approx(rows["pos_z"][0] - 1.7, abs=0.4)  # the ground is level
    assert {("/world/camera/picture", "Pinhole:image_from_camera"), ("/keys/W", "StateChange:state")} <= found.keys()
    assert RrdReader(tmp_path / "clip.rrd").blueprints()


def test_a_session_in_several_files_and_one_of_images_are_shown_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "PIECE_S", 7)
    keep, home = copy_of_sample("keep", tmp_path / "in"), tmp_path / "home"
    copy_of_sample("depth-late-2", tmp_path / "in")
    for number in range(12):
        save(tmp_path / f"in/stills/{number}.png", np.full((36, 64, 3), 20 * number, np.uint8))
    (config := tmp_path / "gamerec.toml").write_text('layouts.stills.picture = { path = "{n}.png", fps = 10 }')
    gamerec("run", tmp_path / "in", "--config", config, "--home", home, "--no-embed", status=0)
    whole = [picture for path in sorted(keep.glob("videos/keep-a/*/*.mp4")) for picture in decoded(path)]
    shown = pictures_in(viewed(home, "keep-a.r0000", tmp_path / "keep.rrd"))
    assert np.array_equal([shown[frame] for frame in range(len(shown))], whole)
    shown = pictures_in(viewed(home, "stills", tmp_path / "stills.rrd"))
    assert [shown[frame][0, 0] for frame in range(12)] == pytest.approx(16 + np.arange(12) * 20 * 219 / 255, abs=3)
    withheld = viewed(home, "depth-late-2", tmp_path / "late.rrd")
    assert "late" in str(withheld["/log/findings", "TextLog:text"])
    assert "no session or clip 'keep'" in gamerec("view", "keep", "--home", home, status=2).err


def test_the_viewer_starts_only_once_its_analytics_are_off(tmp_path, monkeypatch):
    run, seen = subprocess.run, []

    def instead_of_a_window(command, **options):
        if "analytics" in command:
            return run(command, **options)
        seen.append(
            run([sys.executable, "-m", "rerun_cli", "analytics", "config"], capture_output=True, text=True, **options)
        )
        return seen[0]

    monkeypatch.setattr(subprocess, "run", instead_of_a_window)
    viewer.open_viewer(tmp_path / "any.rrd", tmp_path)
    assert '"analytics_enabled": false' in seen[0].stdout and str(tmp_path) in seen[0].stdout


def test_a_range_is_read_at_any_size_and_a_wrong_one_is_refused(delivery):
    deep, flat = (gamerec_platform.open_recording(delivery / name) for name in ("deep", "flat"))
    part, whole = deep.read(30, 40, size=(80, 45)), deep.read(0, 10**9)
    assert (part.pictures.shape, part.depth.shape, part.depth_is_metric) == ((10, 45, 80, 3), (10, 45, 80), True)
    assert np.array_equal(deep.read(33, 34).pictures[0], whole.pictures[33])
    assert part.rows["frame"].to_pylist() == list(range(30, 40)) and flat.read(0, 1).depth is None
    for arguments, words in (
        ({"start": 200, "end": 300}, "from 0 to 120"),
        ({"start": 0, "end": 99, "size": (8000, 8000)}, "8 GiB"),
    ):
        with pytest.raises(gamerec_platform.GamerecError, match=words):
            deep.read(**arguments)
