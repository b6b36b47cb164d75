"""A machine with a GPU checks both engines with: pytest tests/gpu/test_on_gpu.py -s"""

import shutil
from contextlib import closing
from itertools import product

import numpy as np
import pytest

from edge import Denoiser, jetson
from edge.engines.cuda import open_gpu
from edge.engines.fused import FusedEngine
from edge.engines.plan import import_tensorrt
from edge.gpu_setup import cure_for_tensorrt
from edge.models import NAMED
from firmware_bridge.frames import PROBE_SHAPE, from_unit
from tests.models import untrained

SKIN_SHAPE = (352, 424)


@pytest.fixture
def gpu():
    """Where there is a driver nothing is skipped: a missing library fails, with its cure."""
    if not (jetson.release() or shutil.which("nvidia-smi")):
        pytest.skip("this machine has no NVIDIA driver")
    return open_gpu()


@pytest.mark.parametrize("suffix", [".fused", ".plan"])
@pytest.mark.parametrize(
    ("name", "precision"), [*product(NAMED, ("int8", "fp16")), ("c32", "int8"), ("b3", "int8")]
)
def test_engines_match_their_models(name, precision, suffix, gpu, run, skin, assert_matches, tmp_path):
    if suffix == ".plan" and import_tensorrt().__name__ == "tensorrt_rtx" and gpu.sm in (87, 90):
        pytest.fail(f"TensorRT-RTX does not run on this GPU. Run: {cure_for_tensorrt('')}")
    model = NAMED.get(name) or untrained(name)[2]
    engine = tmp_path / f"model{suffix}"
    sizes = ("--frame", "300x600", "--frame", "352x424")
    print(run("edge-build", model, "-o", engine, "--precision", precision, *sizes, timeout=3600).stdout)
    with Denoiser(engine) as denoiser:
        for shape in denoiser.frame_shapes or [PROBE_SHAPE, SKIN_SHAPE, (16, 16), (1021, 67)]:
            for dtype in ("uint8", "uint16", "float32"):
                frame = from_unit(skin(*shape), dtype)
                clean = denoiser(frame)
                assert_matches(clean, frame, model, precision)
                for _ in range(100):  # a race or a stale buffer would show here
                    denoiser(frame[::-1])
                    np.testing.assert_array_equal(denoiser(frame), clean)
    if suffix == ".fused":
        with closing(FusedEngine(engine)) as fused:
            print(f"GPU time: {fused.gpu_ms():.3f} ms alone, {fused.gpu_ms(saturated=True):.3f} ms saturated")
