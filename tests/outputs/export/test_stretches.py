"""Whole stretches, the windows that are cut from them, and both in object storage."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import torch

from gamerec_platform import ClipDataset, GamerecError
from tests.commands import gamerec
from tests.end_to_end.test_s3 import s3 as s3
from tests.outputs.export.burned import numbers_in
from tests.outputs.export.exporting import export
from tests.outputs.export.reading import manifest

FORMATS = ("webdataset", "lerobot")
MOUSE, W = map(ClipDataset.action_names.index, ("mouse_dx", "key.W"))
THREE_RANKS = """
import sys, torch, gamerec_platform
from torch import distributed

def train(rank):
    distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=3)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(93, 1))
    windows = gamerec_platform.ClipDataset(sys.argv[1], None, rows=int(sys.argv[3]), rank=rank, world_size=3)
    for batch in torch.utils.data.DataLoader(windows, sampler=windows.order(0)):
        model(batch["action"]).sum().backward()
    distributed.destroy_process_group()

torch.multiprocessing.start_processes(train, nprocs=3, start_method="fork")
"""


@pytest.fixture(scope="module")
def stretches(audited, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stretches")
    for kind in FORMATS:
        export(audited.home, folder / kind, format=kind, whole_stretches=True, depth=True, size=None)
    return folder


def named(dataset):
    return {(item["session_id"], item["first_frame"]): item for item in dataset}


@pytest.mark.parametrize("kind", FORMATS)
def test_windows_of_a_clips_length_are_the_clips(stretches, shards, kind):
    clips, windows = named(ClipDataset(shards, None)), named(ClipDataset(stretches / kind, None))
    assert clips.keys() == windows.keys()
    for place, clip in clips.items():
        assert (clip.pop("pictures").float() - windows[place]["pictures"]).abs().mean() < 4
        if kind == "lerobot":  # An episode has one caption.
            del clip["caption"]
        for key, value in clip.items():
            assert torch.equal(value, windows[place][key]) if torch.is_tensor(value) else value == windows[place][key]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_any_window_shows_its_own_frames_and_sums_the_input_between(audited, stretches, kind, seed):
    rows, stride, step = np.random.default_rng(seed).integers(1, (20, 30, 4)).tolist()
    truth, windows = (
        audited.truth["orchard.r1"],
        ClipDataset(stretches / kind, None, rows=rows, stride=stride, step=step),
    )
    own = [item for item in windows if item["session_id"] == "orchard.r1"]
    assert len(own) > 1 and set(np.diff([item["first_frame"] for item in own])) == {stride}
    for item in own:
        frames = item["first_frame"] + np.arange(rows * step).reshape(rows, step)
        assert numbers_in(item["pictures"].permute(0, 2, 3, 1).numpy()) == frames[:, 0].tolist()
        assert item["action"][:, MOUSE].tolist() == truth.mouse[frames, 0].sum(axis=1).tolist()
        assert item["duration_s"].tolist() == pytest.approx([step / 30] * rows, abs=1e-3)
        assert all(item["action"][np.array(["W" in keys for keys in truth.keys])[frames].any(axis=1), W] == 1)


def test_a_window_that_nothing_can_fill_is_refused_with_what_there_is(stretches, shards):
    with pytest.raises(GamerecError, match=r"spans 4,000 rows, and the longest stretch has 3\d\d$"):
        ClipDataset(stretches / "webdataset", None, rows=2000, step=2)
    with pytest.raises(GamerecError, match=r"the longest clip has 30; `export --whole-stretches`"):
        ClipDataset(shards, None, rows=31)


@pytest.mark.parametrize("suffix", ["seek", "mp4", "depth.zst"])
def test_zeros_in_a_stretch_are_an_error_that_names_the_shard(stretches, tmp_path, suffix):
    out = shutil.copytree(stretches / "webdataset", tmp_path / "out")
    for shard in sorted(out.rglob("*.tar")):
        with tarfile.open(shard) as tar:
            member = next((each for each in tar if each.name.endswith(suffix)), None)
        if member:
            break
    with shard.open("r+b") as file:
        file.seek(member.offset_data + member.size // 2)
        file.write(bytes(2000))
    with pytest.raises(GamerecError, match=f"{shard.name}.* is damaged"):
        list(ClipDataset(out, None, rows=5))


def test_a_stopped_epoch_goes_on_where_it_stopped(stretches):
    windows = ClipDataset(stretches / "webdataset", None, rows=8, rank=1, world_size=2)
    whole = windows.order(3, seed=5)
    assert sorted(whole) == list(range(len(windows))) and whole != windows.order(4, seed=5)
    assert windows.order(3, seed=5, done=7) == whole[7:]


def test_three_ranks_finish_an_epoch_that_three_do_not_divide(stretches, tmp_path):
    out = stretches / "webdataset"
    rows = next(rows for rows in range(60, 120) if len(ClipDataset(out, None, rows=rows)) % 3)
    call = [sys.executable, "-c", THREE_RANKS, out, tmp_path / "meeting", str(rows)]
    subprocess.run(call, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})


def test_datasets_loads_unlike_sessions(stretches, shards, tmp_path):
    count = "import sys, datasets; print([len(list(datasets.load_dataset(p, split='train'))) for p in sys.argv[1:]])"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HOME": str(tmp_path)}
    outs = shards, stretches / "webdataset"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", count, *outs], env=offline))
    assert loaded == [sum(s["clips"] for s in manifest(out)["sessions"] if s["split"] == "train") for out in outs]


def test_held_out_titles_are_the_whole_test_split(audited, tmp_path):
    home = shutil.copytree(audited.home, tmp_path / "home")
    sessions = export(home, tmp_path / "out", fps=3, hold_out=("Marble Halls",)).sessions
    assert {each.title for each in sessions if each.split == "test"} == {"Marble Halls"}
    assert {each.split for each in sessions if each.title == "Marble Halls"} == {"test"}
    assert "quarry-broken" not in {each.session_id for each in sessions}  # It is a held-out session's co-op partner.
    with pytest.raises(GamerecError, match="no title 'Marble', only Marble Halls, Orchard, Quarry"):
        export(home, tmp_path / "other", hold_out=("Marble",))


def test_an_export_goes_to_s3_and_a_window_reads_little_more_than_its_own_bytes(audited, stretches, s3, tmp_path):
    home = shutil.copytree(audited.home, tmp_path / "home")
    (config := tmp_path / "own.toml").write_text(f'storage.endpoint_url = "{s3.endpoint}"\n')
    (home / "gamerec.toml").write_text(config.read_text() + (home / "gamerec.toml").read_text())
    call = ("export", "--home", home, "--whole-stretches", "--depth", "--out")
    assert "not an export" in gamerec(*call, "s3://bucket/in coming", status=2).err
    assert "Export: s3://bucket/set" in gamerec(*call, "s3://bucket/set", status=0).out
    assert not list((home / "exports").rglob("*.tar"))
    assert "all there already" in gamerec(*call, "s3://bucket/set", status=0).err
    assert "with another --fps" in gamerec(*call, "s3://bucket/set", "--fps", 10, status=2).err

    remote, local = (
        ClipDataset(path, None, rows=20, config=config) for path in ("s3://bucket/set", stretches / FORMATS[0])
    )
    s3.sent.clear()
    for place in remote.order(0):
        one, other = remote[place], local[place]
        assert all(torch.equal(one[key], other[key]) for key in ("pictures", "depth", "action", "pose"))
    assert s3.sent.total() < 2 * sum(manifest(stretches / FORMATS[0])["files"].values())
    assert "s3://bucket/set" in gamerec("remove", "orchard.r0", "--home", home, status=0).out
