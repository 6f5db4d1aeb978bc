"""The real `lerobot` package loads the demo's export. Run it with `make lerobot-test`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.commands import gamerec, query
from tests.outputs.export.reading import decode, expected_action, manifest, source_codes

pytestmark = pytest.mark.lerobot

REQUIREMENT, PYTHON_VERSION = "lerobot[dataset,training]==0.7.1", ">=3.12"
ENVIRONMENT = Path(__file__).parents[3] / ".tools" / "lerobot"
COLUMNS = ("keys", "keys_down", "buttons", "buttons_down", "mouse_dx", "mouse_dy", "pos_x", "yaw_deg")


@pytest.fixture(scope="module")
def lerobot_python():
    if given := os.environ.get("GAMEREC_LEROBOT_PYTHON"):
        return given
    uv, python = Path(sys.executable).with_name("uv"), ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([uv, "venv", "--no-project", "--python", PYTHON_VERSION, ENVIRONMENT], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, REQUIREMENT], check=True)
    return python


def source_pictures(home, session_id):
    source = Path(query(home, "select source from sessions where session_id = ?", session_id)[0][0])
    names = query(home, "select path from files where session_id = ? and stream = 'video' order by path", session_id)
    root = next(folder for folder in (source, *source.parents) if (folder / names[0][0]).exists())
    return root, np.concatenate([decode(root / name) for (name,) in names])


def source_rows(home, session_id, start, end, step):
    """The catalog's rows, merged by the stated policy in SQL."""
    rows = query(
        home,
        """select last(keys order by frame), flatten(list(keys_down)), last(buttons order by frame),
            flatten(list(buttons_down)), sum(mouse_dx), sum(mouse_dy), first(pos_x order by frame),
            first(yaw_deg order by frame)
        from frames where session_id = $1 and frame >= $2 and frame < $3
        group by (frame - $2) // $4 order by min(frame)""",
        *(session_id, start, end, step),
    )
    return dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))


def test_lerobot_yields_the_demo_s_frames_and_actions(demo_home, lerobot_python, tmp_path):
    home, out, loaded = shutil.copytree(demo_home, tmp_path / "home"), tmp_path / "export", tmp_path / "loaded"
    gamerec(
        "export",
        "--home",
        home,
        "--release",
        "v2",
        "--format",
        "lerobot",
        "--out",
        out,
        "--depth",
        "--split",
        "1/0/0",
        status=0,
    )
    loaded.mkdir()
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "HF_HOME": str(tmp_path / "cache")}
    script = Path(__file__).with_name("load_with_lerobot.py")
    subprocess.run([lerobot_python, "-I", script, out, loaded], check=True, env=offline)

    summary = json.loads((loaded / "summary.json").read_text())
    episodes, actions = summary["episodes"], []
    assert summary["frames"] == 120 * len(episodes)
    assert summary["train_frames"] == 120 * sum(episode["split"] == "train" for episode in episodes)
    assert summary["batch_shape"] == [16, 3, 180, 320]
    kept = query(home, "select session_id, title, fps from sessions where is_kept and trainable")
    assert {episode["session_id"] for episode in episodes} == {session_id for session_id, *_ in kept}
    for session_id, title, fps in kept:
        (root, pictures), step = source_pictures(home, session_id), round(fps / 30)
        codes = source_codes(root) if (root / "depth").exists() else None
        for episode in (episode for episode in episodes if episode["session_id"] == session_id):
            batch = np.load(loaded / f"{episode['episode_index']}.npz")
            frames = np.arange(episode["first_frame"], episode["end_frame"], step)
            assert batch["source_frame"].tolist() == frames.tolist()
            assert batch["task"] == title
            assert_same_pictures(batch["observation.images.screen"], pictures, frames)
            assert (batch["observation.images.depth"][:, 0] == (1023 if codes is None else codes[frames])).all()
            rows = source_rows(home, session_id, episode["first_frame"], episode["end_frame"], step)
            np.testing.assert_array_equal(batch["action"], expected_action(rows, summary["action_names"]))
            pose = np.array([rows["pos_x"], rows["yaw_deg"]], np.float32).T
            np.testing.assert_array_equal(batch["observation.state"][:, [0, 3]], np.nan_to_num(pose))
            actions.append(batch["action"])
    assert summary["action_mean"] == pytest.approx(np.concatenate(actions).mean(axis=0, dtype=float))


def test_lerobot_train_takes_the_train_split_alone_and_its_loss_is_finite(demo_home, lerobot_python, tmp_path):
    home, out = shutil.copytree(demo_home, tmp_path / "home"), tmp_path / "export"
    gamerec(
        "export", "--home", home, "--release", "v2", "--format", "lerobot", "--out", out, "--size", "96x54", status=0
    )
    dataset = {"repo_id": "local/gamerec", "root": out, "video_backend": "pyav"}
    policy = {"type": "act", "device": "cpu", "push_to_hub": "false", "pretrained_backbone_weights": "null"}
    policy |= {"chunk_size": 8, "n_action_steps": 8, "dim_model": 64, "dim_feedforward": 128}
    run = {"steps": 6, "batch_size": 8, "log_freq": 1, "num_workers": 0, "save_checkpoint": "false"}
    groups = {"dataset.": dataset, "policy.": policy, "": run | {"output_dir": tmp_path / "run"}}
    flags = [f"--{group}{name}={value}" for group, own in groups.items() for name, value in own.items()]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache"), "PYTHONPATH": ""}
    done = subprocess.run(
        [Path(lerobot_python).with_name("lerobot-train"), *flags], env=offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    losses = [float(loss) for loss in re.findall(r" loss:(\S+)", done.stderr)]
    assert len(losses) == 6 and np.isfinite(losses).all()
    clips = {
        name: sum(s["clips"] for s in manifest(out)["sessions"] if s["split"] == name) for name in ("train", "test")
    }
    assert clips["test"] and f"num_episodes={clips['train']}\n" in done.stderr


def assert_same_pictures(loaded, source, frames):
    """Each is close to its own source frame, and no neighbour of that frame is clearly closer."""
    errors = [abs(loaded.astype(np.int16) - source[frames + offset]).mean(axis=(1, 2, 3)) for offset in (0, -1, 1)]
    assert errors[0].max() < 4
    assert (errors[0] <= np.minimum(errors[1], errors[2]) + 0.25).all()
