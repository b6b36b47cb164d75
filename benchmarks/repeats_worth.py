"""Checks the audit's worth on the simulator, where the speckle-free picture is known."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from edge.audit.blurs import Blur
from edge.audit.means import Group, SubjectMeans
from edge.audit.scoring import FIGURES, Scorer, Truths, pooled_figures
from edge.measures.metrics import mse
from edge.measures.regions import Patches
from edge.truth import TruthFrame, with_truth
from firmware_bridge.simulator import Optics, SimulatedSkin
from firmware_bridge.simulator.motion import STILL, MovingScan

SKINS = 8
Case = tuple[TruthFrame, np.ndarray]  # with its speckle-free picture
METHODS = {"light blur": Blur(1, 0.7), "heavy blur": Blur(2, 2)}


def repeated(correlation: float, repeats: int) -> Iterator[Case]:
    for seed in range(SKINS):
        looks = SimulatedSkin(seed=seed, optics=Optics(repeat_correlation=correlation)).scan(repeats=repeats)
        yield TruthFrame(0, looks.repeats, looks.repeats.mean(axis=0)), looks.clean


def neighbouring() -> Iterator[Case]:
    """Planes a pixel apart."""
    for seed in range(SKINS):
        volume = MovingScan(5, 1, hand=STILL, seed=seed)
        (frame,) = with_truth(volume, [2])
        yield frame, volume.looks(0, 2).clean


def compare(methods: Mapping[str, Callable[[np.ndarray], np.ndarray]], cases: Iterable[Case]) -> list[str]:
    """By method: the worth that the audit reports / the true one."""
    tally, group = SubjectMeans(FIGURES, pooled_figures), Group("", "")
    errors = dict.fromkeys(["input", *methods], 0.0)
    for frame, clean in cases:
        truths = Truths(frame)
        scorer = Scorer(truths, Patches())
        errors["input"] += mse(truths.input, clean[frame.region], truths.tissue)
        for name, method in methods.items():
            picture = method(frame.repeats[0])
            tally.add(name, group, scorer.figures(picture))
            errors[name] += mse(picture[frame.region], clean[frame.region], truths.tissue)
    reported = {name: tally.estimates(name, [group])["repeats_worth"]["value"] for name in methods}
    return [f"{reported[name]:.1f} / {errors['input'] / errors[name]:.1f}" for name in methods]


def main() -> None:
    cases = {
        "Six independent repeats": repeated(0, 6),
        "Two independent repeats": repeated(0, 2),
        "Six that share a tenth of their speckle": repeated(0.1, 6),
        "Six that share a fifth": repeated(0.2, 6),
        "Neighbouring frames": neighbouring(),
    }
    print(f"| Worth as reported / in truth | {' | '.join(METHODS)} |\n{'|---' * (1 + len(METHODS))}|")
    for name, frames in cases.items():
        print(f"| {name} | {' | '.join(compare(METHODS, frames))} |")


if __name__ == "__main__":
    main()
