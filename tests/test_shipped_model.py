"""The faults that other denoisers are known for, in both models. benchmarks/checks has their real figures."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edge import Denoiser
from edge.engines.runtimes import FASTEST
from edge.grain import mix_grain
from edge.graph.weights import LARGEST_WEIGHT, Weights, round_weights
from edge.measures.metrics import grid_ratios, psnr
from edge.models import NAMED
from firmware_bridge.readers import open_source
from firmware_bridge.simulator import Optics, SimulatedSkin, image
from firmware_bridge.source import content_hash


@pytest.fixture(scope="module", params=NAMED)
def denoise(request):
    with Denoiser(request.param) as denoiser:
        yield denoiser


def even_speckle(reflectivity, seed=0):
    return image(np.full((384, 512), reflectivity), Optics(), 1, np.random.default_rng(seed)).repeats[0]


def test_it_records_what_it_saw(denoise, oct_data):
    for pattern, seen in (("skin/train/*", True), ("skin/test/*", False), ("sparse/*", False)):
        found = set()
        for path in oct_data.glob(f"{pattern}.h5"):
            with open_source(path) as scan:
                found |= {content_hash(frame) in denoise.model.seen for frame in scan.inputs()}
        assert found == {seen}


@pytest.mark.parametrize("grain", [1 / 6, 0])
def test_no_grid(denoise, grain):
    """Steps across its lines exceed the others by under a tenth, or by under a tenth of a grey level."""
    skins = [SimulatedSkin((384, 512), seed).scan(repeats=1).repeats[0] for seed in range(3)]
    for frames in (skins, [even_speckle(0)], [even_speckle(1)]):
        pictures = [mix_grain(frame, denoise(frame), grain) for frame in frames]
        excess = np.mean([list(grid_ratios(picture).values()) for picture in pictures], 0).max() - 1
        assert excess < 0.1 or excess * np.abs(np.diff(pictures)).mean() < 0.1 / 255


def test_no_patchwork(denoise):
    clean = denoise(even_speckle(1))
    grain = np.abs(clean - cv2.blur(clean, (5, 5))).reshape(12, 32, 16, 32).mean((1, 3))
    assert grain.std() / grain.mean() < 0.12
    assert grain.max() / grain.min() < 1.8


def test_no_banding(denoise):
    ramp = np.add.outer(np.linspace(0, 3000, 384), np.linspace(10_000, 60_000, 512)).astype(np.uint16)
    np.testing.assert_allclose(denoise(ramp), ramp, atol=1)


def test_empty_frame(denoise):
    """At the scale of a small lesion, noise comes out no lumpier than it went in."""
    noise = even_speckle(0)
    before, after = (cv2.GaussianBlur(picture, (0, 0), 3) for picture in (noise, denoise(noise)))
    assert after.std() < 1.05 * before.std()
    assert np.abs(after - before.mean()).max() < 12 / 255
    assert not denoise(np.zeros(noise.shape, np.uint8)).any()


@pytest.mark.parametrize("psf_px", [(0.4, 0.4), (1.2, 0.5), (1.6, 1.2)])
def test_correlated_speckle(denoise, psf_px):
    looks = SimulatedSkin((384, 512), seed=7, optics=Optics(psf_px)).scan(repeats=1)
    assert psnr(denoise(looks.repeats[0]), looks.clean) > psnr(looks.repeats[0], looks.clean) + 10


@pytest.mark.parametrize("shape", [(16, 16), (33, 130)])
def test_both_runtimes_give_the_same_picture(denoise, shape):
    if FASTEST == "onnxruntime":
        pytest.skip("onnxruntime is the only runtime here")
    frame = SimulatedSkin((64, 160), seed=3).scan(repeats=1).repeats[0][-shape[0] :, : shape[1]]
    with Denoiser(denoise.path, "onnxruntime") as other:  # values near a tie may round either way
        assert np.abs(denoise(frame) - other(frame)).mean() < 0.2 / 255


@pytest.mark.parametrize(("name", "linear_layers"), [("shipped", 44), ("shipped-fast", 10)])
def test_the_file_suits_every_runtime(name, linear_layers):
    model = onnx.load(NAMED[name])
    onnx.checker.check_model(model, full_check=True)
    assert NAMED[name].stat().st_size < 4e6
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 20)]
    assert not any(b".py" in node.SerializeToString() for node in model.graph.node)  # no stack traces
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    quantizers = [node for node in model.graph.node if node.op_type.endswith("uantizeLinear")]
    assert (
        len(quantizers) == 4 * linear_layers
    )  # Q and DQ, for the input and the weights of each linear layer
    for node in quantizers:
        scale, zero = (stored[name] for name in node.input[1:])
        assert (scale.astype(np.float16) > 0).all()
        assert (zero.dtype, zero.shape, zero.any()) == (np.int8, scale.shape, False)
        assert [(a.name, a.i) for a in node.attribute] == [("axis", int("weight" in node.name))]
    weights = Weights(model)
    for scale in (name for name in weights if name.endswith(".weight_scale")):
        assert (
            np.abs(round_weights(weights[scale.removesuffix("_scale")], weights[scale])).max()
            == LARGEST_WEIGHT
        )
