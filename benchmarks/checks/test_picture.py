"""What the model card promises on real data."""

import os
from pathlib import Path

import pytest

from benchmarks.picture import Picture, blurred
from edge import Denoiser

LEAST = {"clinical": 0.1, "sparse": 0.3, "retina": 26.85, "small lesion": 0.5}
LEAST_FAST = {"clinical": 0.0, "sparse": 0.2, "retina": 26.8}
MOST = {"speckle left": 0.22, "speckle left, oversampled": 0.22, "lean": 0.03, "grid": 1.1}
LIMITS = {
    "shipped": (LEAST | {"dark lesion": 0.8, "bright lesion": 0.8}, MOST | {"false spots": 5}),
    "shipped-fast": (LEAST_FAST | {"dark lesion": 0.75, "bright lesion": 0.75}, MOST | {"false spots": 10}),
}


@pytest.fixture(scope="module")
def picture():
    if not Path(folder := os.environ.get("OCT_DATA", "no-data")).is_dir():
        pytest.skip("OCT_DATA does not name the public OCT data")
    return Picture(Path(folder))


def misses(figures, least, most):
    low = {name for name, limit in least.items() if not figures[name] >= limit}
    return {name: figures[name] for name in low | {name for name in most if not figures[name] <= most[name]}}


@pytest.mark.parametrize("name", LIMITS)
def test_a_shipped_model_keeps_its_promises(picture, name):
    with Denoiser(name) as denoise:
        assert misses(picture.figures(denoise), *LIMITS[name]) == {}


def test_a_light_blur_does_not(picture):
    missed = misses(picture.figures(lambda frame: blurred(frame, 1, 1)), *LIMITS["shipped"])
    assert {"clinical", "speckle left", "false spots"} <= set(missed)
