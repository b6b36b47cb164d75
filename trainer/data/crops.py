"""Batches of augmented crops. A batch depends only on the seed and its number, so a resumed run matches."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from edge.measures.planting import Feature, find_spots, plant
from trainer.data.pairs import Pair, Pairs, smoothed
from trainer.recipe import Recipe

TWIN_SHARE = 0.25
JPEG_BLOCK_PX = 8
LESION_PX = (5, 15)
# A lesion stands this many times above the speckle that is left in an average of its size. Asking a network
# to keep fainter ones would teach it to keep speckle too.
LESION_VISIBILITY, LESION_GREY_LEVELS = (4.0, 8.0), (6, 80)
GOAL_AT_PX = {6: 0.6, 12: 0.88}  # the share of its contrast that a lesion should keep


class Batch(NamedTuple):
    """The last crops are twins of the first ones, with lesions planted. Twins have no targets."""

    frames: Tensor  # (crop, depth, A-line)
    targets: Tensor  # (crop that is no twin, depth, A-line)
    cores: Tensor  # (twin, depth, A-line): 1 in the core of a bright lesion, -1 in that of a dark one
    goals: Tensor  # (twin,)


def crop_start(size: int, side: int, rng: np.random.Generator) -> int:
    """Favours the ends, since evenly placed crops almost never hold a frame's border."""
    last = max(0, size - side)
    return min(max(0, int(rng.integers(-side // 8, last + side // 8 + 1))), last)


def _speckle_levels(speckle: np.ndarray, size_px: int) -> float:
    return 255 * float(cv2.blur(speckle, (size_px, size_px)).std())


def _tissue(target: np.ndarray, pair: Pair) -> np.ndarray:
    return smoothed(target) > pair.tissue_level


class Crops(Dataset[Batch]):
    def __init__(self, store: Pairs, pairs: Sequence[Pair], recipe: Recipe) -> None:
        self._store = store
        self._pairs = pairs
        self._recipe = recipe

    def __getitem__(self, number: int) -> Batch:
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, number])
        twin_count = int(recipe.batch * TWIN_SHARE) if recipe.lesions else 0
        pairs = [self._pairs[i] for i in rng.integers(len(self._pairs), size=recipe.batch - twin_count)]
        crops = [self._crop(pair, rng) for pair in pairs]
        tissues = [_tissue(crop[1], pair) for pair, crop in zip(pairs, crops, strict=True)]
        order = np.argsort([-tissue.sum() for tissue in tissues], kind="stable")  # twins need room
        frames = [crops[i][0] for i in order]
        targets = [crops[i][1] for i in order]
        cores = np.zeros((twin_count, recipe.crop, recipe.crop), np.float32)
        sizes = rng.integers(*LESION_PX, twin_count)
        goals = np.interp(sizes, list(GOAL_AT_PX), list(GOAL_AT_PX.values())).astype(np.float32)
        for twin, core in enumerate(cores):
            sign = (-1) ** (twin + number)
            size = int(sizes[twin])
            contrast = rng.uniform(*LESION_VISIBILITY) * _speckle_levels(frames[twin] - targets[twin], size)
            lesion = Feature("lesion", size, sign * float(np.clip(contrast, *LESION_GREY_LEVELS)))
            spots = find_spots(lesion, tissues[order[twin]], rng)
            frames.append(plant(frames[twin], lesion, spots))
            for spot in spots:
                core[lesion.box(spot)] += sign * lesion.core
        return Batch(*(torch.from_numpy(np.asarray(part)) for part in (frames, targets, cores, goals)))

    def with_tissue(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One crop's input, and where that has tissue."""
        pair = self._pairs[int(rng.integers(len(self._pairs)))]
        frame, target = self._crop(pair, rng)
        return frame, _tissue(target, pair)

    def _crop(self, pair: Pair, rng: np.random.Generator) -> np.ndarray:
        recipe, side = self._recipe, self._recipe.crop
        top, left = (crop_start(size, side, rng) for size in (pair.depth, pair.alines))
        if rng.random() < 0.5:  # a JPEG's blocks then line up with the network's grid, as in a whole frame
            top, left = top - top % JPEG_BLOCK_PX, left - left % JPEG_BLOCK_PX
        crop = self._store.read(pair, top, side)[:, :, left : left + side]
        crop = np.pad(crop, [(0, 0), *((0, side - size) for size in crop.shape[1:])], "symmetric")
        if recipe.flips and rng.random() < 0.5:
            crop = crop[:, :, ::-1]
        if recipe.rotation_degrees or recipe.zoom:
            angle, zoom = rng.uniform(-1, 1, 2) * (recipe.rotation_degrees, recipe.zoom)
            turn = cv2.getRotationMatrix2D((side / 2, side / 2), angle, 1 + zoom)
            # Any finer interpolation would smooth the speckle that the network must learn.
            options = {"flags": cv2.INTER_NEAREST, "borderMode": cv2.BORDER_REFLECT}
            crop = np.stack([cv2.warpAffine(picture, turn, (side, side), **options) for picture in crop])  # type: ignore[call-overload]
        if recipe.added_noise:
            crop[0] += rng.normal(0, rng.uniform(0, recipe.added_noise), crop[0].shape)
        return np.ascontiguousarray(crop)
