"""What an export holds with no flag: no typed text, no lost input, no distortion and no copy."""

import json
import shutil

import numpy as np
import pytest

from gamerec_platform import ClipDataset, GamerecError
from tests.commands import gamerec, query, verdicts
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip
from tests.safety.sessions import PIN, TYPED, clips_in, exported, materialize, run, settings, sound, typing, values

DEAD = {"dies": slice(450, 750), "stays-dead": slice(720, 1200), "dies-briefly": slice(450, 510)}


def with_dead_logger(name, seed):
    """Forty seconds. In `stays-dead` a key is down when the logger dies, and so seems to be held for good."""
    capture, dead = panning(name, seed=seed, frames=1200), DEAD[name]
    capture.mouse[dead] = 0
    capture.keys[dead] = [{"W"} if name == "stays-dead" else set() for _ in capture.keys[dead]]
    return capture


def test_typed_text_is_cut_out_unless_it_is_asked_for(tmp_path):
    run(home := tmp_path / "home", clip(tmp_path / "delivery", typing("pin", 1), crf=20))
    clips = exported(home, tmp_path / "plain")["pin"]
    frames = set(values(clips, "frame"))
    assert frames.isdisjoint(range(TYPED.start, TYPED.stop)) and len(frames) >= 150
    assert {key for keys in values(clips, "keys_down") for key in keys} == {"W"}
    assert json.loads((tmp_path / "plain/manifest.json").read_text())["barred_s"].keys() == {"typing"}

    clips = exported(home, tmp_path / "asked", "--with", "typing", "menu")["pin"]
    assert "".join(key for keys in values(clips, "keys_down") for key in keys if key.isdigit()) == PIN


def test_black_frames_are_left_out_unless_they_are_asked_for_and_idle_ones_if_they_are_named(tmp_path):
    capture = panning("dark", frames=480, resting=slice(240, 420))
    capture.rgb[90:120] = 0
    capture.keys[240:420] = [set()] * 180
    run(home := tmp_path / "home", clip(tmp_path / "delivery", capture, crf=20))
    flags = [(), ("--with", "black", "menu"), ("--without", "idle")]
    shown = [set(values(exported(home, tmp_path / str(n), *each)["dark"], "frame")) for n, each in enumerate(flags)]
    assert [(105 in frames, 330 in frames) for frames in shown] == [(False, True), (True, True), (False, False)]


def test_no_zero_vouches_for_a_logger_that_has_died(tmp_path):
    for seed, name in enumerate(DEAD):
        clip(tmp_path / "delivery", with_dead_logger(name, seed), crf=20)
    run(home := tmp_path / "home", tmp_path / "delivery")
    plain = exported(home, tmp_path / "plain")
    assert plain.keys() >= {"dies", "dies-briefly"}
    for name, clips in plain.items():
        frames, dead = np.array(values(clips, "frame")), DEAD[name]
        assert not ((dead.start < frames) & (frames < dead.stop)).any()
        assert len(frames) > 0.85 * (1200 - dead.stop + dead.start)

    exported(home, tmp_path / "all", "--include-unverified")
    inside = [
        item["action_mask"]
        for item in ClipDataset(tmp_path / "all", None)
        if DEAD[item["session_id"]].start < item["first_frame"] < DEAD[item["session_id"]].stop - 15
    ]
    assert len(inside) >= 20 and not any(mask.any() for mask in inside)


def test_a_list_of_clips_passes_the_gate_and_an_export_drops_no_clip_that_was_picked(tmp_path):
    delivery, home = tmp_path / "delivery", tmp_path / "home"
    clip(delivery, typing("pin", 1), crf=20)
    clip(delivery, with_dead_logger("dies", 2), crf=20)
    sound(delivery, "slow", 3, fps=20, frames=205)
    unplayed = panning("unverified", seed=4)
    unplayed.mouse[:], unplayed.keys = 0, [set()] * len(unplayed)
    clip(delivery, unplayed, crf=20)
    run(home, delivery)
    assert verdicts(home)["unverified"] == "unverified"
    listed = settings(tmp_path / "ids.txt", "\n".join(name for (name,) in query(home, "select clip_id from clips")))

    for name, rule in (("listed", ("--from", listed)), ("all", ())):
        gamerec("select", name, *rule, "--home", home, status=0)
        picked = dict(query(home, "select clip_id, session_id from selection_clips where selection = ?", name))
        assert set(picked.values()) == {"pin", "dies", "slow"}
        gamerec("export", "--selection", name, "--format", "webdataset", "--home", home, "--out", tmp_path / name)
        assert {about["clip_id"] for own in clips_in(tmp_path / name).values() for about in own} == picked.keys()
        assert json.loads((tmp_path / name / "manifest.json").read_text())["barred_s"] == {}

    assert materialize(home, "training_export", "default", selection="all").success
    assert clips_in(home / "exports") == clips_in(tmp_path / "all")


