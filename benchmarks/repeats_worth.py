"""Checks the audit's headline on the simulator, where the noise-free scene is known."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from edge import Denoiser
from edge.audit.baselines import Blur
from edge.audit.means import Group, SubjectMeans
from edge.audit.scoring import FIGURES, Scorer, Truths, pooled_figures
from edge.measures.metrics import mse
from edge.measures.regions import Patches
from edge.truth import TruthFrame
from firmware_bridge.simulator import Looks, Optics, SimulatedSkin, image

Method = tuple[Callable[[np.ndarray], np.ndarray], int]  # a picture from repeats, and how many it uses
METHODS: dict[str, Method] = {
    "average of 3": (lambda repeats: repeats[:3].mean(axis=0), 3),
    "light blur": (lambda repeats: Blur(1, 0.7)(repeats[0]), 1),
    "heavy blur": (lambda repeats: Blur(2, 2)(repeats[0]), 1),
}


def repeated(correlation: float, frames: int = 8) -> Iterator[Looks]:
    """Any two repeats are equally alike."""
    for seed in range(frames):
        yield SimulatedSkin(seed=seed, optics=Optics(repeat_correlation=correlation)).scan()


def neighbouring(frames: int = 8) -> Iterator[Looks]:
    """Six A-lines of an oversampled scan stand for six repeats, as in the public skin data."""
    for seed in range(frames):
        scene = SimulatedSkin(seed=seed).reflectivity(0).repeat(6, axis=1)
        wide = image(scene, Optics(psf_px=(1.2, 1.0)), 1, np.random.default_rng(seed))
        looks = np.stack([wide.repeats[0, :, first::6] for first in range(6)])
        yield Looks(looks, wide.clean.reshape(*looks.shape[1:], 6).mean(axis=2))


def compare(
    methods: Mapping[str, Method], scans: Iterable[Looks]
) -> tuple[float, dict[str, tuple[float, float]]]:
    """The correlation that the audit finds; and by method, the worth that it reports and the true one."""
    tally, group, found = SubjectMeans(FIGURES, pooled_figures), Group("", ""), []
    errors = dict.fromkeys(["input", *methods], 0.0)
    for looks in scans:
        truths = Truths(TruthFrame(0, looks.repeats, looks.repeats.mean(axis=0)))
        scorer = Scorer(truths, Patches(), truths.input)
        found.append(truths.repeat_correlation())
        errors["input"] += mse(truths.input, looks.clean, truths.tissue)
        for name, (make, repeats_used) in methods.items():
            picture = make(looks.repeats)
            tally.add(name, group, scorer.figures(picture, repeats_used))
            errors[name] += mse(picture, looks.clean, truths.tissue)
    reported = {name: tally.estimates(name, [group])["repeats_worth"]["value"] for name in methods}
    return float(np.mean(found)), {
        name: (reported[name] or np.nan, errors["input"] / errors[name]) for name in methods
    }


def main() -> None:
    with Denoiser() as denoise:
        methods = METHODS | {"shipped": (lambda repeats: denoise(repeats[0]), 1)}
        print("Worth as reported / in truth")
        print(f"| Repeats | Correlation found | {' | '.join(methods)} |\n{'|---' * (2 + len(methods))}|")
        cases = {f"speckle correlation {share}": repeated(share) for share in (0, 0.1, 0.2, 0.4)}
        for case, scans in (cases | {"neighbouring A-lines": neighbouring()}).items():
            found, worth = compare(methods, scans)
            cells = [f"{reported:.2f} / {true:.2f}" for reported, true in worth.values()]
            print(f"| {case} | {found:.2f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
