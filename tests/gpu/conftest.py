import functools
import sys

import numpy as np
import pytest

from edge import Denoiser
from edge.builders.engine import build_engine
from edge.engines.cuda import open_gpu
from edge.engines.gpu import grey_level_error
from firmware_bridge.frames import PROBE_SHAPE, to_unit
from firmware_bridge.simulator import SimulatedSkin
from tests.gpu.driver import Machine, no_gpu
from tests.gpu.tensorrt_double import tensorrt_double


@pytest.fixture
def plug_in(monkeypatch):
    """Gives this process a GPU double, and checks afterwards that nothing was left on it."""
    machines = []

    def plug(tensorrt=None, refuse=lambda graph: None, **options):
        machine = Machine(**options)
        if tensorrt:
            machine.modules["tensorrt"] = tensorrt_double(machine, tensorrt, refuse)
        for name, module in machine.modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        open_gpu.cache_clear()
        machines.append(machine)
        return machine

    yield plug
    open_gpu.cache_clear()
    for machine in machines:
        assert (machine.depth, machine.graphs, machine.memory.blocks.keys() - machine.pinned) == (
            0,
            set(),
            set(),
        )


@pytest.fixture(scope="session")
def fused(tmp_path_factory):
    """Builds a fused engine as on a machine with no GPU, once for all tests."""
    pytest.importorskip("triton")

    @functools.cache
    def build(model="shipped", precision="int8", sm=87):
        path = tmp_path_factory.mktemp("engine") / "model.fused"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("edge.builders.engine.open_gpu", no_gpu)
            build_engine(str(model), path, [PROBE_SHAPE], precision, sm)
        return path

    return build


@pytest.fixture(scope="session")
def toy():
    """A LUSwin of two layers, which compiles and runs in no time."""
    return one_level("toy", 32, 1, 2, "relu")


@pytest.fixture(scope="session")
def wide():
    """The first level of b3 and c64. Their other levels have kernels like c32's."""
    return one_level("wide", 64, 2, 4, "gelu")


def one_level(name, dim, *layer):
    pytest.importorskip("torch")
    from tests.models import untrained
    from trainer.networks import NETWORKS
    from trainer.networks.luswin import LUSwin, LUSwinConfig

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(NETWORKS, name, lambda: LUSwin(LUSwinConfig(dim, 1, *layer)))
        return untrained(name)[2]


@pytest.fixture(scope="session")
def skin():
    return functools.cache(lambda *shape: SimulatedSkin(shape, seed=5).scan(repeats=1).repeats[0])


@pytest.fixture(scope="session")
def assert_matches():
    """FP16 must match the float model closely. INT8 may stray from its model about as far as that does from
    the float one, since any small difference tips some roundings."""

    def check(clean, frame, model, precision="int8"):
        assert (clean.shape, clean.dtype) == (frame.shape, frame.dtype)
        with (
            Denoiser(model, "onnxruntime", threads=1) as rounded,
            Denoiser(model, "onnxruntime", threads=1, float_reference=True) as exact,
        ):
            expected = exact_result = exact(to_unit(frame))
            if precision == "int8":
                expected = rounded(to_unit(frame))
        allowed = np.hypot(
            0.05 + 1.5 * grey_level_error(expected, exact_result), 0.31 * (frame.dtype == np.uint8)
        )
        assert grey_level_error(to_unit(clean), expected) < allowed
        assert 255 * np.abs(to_unit(clean) - expected).max() < 10 * allowed
        assert grey_level_error(to_unit(frame), expected) > 5 * allowed, "the model must change this frame"

    return check
