"""Runs in lerobot's own environment: loads a dataset, and saves what the loader yields for each episode."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

PICTURE = "observation.images.screen"
COMPARED = (PICTURE, "observation.images.depth", "action", "observation.state", "source_frame")

root, out = map(Path, sys.argv[1:])
rows = LeRobotDataset("local/gamerec", root=root)
episodes = list(rows.meta.episodes)
whole_clip = [row / rows.fps for row in range(episodes[0]["length"])]
clips = LeRobotDataset("local/gamerec", root=root, delta_timestamps=dict.fromkeys(COMPARED, whole_clip))
for number, episode in enumerate(episodes):
    clip, row = clips[episode["dataset_from_index"]], 37 * number % episode["length"]
    alone = rows[episode["dataset_from_index"] + row]
    for name in COMPARED:
        torch.testing.assert_close(alone[name], clip[name][row], rtol=0, atol=0, equal_nan=True)
    clip[PICTURE] = (clip[PICTURE] * 255).round().byte().permute(0, 2, 3, 1)
    np.savez(out / f"{number}.npz", task=clip["task"], **{name: clip[name].numpy() for name in COMPARED})

# As a training run asks for it: one split, in shuffled batches.
train = LeRobotDataset(
    "local/gamerec", root=root, episodes=[e["episode_index"] for e in episodes if e["split"] == "train"]
)
batch = next(iter(torch.utils.data.DataLoader(train, batch_size=16, shuffle=True)))
summary = {
    "episodes": episodes,
    "frames": len(rows),
    "action_names": rows.features["action"]["names"],
    "action_mean": rows.meta.stats["action"]["mean"].tolist(),
    "train_frames": len(train),
    "batch_shape": list(batch[PICTURE].shape),
}
(out / "summary.json").write_text(json.dumps(summary))
