"""Running means by subject and site, with intervals that resample subjects."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple, TypedDict

import numpy as np

Means = dict[str, np.ndarray]  # by figure, a value for each weighting of the subjects
RESAMPLES = 2000


class Group(NamedTuple):
    subject: str
    site: str


class Estimate(TypedDict):
    """None where the data cannot give it. `low` and `high` bound a 95% interval."""

    value: float | None
    low: float | None
    high: float | None


class SubjectMeans:
    """`derive` adds figures made from the means. Names that start with _ are for it alone."""

    def __init__(self, names: Iterable[str], derive: Callable[[Means], Means] = lambda _: {}) -> None:
        self._names, self._derive = list(names), derive
        self._sums: dict[tuple[Hashable, Group], dict[str, list[float]]] = defaultdict(dict)

    def add(self, method: Hashable, group: Group, figures: Mapping[str, float], weight: float = 1) -> None:
        sums = self._sums[method, group]
        for name, value in figures.items():
            if math.isfinite(value):
                total = sums.setdefault(name, [0, 0])
                total[0] += value * weight
                total[1] += weight

    def estimates(self, method: Hashable, groups: Iterable[Group]) -> dict[str, Estimate]:
        by_subject: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(self._names), 2)))
        for group in groups:
            if sums := self._sums.get((method, group)):
                by_subject[group.subject] += [sums.get(name, (0, 0)) for name in self._names]
        subjects = len(by_subject)
        totals = np.reshape(list(by_subject.values()), (subjects, 2 * len(self._names)))
        weighted = np.vstack([totals.sum(axis=0), totals, _resamples(subjects) @ totals])
        with np.errstate(divide="ignore", invalid="ignore"):
            means = dict(zip(self._names, (weighted[:, ::2] / weighted[:, 1::2]).T, strict=True))
            means |= self._derive(means)
        return {
            name: _estimate(values, subjects) for name, values in means.items() if not name.startswith("_")
        }


@functools.lru_cache(maxsize=8)
def _resamples(subjects: int) -> np.ndarray:
    """How often each subject is drawn in each resample."""
    if subjects < 2:
        return np.zeros((0, subjects))
    return np.random.default_rng(0).multinomial(subjects, [1 / subjects] * subjects, RESAMPLES).astype(float)


def _estimate(values: np.ndarray, subjects: int) -> Estimate:
    overall, each, resampled = float(values[0]), values[1 : 1 + subjects], values[1 + subjects :]
    if not math.isfinite(overall):
        return Estimate(value=None, low=None, high=None)
    if np.isfinite(each).sum() < 2:
        return Estimate(value=overall, low=None, high=None)
    low, high = np.percentile(resampled[np.isfinite(resampled)], (2.5, 97.5)).tolist()
    return Estimate(value=overall, low=low, high=high)
