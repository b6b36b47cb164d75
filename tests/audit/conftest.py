import json
import sys

import numpy as np
import pytest

from edge.commands.evaluate import main
from firmware_bridge.frames import from_unit
from firmware_bridge.simulator import Optics, SimulatedSkin


@pytest.fixture(scope="session")
def simulate():
    """Repeats as (repeat, frame, depth, A-line)."""

    def make(seed=0, frames=2, repeats=6, shape=(128, 160), dtype=np.uint8, **optics):
        skin = SimulatedSkin(shape, seed, Optics(**{"repeat_correlation": 0} | optics))
        return from_unit(np.stack([skin.scan(n, repeats).repeats for n in range(frames)], axis=1), dtype)

    return make


@pytest.fixture(scope="session")
def write_aligned(write_scan):
    return lambda path, repeats, **info: write_scan(path, repeats, repeats.mean(axis=0), **info)


@pytest.fixture(scope="session")
def box_blur(make_model):
    return make_model(
        "axes = Constant<value_ints=[1]>() wide = Unsqueeze(frames, axes) "
        "smooth = AveragePool<kernel_shape=[5,5], pads=[2,2,2,2]>(wide) clean = Squeeze(smooth, axes)"
    )


@pytest.fixture(scope="session")
def evaluate(tmp_path_factory):
    """Runs edge-eval here, by default on a sample of one, and returns its JSON. Bad input raises."""

    def run(*words):
        path = tmp_path_factory.mktemp("audit") / "audit.json"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["edge-eval", "--json", str(path), "--sample=1", *map(str, words)])
            code = main.__wrapped__()
        results = json.loads(path.read_text())
        assert code == (0 if results["passed"] else 1)
        return results

    return run


@pytest.fixture(scope="session")
def clinic(tmp_path_factory, simulate, write_aligned):
    """Three subjects at two sites."""
    folder = tmp_path_factory.mktemp("clinic")
    for seed, (subject, site) in enumerate([("ann", "arm"), ("ann", "cheek"), ("bo", "arm"), ("cy", "arm")]):
        write_aligned(
            folder / f"{subject}-{site}.h5", simulate(seed), subject=subject, site=site, pixel_um=(5, 10)
        )
    return folder


@pytest.fixture
def scan(clinic):
    return clinic / "bo-arm.h5"