@pytest.mark.parametrize("format", ["webdataset", "lerobot"])
def test_a_picture_keeps_its_proportions(tmp_path, format):
    upright = panning("upright", size=(100, 180))
    upright.rgb[:, 70:110, 30:70] = 255, 0, 0  # A square in the middle.
    run(home := tmp_path / "home", engine(tmp_path / "delivery", upright, crf=20))
    [source] = query(home, "select fx, fy from sessions")
    expected = {"pad": (1, 1), "crop": (3.2, 3.2), "stretch": (3.2, 1)}
    for fit, scales in expected.items():
        flags = ("--size", "320x180", "--clip-seconds", 1, "--depth", *["--fit", fit] * (fit != "pad"))
        gamerec("export", "--format", format, *flags, "--home", home, "--out", tmp_path / fit, status=0)
        item = ClipDataset(tmp_path / fit, None)[0]
        red, green, _ = item["pictures"][0].numpy().astype(int)
        rows, columns = np.nonzero(red - green > 180)
        assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx(40 * np.array(scales), abs=5)
        fx, fy, cx, cy = item["intrinsics"][0].tolist()
        assert (fx, fy) == pytest.approx(np.multiply(source, scales), rel=1e-4)
        assert (cx, cy) == pytest.approx((columns.mean() + 0.5, rows.mean() + 0.5), abs=0.5 * max(scales))
        mask = item["pictures_mask"]
        assert mask.sum() == (100 if fit == "pad" else 320) * 180
        assert (item["depth_mask"] == mask).all() and not (item["pictures"][..., ~mask] > 24).any()


def test_footage_is_exported_once_whichever_of_its_copies_the_release_has(tmp_path):
    for name in ("first", "second", "third"):
        sound(tmp_path / "delivery", name, 1)
    run(home := tmp_path / "home", tmp_path / "delivery")
    assert exported(home, tmp_path / "plain").keys() == {"first"}
    assert len(exported(home, tmp_path / "asked", "--with", "duplicates")) == 3
    gamerec("release", "cut", "copies", "--where", "session_id != 'first'", "--home", home, status=0)
    assert exported(home, tmp_path / "copies", "--release", "copies").keys() == {"second"}


def test_an_exported_session_keeps_its_split_as_its_release_grows(tmp_path):
    home, delivery, known = tmp_path / "home", tmp_path / "delivery", {}
    for round in range(3):
        for seed in range(3 * round, 3 * round + 3):
            sound(delivery, f"take-{seed}", seed)
        run(home, delivery)
        clips = exported(home, tmp_path / str(round), "--split", "1/1/1")
        splits = {name: own[0]["split"] for name, own in clips.items()}
        assert known.items() <= splits.items() and list(splits.values()).count("test") == round + 1
        known = splits


def test_an_export_that_fails_leaves_the_last_good_one(home, delivery, tmp_path):
    config, folder = {"clip_seconds": 1.0, "size": [64, 36]}, home / "exports/default/webdataset"
    assert materialize(home, "training_export", "default", **config).success
    good = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    shutil.move(delivery / "flat", tmp_path / "away")
    assert not materialize(home, "training_export", "default", **config, fps=15).success
    assert not materialize(home, "training_export", "default", clip_seconds=60.0).success
    assert {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()} == good

    shutil.move(tmp_path / "away", delivery / "flat")
    assert materialize(home, "training_export", "default", **config, fps=15).success
    assert [len(item["pictures"]) for item in ClipDataset(folder, None)] == [15] * 6
    assert [each.name for each in folder.parent.iterdir()] == ["webdataset"]


@pytest.mark.parametrize("format", ["webdataset", "lerobot"])
def test_a_file_whose_tail_is_zeroed_or_cut_is_an_error(home, tmp_path, format):
    flags = "--clip-seconds", 0.5, "--size", "64x36", "--depth"
    gamerec("export", "--format", format, *flags, "--home", home, "--out", out := tmp_path / "out", status=0)
    files = [file for file in out.rglob("*") if file.suffix in (".tar", ".mp4") or file.parent.parent.name == "data"]
    assert len(files) >= 2
    for file in files:
        whole = file.read_bytes()
        end = len(whole.rstrip(b"\0"))
        for kept in (0, end // 2, end * 5 // 6, end - 600):
            for rest in (bytes(len(whole) - kept), b""):
                file.write_bytes(whole[:kept] + rest)
                with pytest.raises(GamerecError, match=file.name):
                    list(ClipDataset(out, None))
        file.write_bytes(whole)
