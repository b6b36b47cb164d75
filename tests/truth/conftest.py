import numpy as np
import pytest

from firmware_bridge.simulator.motion import Hand, MovingScan
from tests.scenes import SMALL, pixels_of


@pytest.fixture(scope="session")
def shaken():
    """Four repeats of three frames, moved but in the same planes. Copy it before changing it."""
    repeats = pixels_of(MovingScan(3, 4, SMALL, Hand(0, 5, 1.5, 1), seed=1))
    repeats.flags.writeable = False
    return repeats


@pytest.fixture(scope="session")
def noise():
    return np.random.default_rng(0).integers(40, 120, SMALL, np.uint8)
