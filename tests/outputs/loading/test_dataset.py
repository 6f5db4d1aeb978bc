"""`ClipDataset` on a mix of sessions with and without depth, pose and gamepad."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader

from gamerec_platform import ClipDataset, GamerecError
from tests.commands import gamerec
from tests.layouts.test_gamepads import played_with_a_stick
from tests.layouts.writers import edit
from tests.media.files import encode
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip

pytestmark = pytest.mark.slow
FORMATS = ("webdataset", "lerobot")
DEEP = panning("deep", seed=1, frames=160, fps=20)
MOUSE, STICK, W = map(ClipDataset.action_names.index, ("mouse_dx", "right_stick_x", "key.W"))


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mix")
    engine(folder / "in", DEEP, crf=20)
    clip(folder / "in", panning("flat", seed=2, frames=160, fps=20), crf=20)
    played_with_a_stick(folder / "in/pad")
    gamerec("run", folder / "in", "--home", folder / "home", "--no-embed", status=0)
    for format in FORMATS:
        flags = (
            "--format",
            format,
            "--fps",
            20,
            "--clip-seconds",
            1.5,
            "--size",
            "64x36",
            "--depth",
            "--split",
            "1/0/0",
        )
        gamerec("export", "--home", folder / "home", "--out", folder / format, *flags, status=0)
    return folder


def test_both_formats_give_the_same_tensors_and_mask_what_is_absent(exports):
    shards, episodes = (list(ClipDataset(exports / format)) for format in FORMATS)
    for one, other in zip(shards, episodes, strict=True):
        assert (one.pop("pictures").float() - other.pop("pictures")).abs().mean() < 4
        for key, value in one.items():
            assert torch.equal(value, other[key]) if torch.is_tensor(value) else value == other[key], key
    by_name = {item["session_id"]: item for item in shards if item["first_frame"] == 30}
    masks = {
        name: [bool(item[f"{key}_mask"].any()) for key in ("depth", "pose", "intrinsics")]
        + item["action_mask"][0, [STICK]].tolist()
        for name, item in by_name.items()
    }
    assert masks == {"deep": [True, True, True, False], "flat": [False] * 4, "pad": [False, False, False, True]}
    deep = by_name["deep"]
    assert deep["action"][:, MOUSE].tolist() == DEEP.mouse[30:60, 0].tolist()
    assert deep["action"][:, W].tolist() == ["W" in keys for keys in DEEP.keys[30:60]]
    assert deep["depth"].median() == pytest.approx(np.median(DEEP.depth_m[30:60]), rel=0.1)


@pytest.mark.parametrize("format", FORMATS)
def test_each_clip_comes_across_ranks_and_workers_and_one_twice_to_even_them(exports, format):
    seen = []
    for rank in range(2):
        loader = DataLoader(ClipDataset(exports / format, rank=rank, world_size=2), 4, shuffle=True, num_workers=2)
        seen += [
            pair for batch in loader for pair in zip(batch["session_id"], batch["first_frame"].tolist(), strict=True)
        ]
    every = [(name, frame) for name in ("deep", "flat", "pad") for frame in range(0, 150, 30)]
    assert sorted(seen) == [every[0], *every]


def test_a_tiny_model_learns_from_the_mix(exports):
    torch.manual_seed(0)
    batch = next(iter(DataLoader(ClipDataset(exports / "webdataset"), batch_size=15)))
    pictures = batch["pictures"].float() / 255
    pairs = torch.cat([pictures[:, :-1], pictures.diff(dim=1)], dim=2).flatten(0, 1)
    targets = torch.cat([batch["action"] / 10, batch["pose"] / 180, batch["depth"][..., 18, 32, None] / 30], dim=2)
    masks = torch.cat([batch["action_mask"], batch["pose_mask"], batch["depth_mask"][..., 18, 32, None]], dim=2)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(6, 4, 4, 4), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.LazyLinear(targets.shape[2])
    )
    model(pairs)
    optimizer, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(15):
        optimizer.zero_grad()
        loss = (model(pairs) - targets[:, :-1].flatten(0, 1))[masks[:, :-1].flatten(0, 1)].square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_a_folder_that_is_no_export_is_named(tmp_path):
    with pytest.raises(GamerecError, match="holds no finished export"):
        ClipDataset(tmp_path)


@pytest.fixture(scope="module")
def odd_home(tmp_path_factory):
    """W is on a Russian and on a Serbian keyboard. The first video is stored at three quarters of its width."""
    folder = tmp_path_factory.mktemp("odd")
    for seed, (name, letter) in enumerate((("russian", "\u0446"), ("serbian", "\u045a"))):
        play = panning(name, seed=seed, frames=160, fps=20)
        clip(folder / "in", play, crf=20)
        edit(next((folder / "in" / name).glob("*.jsonl")), '"W"', json.dumps(letter))
        if not seed:
            narrow = play.rgb[:, :, np.arange(120) * 4 // 3]
            encode(next((folder / "in" / name).glob("*.mp4")), narrow, 20, **{"x264-params": "sar=4/3"})
    gamerec("run", folder / "in", "--home", folder / "home", "--no-embed", status=0)
    return folder / "home"


@pytest.mark.parametrize("without", [(), ("--without", "unbound-keys")], ids=["all keys", "bound keys"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_letter_is_on_its_key_or_masks_it_and_pixels_come_out_square(odd_home, tmp_path, format, without):
    flags = ("--format", format, "--fps", 20, "--clip-seconds", 1.5, "--split", "1/0/0", "--include-unverified")
    gamerec("export", "--home", odd_home, "--out", tmp_path / "out", *flags, *without, status=0)
    items = {item["session_id"]: item for item in ClipDataset(tmp_path / "out") if item["first_frame"] == 0}
    is_held, space = [10 <= frame < 25 for frame in range(30)], ClipDataset.action_names.index("key.SPACE")
    russian, serbian = items["russian"], items["serbian"]
    assert russian["action"][:, W].tolist() == is_held and russian["action_mask"][:, W].all()
    assert (~serbian["action_mask"][:, W]).tolist() == is_held and serbian["action_mask"][:, space].all()
    assert russian["pictures"].shape[2:] == (90, 160) and russian["pictures_mask"].all()
    if format == "lerobot":
        names = json.loads((tmp_path / "out/meta/info.json").read_text())["features"]["action"]["names"]
        data, place = pq.read_table(tmp_path / "out/data"), names.index("key_held.W")
        held, is_known = (np.array(data[name].to_pylist(), float)[:, place] for name in ("action", "action_mask"))
        assert (is_known == 0).sum() == held.sum() > 0
