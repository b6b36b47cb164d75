import importlib.util

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from edge import Denoiser  # noqa: E402
from edge.engines.runtimes import RUNTIMES  # noqa: E402
from edge.ort import import_onnxruntime  # noqa: E402
from firmware_bridge.simulator import SimulatedSkin  # noqa: E402
from quantize.fake import fake_quantized  # noqa: E402
from tests.models import untrained  # noqa: E402
from trainer.checkpoint import load_checkpoint  # noqa: E402

pytestmark = pytest.mark.usefixtures("small")
each_rival = pytest.mark.parametrize("name", ["small-tear", "small-dncnn", "small-unet", "small-swin-unet"])
FRAMES = SimulatedSkin((161, 270), seed=1).scan(repeats=2).repeats


@each_rival
@torch.no_grad()
def test_one_file_computes_the_network_at_every_size(name):
    network, scales, path = untrained(name)
    stock = import_onnxruntime().InferenceSession(path)
    engines = [Denoiser(path, runtime, threads=1) for runtime in RUNTIMES]
    bypassed = Denoiser(path, threads=1, float_reference=True)
    gaps = 0
    for frames in (FRAMES[:1, :16, :16], FRAMES[:, :17, :129], FRAMES):
        exact = network(torch.tensor(frames)).clamp(0, 1).numpy()
        with fake_quantized(network, scales):
            rounded = network(torch.tensor(frames)).clamp(0, 1).numpy()
        np.testing.assert_allclose(bypassed(frames), exact, atol=1e-5)
        results = stock.run(None, {"frames": frames})[0], *(engine(frames) for engine in engines), exact
        gaps += np.array([np.abs(clean - rounded).sum() for clean in results])
    # A value near a tie may round either way, so hold the gap to a share of what INT8 itself changes.
    # TEAR's attention spreads each such step over the whole frame.
    assert gaps[:-1].max() < (0.8 if name == "small-tear" else 0.1) * gaps[-1]


@each_rival
def test_the_file_gives_back_the_weights(name):
    network, _, path = untrained(name)
    torch.testing.assert_close(
        load_checkpoint(path).network.state_dict(), network.state_dict(), rtol=0, atol=0
    )


@each_rival
def test_the_fused_builder_refuses_them(name, run, tmp_path):
    refusal = run("edge-build", untrained(name)[2], "-o", tmp_path / "rival.fused", "--sm", 87, code=2)
    assert "LUSwin" in refusal.stderr
    assert not list(tmp_path.iterdir())


def test_tear_builds_with_tensorrt(run, tmp_path):
    if not importlib.util.find_spec("tensorrt_rtx"):
        pytest.skip("tensorrt-rtx is not installed")
    run(
        "edge-build",
        untrained("small-tear")[2],
        "-o",
        tmp_path / "tear.plan",
        "--sm",
        86,
        "--frame",
        "40x150",
    )
    assert (tmp_path / "tear.plan").stat().st_size > 500_000  # its weights alone are more
