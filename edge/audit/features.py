"""What each method does to planted features, and what it shows where none was planted."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from edge.audit.baselines import AVERAGES
from edge.audit.means import Estimate, Group, Means, SubjectMeans
from edge.audit.scoring import Truths
from edge.measures.planting import KINDS, Feature, Spot, plant, random_spots, well_apart

Pictures = Callable[[np.ndarray], Mapping[str, np.ndarray]]  # from repeats, each method's picture

SIZES_PX = (2, 4, 6, 8, 12, 16, 24)
GREY_LEVELS = 20
DARK_FEATURES = [Feature(kind, size, -GREY_LEVELS) for kind in KINDS for size in SIZES_PX]
STANDARD_LESION = Feature("lesion", 12, -GREY_LEVELS)
STANDARD_TURNS = 4  # the gate rests on it, so it is planted several times over
KEPT_SHARE = 0.85
SURROUND_PX = 4
SHOWN_SHARE, QUIET_SHARE = 0.5, 0.25  # of the planted contrast
MOMENTS = ("_added", "_kept", "_shift", "_plain", "_squared", "_quiet", "_shown")


class FeatureTest:
    """Plants each feature, and its bright twin. Their places depend on the frame and the feature alone."""

    def __init__(self, dark_features: Sequence[Feature] = DARK_FEATURES) -> None:
        self._pairs = [(dark, _bright(dark)) for dark in dark_features]
        self._tally = SubjectMeans(MOMENTS, _pooled)

    def run(self, group: Group, truths: Truths, pictures: Pictures) -> None:
        repeats = truths.spare_repeats[: 1 + len(AVERAGES)]
        plain, tissue = pictures(repeats), truths.uncropped(truths.tissue)
        truth = truths.frame.truth.copy()
        truth[truths.region] = truths.strict
        for dark, bright, turn in self._turns():  # they share a frame, which halves the engine's work
            rng = np.random.default_rng([truths.frame.index, DARK_FEATURES.index(dark), turn])
            if not (anywhere := random_spots(dark, tissue, rng, SURROUND_PX)):
                continue
            read = _Reader(dark, anywhere, truth.shape[1])
            quiet = np.abs(read(truth).contrast) < QUIET_SHARE
            for method, picture in plain.items():
                contrast = read(picture).contrast
                shown = quiet & (np.abs(contrast) > SHOWN_SHARE)
                for key in (method, (method, dark), (method, bright)):
                    self._add(key, group, _plain=contrast, _squared=contrast**2, _quiet=quiet, _shown=shown)

            spots = well_apart(dark, anywhere)
            planted = np.stack(
                [plant(plant(each, dark, spots[::2]), bright, spots[1::2]) for each in repeats]
            )
            marked = pictures(planted)
            for feature, own in zip((dark, bright), (spots[::2], spots[1::2]), strict=True):
                read = _Reader(feature, own, truth.shape[1])
                added = read(planted[0] - repeats[0]).core
                for method, picture in marked.items():
                    kept, shift = read(picture - plain[method])
                    self._add((method, feature), group, _added=added, _kept=kept, _shift=shift)

    def _turns(self) -> Iterator[tuple[Feature, Feature, int]]:
        for dark, bright in self._pairs:
            for turn in range(STANDARD_TURNS if dark == STANDARD_LESION else 1):
                yield dark, bright, turn

    def _add(self, key: Hashable, group: Group, **at_spots: np.ndarray) -> None:
        for name, values in at_spots.items():
            if values.size:
                self._tally.add(key, group, {name: float(values.mean())}, values.size)

    def table(self, method: str, groups: Iterable[Group]) -> list[dict[str, Any]]:
        return [
            {"kind": feature.kind, "size_px": feature.size_px, "grey_levels": feature.grey_levels}
            | self._tally.estimates((method, feature), groups)
            for pair in self._pairs
            for feature in pair
        ]

    def false_share(self, method: str, groups: Iterable[Group]) -> Estimate:
        """Over features of every kind and size."""
        return self._tally.estimates(method, groups)["false_share"]

    def worse_kept(self, method: str, groups: Iterable[Group], dark: Feature) -> Estimate:
        """The contrast kept by the worse of the dark and the bright feature. It needs both."""
        shares = [
            self._tally.estimates((method, feature), groups)["contrast_kept"]
            for feature in (dark, _bright(dark))
        ]
        return min(shares, key=lambda share: -np.inf if share["value"] is None else share["value"])

    def kept_by_size(self, method: str, groups: Iterable[Group], kind: str) -> dict[int, float]:
        """For the sizes that found room in the tissue."""
        shares = {
            dark.size_px: self.worse_kept(method, groups, dark)["value"]
            for dark, _ in self._pairs
            if dark.kind == kind
        }
        return {size: share for size, share in shares.items() if share is not None}


def smallest_kept_px(shares: Mapping[int, float]) -> int | None:
    """The size from which all larger features keep enough of their contrast."""
    lost_px = max((size for size, share in shares.items() if share < KEPT_SHARE), default=0)
    return min((size for size in shares if size > lost_px), default=None)


def _bright(dark: Feature) -> Feature:
    return replace(dark, grey_levels=-dark.grey_levels)


class _Levels(NamedTuple):
    """At each spot, in units of the planted contrast."""

    core: np.ndarray
    contrast: np.ndarray  # of the core with its surround


class _Reader:
    def __init__(self, feature: Feature, spots: list[Spot], alines: int) -> None:
        cover, core = (np.pad(mask, SURROUND_PX) for mask in (feature.cover > 0, feature.core))
        reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * SURROUND_PX + 1,) * 2)
        surround = (cv2.dilate(cover.view(np.uint8), reach) > 0) & ~cover
        corners = (np.array(spots, int).reshape(-1, 2) - np.array(cover.shape) // 2) @ (alines, 1)
        self._pixels = [corners[:, None] + np.argwhere(mask) @ (alines, 1) for mask in (core, surround)]

    def __call__(self, picture: np.ndarray) -> _Levels:
        core, surround = (picture.take(pixels).mean(axis=1) * (255 / GREY_LEVELS) for pixels in self._pixels)
        return _Levels(core, core - surround)


def _pooled(means: Means) -> Means:
    variance = means["_squared"] - means["_plain"] ** 2
    clutter = np.sqrt(np.where(variance > 1e-6, variance, np.nan))
    return {
        "contrast_kept": means["_kept"] / means["_added"],
        "detectability": np.sign(means["_added"]) * means["_shift"] / clutter,
        "false_share": means["_shown"] / means["_quiet"],
    }
