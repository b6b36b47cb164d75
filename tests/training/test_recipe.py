"""The default recipe's parts, one by one."""

import math
from dataclasses import fields

import pytest
import torch

from firmware_bridge.errors import UserError
from trainer.data.crops import Batch
from trainer.losses import LOSSES, root_mean_square, slopes
from trainer.networks import Network, build_network
from trainer.objective import Objective, Score
from trainer.optimizer import OPTIMIZERS, make_optimizer
from trainer.recipe import AMOUNTS, CHOICES, WHOLE_NUMBERS, Recipe

NOISE = torch.randn(2, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("crop", 31),
        ("crop", 64.0),
        ("steps", None),
        ("seed", -1),
        ("seed", 2**64),
        ("minutes", 0),
        ("lesions", math.nan),
        ("slopes", math.inf),
        ("teacher_share", 1.5),
        ("learning_rate", "1e-3"),
        ("loss", "l2"),
        ("optimizer", "sgd"),
    ],
)
def test_a_recipe_refuses_what_cannot_be_trained(name, value):
    with pytest.raises(UserError, match=name):
        Recipe(**{name: value})


def test_every_setting_has_its_rule():
    assert set(CHOICES["loss"]) == set(LOSSES)
    assert set(CHOICES["optimizer"]) == set(OPTIMIZERS)
    unruled = {field.name for field in fields(Recipe)} - {*CHOICES, *WHOLE_NUMBERS, *AMOUNTS}
    assert unruled == {"model", "vgg", "cosine", "flips"}


def test_a_noisy_crop_pulls_no_harder_than_a_quiet_one():
    clean = (NOISE * torch.tensor([0.02, 0.2]).view(2, 1, 1)).requires_grad_()
    root_mean_square(clean, torch.zeros_like(clean)).backward()
    assert clean.grad[0].norm().item() == pytest.approx(clean.grad[1].norm().item(), rel=0.02)


def test_slopes_charge_for_roughness_and_not_for_level():
    target = torch.zeros_like(NOISE)
    assert slopes(target + 0.02, target) == slopes(target, target)
    assert slopes(0.02 * NOISE, target) > 10 * slopes(target, target)


def test_each_lesion_has_its_own_goal():
    def loss(*kept):
        return Objective(Recipe()).loss(
            Score(0, torch.ones(2), torch.tensor(kept), torch.tensor([0.6, 0.88]))
        )

    assert loss(0.6, 0.88) == loss(1.0, 1.0) == 0 < loss(1.0, 0.8)


class Gridded(Network):
    def forward(self, frames):
        return frames + (torch.arange(frames.shape[2]) % 4 == 0)


def test_the_teachers_own_grid_averages_out_and_its_picture_stays_in_place():
    objective = Objective(Recipe(teacher_share=1), Gridded())
    batch = Batch(NOISE, torch.zeros_like(NOISE), NOISE[:0], torch.zeros(0))
    lessons = torch.stack([objective.taught(batch, step).targets for step in range(200)])
    assert (lessons.mean(0) - NOISE - 0.25).abs().max() < 0.1
    assert torch.equal(objective.taught(batch, 7).targets, lessons[7])


@pytest.mark.parametrize(("name", "is_even"), [("muon", True), ("adamw", False)])
def test_muon_steps_alike_in_strong_and_weak_directions(name, is_even):
    torch.manual_seed(0)
    network = build_network("c32-fast")
    optimizer = make_optimizer(network, Recipe(optimizer=name, weight_decay=0))
    for weight in network.parameters():
        weight.grad = 1 + 0.5 * torch.randn_like(weight)  # one direction rules
    matrix, other = (group["params"][0] for group in optimizer.param_groups)
    before = matrix.detach().clone(), other.detach().clone()
    optimizer.step()
    strengths = torch.linalg.svdvals((matrix - before[0]).flatten(1))
    assert (strengths.max() < 3 * strengths.median()) == is_even
    assert not torch.equal(other, before[1])
