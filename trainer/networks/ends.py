"""From pixels to tokens and back. Both kinds take the frame with its border mirrored."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edge.graph.weights import OVERLAP, PATCH

CENTRE, GAIN = 0.3, 4.0  # bring typical frames near zero mean and unit variance
# The roughness at which a patch starts to be changed, and is changed in full. Speckle has 0.6.
FLAT, ROUGH = 1 / 255, 5 / 255
REACH = PATCH + 2 * OVERLAP


def _to_pixels(patches: Tensor) -> Tensor:
    """(batch, 16, rows, columns) to (batch, depth, A-line)."""
    batch, _, rows, columns = patches.shape
    pixels = patches.reshape(batch, PATCH, PATCH, rows, columns).permute(0, 3, 1, 4, 2)
    return pixels.reshape(batch, rows * PATCH, columns * PATCH)


def _laplacians(places: tuple[int, ...]) -> Tensor:
    """A filter for each crossing of these rows and columns, among the pixels that a patch sees."""
    offset = torch.arange(REACH) - torch.tensor(places)[:, None]
    itself = (offset == 0).float()
    bend = (offset.abs() == 1).float() - 2 * itself
    return (torch.kron(bend, itself) + torch.kron(itself, bend)).view(-1, 1, REACH, REACH)


def _add_first_gate(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: object) -> None:
    """Checkpoints of release 0.1 do not hold the filters that they were trained with."""
    weights.setdefault(f"{prefix}laplacian", _laplacians((2, 3, 4, 5)))


class OverlappingEnds(nn.Module):
    """A linear stem and head that see beyond their patch, and so leave no grid.

    A patch with no speckle passes through untouched, so that INT8 rounding cannot band a smooth picture.
    """

    laplacian: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, dim, REACH, PATCH)
        self.head_pixels = nn.Conv2d(1, PATCH**2, REACH, PATCH, bias=False)
        self.head_tokens = nn.Conv2d(dim, PATCH**2, 3)
        for parameter in self.head_tokens.parameters():
            nn.init.zeros_(parameter)
        # The untrained network is a mild blur: the input, plus some of its neighbours, less itself.
        offset = torch.arange(REACH) - OVERLAP - torch.arange(PATCH)[:, None]
        blur, itself = (-(offset**2) / 3).exp() * (offset.abs() <= OVERLAP), (offset == 0).float()
        blur = blur / blur.sum(1, keepdim=True)
        start = 0.8 * (torch.kron(blur, blur) - torch.kron(itself, itself))
        self.head_pixels.weight.data.copy_(start.view_as(self.head_pixels.weight))
        # Spread out and amplified, so that the gate stays open on coarse or half-saturated speckle.
        self.register_buffer("laplacian", 3 * _laplacians((1, 3, 4, 6)))
        self.register_load_state_dict_pre_hook(_add_first_gate)

    def embed(self, bordered: Tensor) -> Tensor:
        return self.stem((bordered - CENTRE) * GAIN).flatten(2).transpose(1, 2)

    def render(self, x: Tensor, bordered: Tensor, ring: Tensor) -> Tensor:
        grid = x.index_select(1, ring.flatten()).view(x.shape[0], *ring.shape, -1).permute(0, 3, 1, 2)
        change = self.head_tokens(grid) / GAIN**2 + self.head_pixels(bordered - CENTRE)
        roughness = F.conv2d(bordered - CENTRE, self.laplacian, stride=PATCH).abs().mean(1, keepdim=True)
        change = change * ((roughness - FLAT) / (ROUGH - FLAT)).clamp(0, 1)
        return bordered[:, 0, OVERLAP:-OVERLAP, OVERLAP:-OVERLAP] + _to_pixels(change)


class PaperEnds(nn.Module):
    """Plain 4 x 4 patches in; a 4x expansion, a norm and a linear layer out."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, dim, PATCH, PATCH)
        self.expand, self.head = nn.Linear(dim, PATCH**2 * dim, bias=False), nn.Linear(dim, 1)

    def embed(self, bordered: Tensor) -> Tensor:
        return self.stem(bordered[..., OVERLAP:-OVERLAP, OVERLAP:-OVERLAP]).flatten(2).transpose(1, 2)

    def render(self, x: Tensor, bordered: Tensor, ring: Tensor) -> Tensor:
        dim = self.head.in_features
        pixels = self.head(F.layer_norm(self.expand(x).view(x.shape[0], -1, dim), (dim,)))
        patches = pixels.view(x.shape[0], ring.shape[0] - 2, ring.shape[1] - 2, PATCH**2)
        return _to_pixels(patches.permute(0, 3, 1, 2))
