"""What a training step minimises."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edge.grain import MODEL_GRAIN
from trainer.data.crops import Batch
from trainer.losses import LOSSES, TYPICAL_ERROR, seams, slopes
from trainer.networks import Network
from trainer.recipe import Recipe

# At weight 1, each 10% of contrast below the goal costs as much as this many squared grey levels of error.
CONTRAST_PRICE = 2 / 255**2 / 0.1
LARGEST_OFFSET_PX = 16


class Score(NamedTuple):
    misfit: Tensor  # between result and target
    planted: Tensor  # the contrast in each twin's cores
    kept: Tensor  # what came through
    wanted: Tensor  # what should have


def twin_contrast(crops: Tensor, cores: Tensor) -> Tensor:
    """For each of the last crops, how far its lesions' cores stand out from the crop that it copies."""
    twins = len(cores)
    return ((crops[len(crops) - twins :] - crops[:twins]) * cores).sum((1, 2))


class Objective(nn.Module):
    def __init__(self, recipe: Recipe, teacher: Network | None = None) -> None:
        super().__init__()
        self._recipe = recipe
        self.teacher = teacher and teacher.requires_grad_(False).eval()
        if recipe.perceptual:
            from trainer.perceptual import PerceptualLoss

            self.perceptual = PerceptualLoss(recipe.vgg)

    def taught(self, batch: Batch, step: int) -> Batch:
        """With the teacher's results, which hold no noise of other repeats, blended into the targets.

        The teacher sees each batch from another side and offset, so its own grid averages out.
        """
        if self.teacher is None:
            return batch
        rng = np.random.default_rng(step)
        top, left = rng.integers(LARGEST_OFFSET_PX, size=2).tolist()
        sides = [2] if self._recipe.flips and rng.random() < 0.5 else []
        with torch.no_grad():
            moved = F.pad(batch.frames[: len(batch.targets)].flip(sides), (left, 0, top, 0), "reflect")
            lesson = self.teacher(moved).float()[:, top:, left:].flip(sides)
        return batch._replace(targets=batch.targets.lerp(lesson, self._recipe.teacher_share))

    def forward(self, clean: Tensor, batch: Batch) -> Score:
        recipe = self._recipe
        # Fitting the twins too would teach that round lesions are common, and it would draw them in speckle.
        fitted = clean[: len(batch.targets)]
        misfit = LOSSES[recipe.loss](fitted, batch.targets)
        if recipe.perceptual:
            misfit = misfit + recipe.perceptual * self.perceptual(fitted, batch.targets)
        if recipe.slopes:
            misfit = misfit + recipe.slopes * slopes(fitted, batch.targets)
        if recipe.seams:
            grainless = fitted - MODEL_GRAIN * batch.frames[: len(fitted)]  # grain would hide the grid
            misfit = misfit + recipe.seams * TYPICAL_ERROR**2 * seams(grainless)
        planted = twin_contrast(batch.frames, batch.cores)
        kept = twin_contrast(clean, batch.cores)
        return Score(misfit, planted, kept, batch.goals * planted)

    def loss(self, score: Score) -> Tensor:
        # Squared error alone fades faint lesions, since most spots like them are only speckle.
        shortfall = (score.wanted - score.kept).relu().sum() / score.planted.sum().clamp(min=1)
        return score.misfit + self._recipe.lesions * CONTRAST_PRICE * shortfall
