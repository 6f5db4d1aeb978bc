"""Find the pixels of fixed overlays: detail that stays where it is while the rest of the picture moves."""

import torch
from torch.nn.functional import avg_pool2d, max_pool2d

MOST_PICTURES = 16  # More of a window's pictures add nothing.
EDGE_LEVELS = 12.0  # A step of so many grey levels between neighbours is an edge.
STAYS_WITHIN = 0.35  # An overlay's pixel strays from its usual value by less than this share of the edge beside it.
MOST_STAYING = 0.5  # If more of the edges stay, the camera rests, and no overlay can be told from the scene.
GAP_SHARE = 1 / 40  # Gaps in an overlay of up to this share of the picture's width are filled.


def overlay(pictures: torch.Tensor) -> torch.Tensor:
    """Return height × width: 1 on an overlay and 0 elsewhere, or NaN throughout if the window cannot tell."""
    grey = pictures[:: 1 + (len(pictures) - 1) // MOST_PICTURES].float().mean(dim=1)
    usual = grey.median(dim=0).values
    strays, edges = (grey - usual).abs().quantile(0.9, dim=0), _contrast(usual)
    stays = strays < STAYS_WITHIN * edges.clamp(min=EDGE_LEVELS)
    own_edges = _contrast(grey[len(grey) // 2]) > EDGE_LEVELS
    if not own_edges.any() or stays[own_edges].float().mean() > MOST_STAYING:
        return torch.full_like(usual, torch.nan)
    found = ((edges > EDGE_LEVELS) & stays).float()[None]
    found *= avg_pool2d(found, 3, 1, 1) > 1 / 3  # A lone pixel stays by chance.
    reach = max(1, round(GAP_SHARE * usual.shape[1]))
    closed = -max_pool2d(-max_pool2d(found, 2 * reach + 1, 1, reach), 2 * reach + 1, 1, reach)
    return closed[0] * stays


def _contrast(image: torch.Tensor) -> torch.Tensor:
    return (max_pool2d(image[None], 3, 1, 1) + max_pool2d(-image[None], 3, 1, 1))[0]
