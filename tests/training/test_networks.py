import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge import Denoiser
from firmware_bridge.simulator import SimulatedSkin
from quantize.fake import fake_quantize, fake_quantized, weight_scales
from tests.models import untrained
from trainer.checkpoint import load_checkpoint
from trainer.networks import build_network
from trainer.networks.geometry import tiling

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "millions"), [("c64", 11.922), ("c48", 6.726), ("c32", 3.013), ("b3", 2.985)]
)
def test_published_sizes(name, millions):
    network = build_network(f"{name}-paper")
    assert sum(weight.numel() for weight in network.parameters()) / 1e6 == pytest.approx(millions, rel=0.01)
    assert network(torch.zeros(1, 21, 38)).shape == (1, 21, 38)


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([(8, 0), (8, 4), (2, 0)]))
def test_tables_cut_a_mirrored_grid_into_tiles(rows, columns, tile_and_shift):
    tile, shift = tile_and_shift
    grid = np.arange(rows * columns).reshape(rows, columns)
    padded = np.pad(grid, [(shift, -(side + shift) % tile) for side in grid.shape], "symmetric")
    expected = padded.reshape(len(padded) // tile, tile, -1, tile).swapaxes(1, 2).ravel()
    tokens, slots = tiling(rows, columns, tile, shift, CPU)
    np.testing.assert_array_equal(tokens, expected)
    np.testing.assert_array_equal(tokens[slots], grid.ravel())


def test_aligned_not_padded():
    assert len(tiling(16, 24, 8, 0, CPU)[0]) == 16 * 24


def test_fake_quantization_rounds_half_to_even_and_saturates():
    values = torch.tensor([0.25, 0.75, -1.25, 100, -100])
    assert fake_quantize(values, 0.5).tolist() == [0, 1, -1, 63.5, -64]


def test_weights_use_seven_bits():
    weight = torch.randn(8, 32, generator=torch.manual_seed(0))
    assert (weight / weight_scales(weight)[:, None]).round().abs().amax(1).tolist() == [63] * 8


@pytest.mark.parametrize("name", ["c32", "b3"])
@torch.no_grad()
def test_one_file_is_the_int8_model_the_float_model_and_the_checkpoint(name):
    network, scales, path = untrained(name)
    frames = torch.from_numpy(SimulatedSkin((45, 70)).scan(repeats=2).repeats)
    plain = network(frames).clamp(0, 1)
    with fake_quantized(network, scales):
        quantized = network(frames).clamp(0, 1)
    cost = (quantized - plain).std().item()

    (stock,) = onnxruntime.InferenceSession(path).run(None, {"frames": frames.numpy()})
    with Denoiser(path) as int8, Denoiser(path, float_reference=True) as reference:
        assert (stock - quantized.numpy()).std() < cost
        assert (int8(frames.numpy()) - quantized.numpy()).std() < cost
        np.testing.assert_allclose(reference(frames.numpy()), plain, atol=1e-5)
    assert torch.equal(load_checkpoint(path).network(frames).clamp(0, 1), plain)
