"""What turns gradients into steps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from trainer.networks import Network
from trainer.recipe import Recipe

MOMENTUM = 0.95
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.7750, 2.0315), 5
ADAM_STEP_RMS = 0.2  # Muon's steps are scaled to it, so that one learning rate serves both


def make_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        is_inner = weight.ndim > 1 and name.endswith("weight") and not name.startswith(network.float_layers)
        (matrices if is_inner else others).append(weight)
    groups = [
        {"params": matrices, "weight_decay": recipe.weight_decay},
        {"params": others, "weight_decay": 0.0},
    ]
    return OPTIMIZERS[recipe.optimizer](groups, betas=(0.9, 0.99), eps=1e-10, fused=True)


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for the first group of weights, and AdamW for the rest.

    torch's own takes no convolutions, and works in bfloat16, which most processors only emulate.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[0]
        with torch.no_grad():
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))  # AdamW wants one on resuming
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                direction = _orthogonal(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                size = group["lr"] * ADAM_STEP_RMS * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=size)
                weight.grad = None  # so that AdamW passes it by
        super().step()
        return loss


def _orthogonal(matrix: Tensor) -> Tensor:
    """Roughly the same singular vectors, with every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-20)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


OPTIMIZERS = {"muon": Muon, "adamw": torch.optim.AdamW}
