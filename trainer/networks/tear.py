"""One reading of TEAR (Ahmed et al., J. Med. Imaging 11(3):034008, 2024), of which we have only the outline.

From the paper: convolutions of 32 and 64 filters, a sliding box as the gate's query, 32-pixel patches, 8
blocks of 8 heads, and a convolutional decoder. The other widths, the strides, the gate's formula and the
tiles are ours. So are the skips, since 128 numbers cannot carry a patch's 1,024 pixels; with them, the gate
may matter less than in the paper.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trainer.networks.geometry import tiling
from trainer.networks.residual import Residual, convolution

TOKEN_PX = 32  # pixels on a token's side
TILE = 4  # tokens on the side of what the transformer sees at once: one training crop
BOX = 9  # pixels on the side of the gate's sliding box
DIM, BLOCKS, HEADS = 128, 8, 8
NARROW, WIDE = 32, 64  # channels at a half and at a quarter of the frame's size


def _mlp(outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(DIM), nn.Linear(DIM, 2 * DIM), nn.GELU(), nn.Linear(2 * DIM, outputs))


class AttentionGate(nn.Module):
    """Scores in 0..1 from how the input's embedding meets that of its local mean, and from that mean."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.query = convolution(1, NARROW, 2), convolution(NARROW, WIDE)
        self.score = nn.Conv2d(WIDE, 1, 1)
        nn.init.normal_(self.score.weight, std=0.01)
        self.foreground = nn.Parameter(torch.ones(1))  # tissue is bright, so it scores high from the start

    def forward(self, x: Tensor, keys: Tensor) -> Tensor:
        box = F.avg_pool2d(x, BOX, 2, BOX // 2, count_include_pad=False)
        query = self.query(self.stem(box).relu())
        return (self.score((keys + query).relu()) + self.foreground * F.avg_pool2d(box, 2)).sigmoid()


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.proj = nn.LayerNorm(DIM), nn.Linear(DIM, 3 * DIM), nn.Linear(DIM, DIM)
        self.mlp = _mlp(DIM)

    def forward(self, x: Tensor) -> Tensor:  # (tile, token, channel)
        q, k, v = (
            self.qkv(self.norm(x)).view(-1, TILE**2, 3 * HEADS, DIM // HEADS).transpose(1, 2).chunk(3, 1)
        )
        weights = (q @ k.transpose(2, 3) * (DIM // HEADS) ** -0.5).softmax(-1)
        x = x + self.proj((weights @ v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class TEAR(Residual):
    float_layers = (*Residual.float_layers, "gate.stem", "gate.score")

    def __init__(self, gated: bool = True, blocks: int = BLOCKS) -> None:
        super().__init__(TOKEN_PX, convolution(NARROW, 4))
        self.stem, self.keys = convolution(1, NARROW, 2), convolution(NARROW, WIDE, 2)
        self.gate = AttentionGate() if gated else None
        self.embed = nn.Conv2d(WIDE, DIM, TOKEN_PX // 4, TOKEN_PX // 4)
        self.positions = nn.Parameter(0.02 * torch.randn(TILE**2, DIM))
        self.transformer = nn.Sequential(*(Block() for _ in range(blocks)), _mlp(WIDE))
        self.decoder = nn.ModuleList(convolution(WIDE, width) for width in (WIDE, WIDE, WIDE, NARROW))
        self.last = convolution(NARROW, NARROW)

    def correction(self, x: Tensor) -> Tensor:
        half = self.stem(x).relu()
        quarter = self.keys(half).relu()
        if self.gate is not None:
            quarter = quarter * self.gate(x, quarter)
        x = self._encode(self.embed(quarter))
        for layer, skip in zip(self.decoder, (None, None, quarter, half), strict=True):
            x = F.interpolate(layer(x).relu(), scale_factor=2)
            x = x if skip is None else x + skip
        return F.pixel_shuffle(self.head(self.last(x).relu()), 2)

    def _encode(self, grid: Tensor) -> Tensor:
        """Tile by tile, so that a frame of any size looks like the training crops and costs only its area."""
        batch, _, rows, columns = grid.shape
        tokens, slots = tiling(rows, columns, TILE, 0, grid.device)
        tiles = grid.flatten(2).transpose(1, 2).index_select(1, tokens).view(-1, TILE**2, DIM)
        x = self.transformer(tiles + self.positions).view(batch, -1, WIDE).index_select(1, slots)
        return x.view(batch, rows, columns, WIDE).permute(0, 3, 1, 2)
