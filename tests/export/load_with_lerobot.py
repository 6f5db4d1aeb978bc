"""Runs in lerobot's own environment: loads a dataset, and saves what the loader yields for each episode."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

root, out = map(Path, sys.argv[1:])
dataset = LeRobotDataset("local/gamerec", root=root)
episodes = list(dataset.meta.episodes)
ranges = [range(episode["dataset_from_index"], episode["dataset_to_index"]) for episode in episodes]
for number, batch in enumerate(torch.utils.data.DataLoader(dataset, batch_sampler=list(map(list, ranges)))):
    batch["observation.images.screen"] = (batch["observation.images.screen"] * 255).round().byte().permute(0, 2, 3, 1)
    np.savez(out / f"{number}.npz", **{name: np.asarray(values) for name, values in batch.items()})

# As a training run asks for it: one split, with the next picture beside each row.
start, end = map(int, json.loads((root / "meta/info.json").read_text())["splits"]["test"].split(":"))
both = {name: [0, 1 / dataset.fps] for name in ("observation.images.screen", "action")}
held_out = LeRobotDataset("local/gamerec", root=root, episodes=list(range(start, end)), delta_timestamps=both)
summary = {
    "episodes": episodes,
    "frames": len(dataset),
    "action_names": dataset.features["action"]["names"],
    "action_mean": dataset.meta.stats["action"]["mean"].tolist(),
    "test_frames": len(held_out),
    "test_shape": list(held_out[0]["observation.images.screen"].shape),
}
(out / "summary.json").write_text(json.dumps(summary))
