"""SigLIP's transformer blocks, rearranged for a CPU with bfloat16. The arithmetic is open_clip's."""

from typing import Any

import torch

# The operators that torch.compile would call, which spares its minute of compiling and its need for a C++ compiler.
ONEDNN = torch.ops.mkldnn
USUAL_ROWS = 4 * 196  # patches in a call; any other number works too


class PackedLinear:
    """A plain linear layer lays its weights out for the processor anew on every call."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        self._weight = ONEDNN._reorder_linear_weight(layer.weight.detach().bfloat16(), USUAL_ROWS)
        self._bias = layer.bias.detach().bfloat16()

    def __call__(self, rows: torch.Tensor, activation: str = "none") -> Any:
        return ONEDNN._linear_pointwise(rows, self._weight, self._bias, activation, [], "none")


class FusedBlock(torch.nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.norm1, self.norm2 = block.norm1, block.norm2
        self._heads, self._scale = block.attn.num_heads, block.attn.scale
        self._qkv, self._project = PackedLinear(block.attn.qkv), PackedLinear(block.attn.proj)
        self._widen, self._narrow = PackedLinear(block.mlp.fc1), PackedLinear(block.mlp.fc2)

    def forward(self, patches: torch.Tensor) -> Any:
        patches = self._project(self._attend(self.norm1(patches))).add_(patches)
        return self._narrow(self._widen(self.norm2(patches), "gelu")).add_(patches)

    def _attend(self, patches: torch.Tensor) -> Any:
        """With so few patches, two whole products are faster than torch's tiled attention."""
        by_head = self._qkv(patches).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys, values = by_head.contiguous()
        return ((queries.mul_(self._scale) @ keys.mT).softmax(-1) @ values).transpose(1, 2).flatten(2)


def fuse_blocks(trunk: Any) -> None:
    trunk.blocks = torch.nn.Sequential(*map(FusedBlock, trunk.blocks))
