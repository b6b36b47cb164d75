import numpy as np
import pytest

from benchmarks.alignment import realigned
from edge.measures.metrics import psnr
from firmware_bridge.simulator import SimulatedSkin


@pytest.mark.parametrize("offset", [0, 3])
def test_it_finds_a_displaced_truth_and_moves_it_back_unsmoothed(offset):
    looks = SimulatedSkin(seed=0).scan()
    truth = looks.repeats[1:].mean(0)
    moved, found = realigned(looks.repeats[0], np.roll(truth, offset, 0))
    assert found == pytest.approx(offset, abs=0.3)
    assert psnr(moved[8:-8, 8:-8], truth[8:-8, 8:-8]) > 40
    assert np.isin(moved, truth).all()
