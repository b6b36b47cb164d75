"""What the model card promises, and the faults that other denoisers are known for."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edge import Denoiser
from edge.measures.metrics import grid_ratios, psnr
from edge.measures.planting import Feature, contrast_kept, find_spots
from edge.measures.regions import tissue_mask
from edge.models import SHIPPED
from firmware_bridge.simulator import Optics, SimulatedSkin, image
from firmware_bridge.source import content_hash
from tests.pairs import frames_of


@pytest.fixture(scope="module")
def denoise():
    with Denoiser() as denoiser:
        yield denoiser


def even_speckle(reflectivity, seed=0):
    return image(np.full((384, 512), reflectivity), Optics(), 1, np.random.default_rng(seed)).repeats[0]


@pytest.mark.parametrize(("folder", "least_db"), [("skin/test", 27.05), ("duke/test", 25.0)])
def test_accuracy_on_real_scans(denoise, oct_data, folder, least_db):
    assert np.mean([psnr(denoise(noisy), truth) for noisy, truth in frames_of(oct_data / folder)]) >= least_db


def test_it_records_what_it_saw(denoise, oct_data):
    for folder, seen in (("skin/train", True), ("skin/test", False), ("duke", False)):
        assert {content_hash(noisy) in denoise.model.seen for noisy, _ in frames_of(oct_data / folder)} == {
            seen
        }


@pytest.mark.parametrize("grey_levels", [-20, 20])
def test_small_features(denoise, oct_data, grey_levels):
    lesion, rng = Feature("lesion", 12, grey_levels), np.random.default_rng(0)
    for noisy, truth in frames_of(oct_data / "skin/test"):
        assert contrast_kept(denoise, noisy, lesion, find_spots(lesion, tissue_mask(truth), rng)) >= 0.85


def test_no_grid(denoise):
    for frame in (SimulatedSkin((384, 512), seed=5).scan().repeats[0], even_speckle(0), even_speckle(1)):
        np.testing.assert_allclose(list(grid_ratios(denoise(frame)).values()), 1, atol=0.1)


@pytest.mark.parametrize("rows_cut", [0, 2])
def test_no_grid_on_real_skin(denoise, oct_data, rows_cut):
    """These scans have steps of their own every eight rows. Cutting two rows moves them off our grid."""
    results = [denoise(noisy[rows_cut:]) for noisy, _ in frames_of(oct_data / "skin/test")]
    np.testing.assert_allclose(np.mean([list(grid_ratios(x).values()) for x in results], 0), 1, atol=0.1)


def test_anatomy_stays_in_place(denoise, oct_data):
    """The skin truth lies 0.4 pixel to the right of its input, and a model could learn to follow it."""
    period, alines = 24, 408
    wave = np.exp(2j * np.pi * np.arange(alines) / period)
    stripes = (0.04 * wave.real).astype(np.float32)
    for noisy, _ in frames_of(oct_data / "skin/test"):
        more, less = (denoise((noisy[:, :alines] + sign * stripes).clip(0, 1)) for sign in (1, -1))
        assert abs(np.angle(((more - less) * wave).sum())) / (2 * np.pi) * period < 0.1


def test_no_patchwork(denoise):
    clean = denoise(even_speckle(1))
    grain = np.abs(clean - cv2.blur(clean, (5, 5))).reshape(12, 32, 16, 32).mean((1, 3))
    assert grain.std() / grain.mean() < 0.12
    assert grain.max() / grain.min() < 1.8


def test_no_banding(denoise):
    ramp = np.add.outer(np.linspace(0, 3000, 200), np.linspace(10_000, 30_000, 300)).astype(np.uint16)
    np.testing.assert_allclose(denoise(ramp), ramp, atol=1)


def test_empty_frame(denoise):
    """At the scale of a small lesion, noise comes out no lumpier than it went in."""
    noise = even_speckle(0)
    before, after = (cv2.GaussianBlur(picture, (0, 0), 3) for picture in (noise, denoise(noise)))
    assert after.std() < 1.05 * before.std()
    assert np.abs(after - before.mean()).max() < 12 / 255
    assert not denoise(np.zeros((64, 64), np.uint8)).any()


@pytest.mark.parametrize("psf_px", [(0.4, 0.4), (1.2, 0.5), (1.6, 1.2)])
def test_correlated_speckle(denoise, psf_px):
    looks = SimulatedSkin((192, 256), seed=7, optics=Optics(psf_px)).scan(repeats=1)
    assert psnr(denoise(looks.repeats[0]), looks.clean) > psnr(looks.repeats[0], looks.clean) + 5


def test_the_file_suits_tensorrt():
    model = onnx.load(SHIPPED)
    onnx.checker.check_model(model, full_check=True)
    assert SHIPPED.stat().st_size < 4e6
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 20)]
    assert not any(b".py" in node.SerializeToString() for node in model.graph.node)  # no stack traces
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    quantizers = [node for node in model.graph.node if node.op_type.endswith("uantizeLinear")]
    assert len(quantizers) == 4 * 44  # Q and DQ, for the input and the weights of each linear layer
    for node in quantizers:
        scale, zero = (stored[name] for name in node.input[1:])
        assert (scale.astype(np.float16) > 0).all()
        assert (zero.dtype, zero.shape, zero.any()) == (np.int8, scale.shape, False)
        assert [(a.name, a.i) for a in node.attribute] == [("axis", int("weight" in node.name))]
