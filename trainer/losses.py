"""Losses between a network's result and its target, both (crop, depth, A-line) in float32."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from edge.measures.metrics import GRID_PERIODS
from edge.measures.regions import SMOOTHING_PX

# Near 30 dB the PSNR term pulls as hard as MSE, so the sum stays on the scale that other weights assume.
PSNR_WEIGHT, CNR_WEIGHT = 2.5e-4, 1e-3
SMALL_ERROR = 1e-4  # 40 dB: keeps blank crops from taking over the PSNR term, and CNR finite
TYPICAL_ERROR = 6 / 255
SMALL_STEP = 0.1 / 255  # keeps blank crops from taking over the seams


def root_mean_square(clean: Tensor, target: Tensor) -> Tensor:
    """Of each crop, so that noisy crops do not rule. At a typical error it pulls as hard as MSE."""
    errors = (clean - target).square().mean((1, 2))
    return 2 * TYPICAL_ERROR * (errors + (TYPICAL_ERROR / 10) ** 2).sqrt().mean()


def binary_cross_entropy(clean: Tensor, target: Tensor) -> Tensor:
    inside = clean.clamp(1e-3, 1 - 1e-3)
    entropy = -(target * inside.log() + (1 - target) * (1 - inside).log()).mean()
    return entropy + F.l1_loss(clean, inside.detach())  # the clamp passes no gradient


def tear(clean: Tensor, target: Tensor) -> Tensor:
    """MSE, each crop's error in dB, and the CNR that is missing. More CNR than the target's earns nothing."""
    errors = (clean - target).square().mean((1, 2))
    decibels = 10 * (1 + errors / SMALL_ERROR).log10()
    smooth = target
    for box in ((SMOOTHING_PX, 1), (1, SMOOTHING_PX)):
        smooth = F.avg_pool2d(smooth, box, 1, (box[0] // 2, box[1] // 2), count_include_pad=False)
    signal = smooth > smooth.mean()
    shortfall = (_cnr(target, signal) - _cnr(clean, signal)).relu()
    return errors.mean() + PSNR_WEIGHT * decibels.mean() + CNR_WEIGHT * shortfall


def slopes(clean: Tensor, target: Tensor) -> Tensor:
    """The error in the steps between pixels, which is what shows as a grid or as worms."""
    down, across = (root_mean_square(clean.diff(dim=axis), target.diff(dim=axis)) for axis in (1, 2))
    return (down + across) / 2


def seams(clean: Tensor) -> Tensor:
    """The share by which steps across the grid's lines differ from those elsewhere, as the audit sees it."""
    shares = []
    for axis in (1, 2):
        steps = clean.diff(dim=axis).abs().mean(3 - axis)
        count = steps.shape[1]
        for period in (period for period in GRID_PERIODS if period < clean.shape[axis]):
            across = steps[:, period - 1 :: period].mean(1)
            other = torch.arange(count - count // period, device=clean.device)  # a mask would stall a GPU
            # Detached, or the network could hide a seam by roughening everything else.
            elsewhere = steps.detach()[:, other + other // (period - 1)].mean(1)
            # Pooled over the crops first, since in any one of them anatomy may fall on a line.
            shares.append(((across - elsewhere) / (elsewhere + SMALL_STEP)).mean().abs())
    return torch.stack(shares).mean()


def _cnr(crops: Tensor, signal: Tensor) -> Tensor:
    means, variances = [], []
    for region in (signal, ~signal):
        shares = region / region.sum().clamp(min=1)
        means.append((crops * shares).sum())
        variances.append(((crops - means[-1]).square() * shares).sum())
    return (means[0] - means[1]) / (variances[0] + variances[1] + SMALL_ERROR).sqrt()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "rms": root_mean_square,
    "mse": F.mse_loss,
    "mae": F.l1_loss,
    "bce": binary_cross_entropy,
    "tear": tear,
}
