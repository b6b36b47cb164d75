"""How a network does on crops that it never learns from, and which of a run's reviews is the best."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from edge.measures.metrics import decibels, ratio
from edge.measures.planting import Feature, find_spots, plant
from trainer.data.crops import GOAL_AT_PX, Batch, Crops
from trainer.data.pairs import Pair, Pairs
from trainer.networks import Network
from trainer.objective import Objective, Score, twin_contrast
from trainer.recipe import Recipe

Review = dict[str, float]
DARK_LESION = Feature()  # the one by which the audit judges
LESIONS = (DARK_LESION, replace(DARK_LESION, grey_levels=-DARK_LESION.grey_levels))
LESION_CROP_PX, LESION_CROPS_TRIED, LESION_CROPS = 96, 48, 16
LESION_SLACK = 0.02  # of the planted contrast


class Validation:
    def __init__(self, store: Pairs, pairs: Sequence[Pair], recipe: Recipe) -> None:
        crops = Crops(store, pairs, recipe)
        self._batches = [crops[number] for number in range(math.ceil(recipe.validation_crops / recipe.batch))]
        plain_crops = Crops(store, pairs, Recipe(crop=LESION_CROP_PX))
        self._twins, self._cores = _lesion_twins(plain_crops, min(LESION_CROPS, recipe.validation_crops))

    @torch.no_grad()
    def measure(self, network: Network, objective: Objective) -> tuple[Review, list[np.ndarray]]:
        """The figures, and samples: stacks of inputs, results and targets."""
        device = next(network.parameters()).device
        objective.to(device)
        network.eval()
        errors, scores = [], []
        for stored in self._batches:
            batch = Batch(*(tensor.to(device) for tensor in stored))
            clean = network(batch.frames).clamp(0, 1)
            scores.append(torch.stack([part.sum() for part in objective(clean, batch)]))
            errors.append((clean[: len(batch.targets)] - batch.targets).square().mean())
        figures = {
            "validation_loss": objective.loss(Score(*torch.stack(scores).mean(0))).item(),
            "psnr_db": decibels(torch.stack(errors).mean().item()),
            "contrast_kept": self._contrast_kept(network(self._twins.to(device)).clamp(0, 1).cpu()),
        }
        network.train()
        samples = [
            crops[: len(batch.targets)].cpu().numpy() for crops in (batch.frames, clean, batch.targets)
        ]
        return figures, samples

    def _contrast_kept(self, clean: Tensor) -> float:
        """By the worse of the dark and the bright lesions. NaN where none found room."""
        shares = []
        for cores in (self._cores.clamp(max=0), self._cores.clamp(min=0)):
            kept = twin_contrast(clean, cores).sum().item()
            shares.append(ratio(kept, twin_contrast(self._twins, cores).sum().item()))
        return min((share for share in shares if not math.isnan(share)), default=math.nan)


def _lesion_twins(crops: Crops, count: int) -> tuple[Tensor, Tensor]:
    """The crops with the most tissue, followed by their twins; and the twins' cores, as in a `Batch`."""
    rng = np.random.default_rng(0)
    tried = [crops.with_tissue(rng) for _ in range(LESION_CROPS_TRIED)]
    chosen = sorted(tried, key=lambda crop: -crop[1].sum())[:count]
    frames = [frame for frame, _ in chosen]
    cores = np.zeros((count, LESION_CROP_PX, LESION_CROP_PX), np.float32)
    for number, (twin, tissue) in enumerate(chosen):
        for turn, spot in enumerate(find_spots(DARK_LESION, tissue, rng), number):
            lesion = LESIONS[turn % 2]
            twin = plant(twin, lesion, [spot])
            cores[number][lesion.box(spot)] += np.sign(lesion.grey_levels) * lesion.core
        frames.append(twin)
    return torch.from_numpy(np.stack(frames)), torch.from_numpy(cores)


def fades_lesions(review: Review, start: Review) -> bool:
    """Contrast above the goal may go, since a network that keeps speckle keeps every lesion too."""
    least = min(start["contrast_kept"], GOAL_AT_PX[DARK_LESION.size_px]) - LESION_SLACK
    return review["contrast_kept"] < least


def is_worse(review: Review, start: Review) -> bool:
    """More error is accepted only as the price of lesions that the start did not keep."""
    gains_lesions = review["contrast_kept"] > start["contrast_kept"] + LESION_SLACK
    return fades_lesions(review, start) or (review["psnr_db"] < start["psnr_db"] and not gains_lesions)


def best_of(reviews: Sequence[Review], fine_tuning: bool) -> Review:
    """The first review is of the starting weights."""
    allowed = [review for review in reviews if not (fine_tuning and is_worse(review, reviews[0]))]
    return min(allowed, key=lambda review: review["validation_loss"])
