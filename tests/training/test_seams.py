import numpy as np
import pytest
import torch

from edge.measures.metrics import grid_ratios
from trainer.data.crops import Batch
from trainer.losses import seams
from trainer.objective import Objective
from trainer.recipe import PRESETS, Recipe

GRAIN = 0.3 + 0.02 * torch.randn(1, 128, 128, generator=torch.Generator().manual_seed(0))
BLOCKS = 0.03 * torch.randn(1, 32, 32, generator=torch.Generator().manual_seed(1)).kron(torch.ones(1, 4, 4))


def grid_of(crops):
    return np.abs(np.array(list(grid_ratios(crops[0].detach().numpy()).values())) - 1)


@pytest.mark.parametrize("crops", [GRAIN, GRAIN + BLOCKS])
def test_it_measures_what_the_audit_does(crops):
    assert seams(crops).item() == pytest.approx(grid_of(crops).mean(), rel=0.03)


def test_descending_it_removes_a_grid_and_roughens_nothing_else():
    start = GRAIN + BLOCKS
    crops = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([crops], 3e-4)
    for _ in range(100):
        optimiser.zero_grad()
        seams(crops).backward()
        optimiser.step()
    assert grid_of(start).min() > 0.4
    assert grid_of(crops).max() < 0.1
    assert torch.equal(crops[:, 1::4, 1::4], start[:, 1::4, 1::4])


def test_a_blank_crop_costs_nothing():
    assert seams(torch.zeros(2, 32, 32)) == 0


@pytest.mark.parametrize(("preset", "charged"), [("fast", True), ("tear", False)])
def test_only_our_own_recipe_charges_for_a_grid(preset, charged):
    batch = Batch(GRAIN, GRAIN, GRAIN[:0], torch.zeros(0))
    score = Objective(Recipe(**PRESETS[preset] | {"loss": "mse", "slopes": 0}))(GRAIN + BLOCKS, batch)
    assert (score.misfit > 1.01 * BLOCKS.square().mean()) == charged


def test_grain_cannot_hide_a_grid():
    def charge(frames):
        clean = frames / 6 + 0.02 * BLOCKS + 0.05 * GRAIN.flip(1)
        batch = Batch(frames, clean, frames[:0], torch.zeros(0))
        return Objective(Recipe(loss="mse", slopes=0))(clean, batch).misfit.item()

    assert charge(GRAIN) == pytest.approx(charge(torch.zeros_like(GRAIN)), rel=0.01)
    assert charge(GRAIN) > 0
