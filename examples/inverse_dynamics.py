"""Train a small model on the CPU that tells from two pictures how far the hand turned the camera.

gamerec export --whole-stretches --size 64x36 --hold-out TITLE --out windows
python examples/inverse_dynamics.py windows
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

from gamerec_platform import ClipDataset

STEPS, BATCH = 1500, 64
Pairs = tuple[torch.Tensor, torch.Tensor]  # Two pictures, and the turn to the right that leads from one to the other.


def pairs_of(export: str, split: str) -> Pairs:
    """Return every pair whose turn is known. At this size they fit in memory."""
    pictures, turns = [], []
    for batch in DataLoader(ClipDataset(export, split, rows=2, stride=1), batch_size=256):
        is_known = batch["look_deg_mask"][:, 0, 0]
        pictures.append(batch["pictures"][is_known])
        turns.append(batch["look_deg"][is_known, 0, 0])
    return torch.cat(pictures), torch.cat(turns)


class TurnModel(nn.Module):
    """It compares the second picture with the first at each shift to the side, and weighs those matches."""

    def __init__(self, scale: float, reach: int = 6) -> None:
        super().__init__()
        self.scale, self.shifts = scale, range(-reach, reach + 1)
        self.features = nn.Conv2d(3, 4, 3, stride=(2, 1), padding=1)
        self.head = nn.Sequential(nn.Linear(len(self.shifts) * 15, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        first, second = (self.features(pictures[:, place] / 255) for place in (0, 1))
        misses = torch.stack([(first - second.roll(shift, 3)).square().mean(1) for shift in self.shifts], 1)
        regions = (nn.functional.adaptive_avg_pool2d(misses, (3, 5)) + 1e-6).log()
        return self.scale * self.head((regions - regions.mean(1, keepdim=True)).flatten(1))[:, 0]


def trained(pairs: Pairs, seed: int = 0) -> TurnModel:
    torch.manual_seed(seed)
    pictures, turns = pairs
    model = TurnModel(float(turns.std()))
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for chosen in torch.randint(len(turns), (STEPS, BATCH)):
        optimizer.zero_grad()
        nn.functional.l1_loss(model(pictures[chosen]), turns[chosen]).backward()
        optimizer.step()
        schedule.step()
    return model.requires_grad_(False)


if __name__ == "__main__":
    model, (pictures, turns) = trained(pairs_of(sys.argv[1], "train")), pairs_of(sys.argv[1], "test")
    error, at_rest = (model(pictures) - turns).abs().mean(), turns.abs().mean()
    print(f"Mean error: {error:.2f}°, where guessing no turn at all gives {at_rest:.2f}°")
