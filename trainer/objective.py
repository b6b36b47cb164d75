"""What a training step minimises."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from firmware_bridge.errors import UserError
from trainer.data.crops import Batch
from trainer.losses import LOSSES, seams
from trainer.networks import Network
from trainer.recipe import Recipe

CONTRAST_GOAL = 0.88
# At weight 1, each 10% of contrast below the goal costs as much as this many squared grey levels of error.
CONTRAST_PRICE = 2 / 255**2 / 0.1


class Score(NamedTuple):
    misfit: Tensor  # between result and target
    planted: Tensor  # the contrast in each twin's cores
    kept: Tensor  # what came through


class Objective(nn.Module):
    def __init__(self, recipe: Recipe, teacher: Network | None = None) -> None:
        super().__init__()
        if recipe.loss not in LOSSES:
            raise UserError(f"There is no loss called {recipe.loss!r}. Choose from {', '.join(LOSSES)}.")
        self._recipe = recipe
        self.teacher = teacher and teacher.requires_grad_(False).eval()
        if recipe.perceptual:
            from trainer.perceptual import PerceptualLoss

            self.perceptual = PerceptualLoss(recipe.vgg)

    def taught(self, batch: Batch) -> Batch:
        """With the teacher's results, which hold no noise of other repeats, blended into the targets."""
        if self.teacher is None:
            return batch
        with torch.no_grad():
            lesson = self.teacher(batch.frames[: len(batch.targets)]).float()
        return batch._replace(targets=batch.targets.lerp(lesson, self._recipe.teacher_share))

    def forward(self, clean: Tensor, batch: Batch) -> Score:
        recipe, twins = self._recipe, len(batch.cores)
        # Fitting the twins too would teach that round lesions are common, and it would draw them in speckle.
        fitted = clean[: len(batch.targets)]
        misfit = LOSSES[recipe.loss](fitted, batch.targets)
        if recipe.perceptual:
            misfit = misfit + recipe.perceptual * self.perceptual(fitted, batch.targets)
        if recipe.seams:  # priced as a share of the error, so that one weight suits every scanner
            misfit = misfit + recipe.seams * F.mse_loss(fitted.detach(), batch.targets) * seams(fitted)
        planted, kept = (
            ((x[len(x) - twins :] - x[:twins]) * batch.cores).sum((1, 2)) for x in (batch.frames, clean)
        )
        return Score(misfit, planted, kept)

    def loss(self, score: Score) -> Tensor:
        # Squared error alone fades faint lesions, since most spots like them are only speckle.
        shortfall = (CONTRAST_GOAL * score.planted - score.kept).relu().sum() / score.planted.sum().clamp(
            min=1
        )
        return score.misfit + self._recipe.lesions * CONTRAST_PRICE * shortfall
