"""All of the plugin that needs no napari. `in_viewer.py` has the rest."""

import gc
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from edge import Denoiser
from edge.napari_plugin.denoising import LayerOptions, denoise_layer
from edge.napari_plugin.frames import LazyFrames
from edge.napari_plugin.reader import INFO, RUNS, find_reader, read_layers
from firmware_bridge.errors import UserError
from firmware_bridge.source import ScanInfo

REPEATS = np.random.default_rng(0).integers(60, 160, (2, 5, 32, 48), np.uint8)


def denoised(data, metadata=None, **settings):
    steps = denoise_layer(data, metadata or {}, LayerOptions(**settings))
    try:
        while True:
            assert 0 < next(steps) <= 1
    except StopIteration as end:
        return end.value


@pytest.mark.parametrize(
    "key", [1, (1, -1), np.s_[:, 1:4, 7], np.s_[0, ::-1, :, 3], np.s_[1, 2, 3, 4], np.s_[:0]]
)
def test_lazy_frames_index_as_an_array_does(key):
    lazy = LazyFrames(lambda repeat, frame: REPEATS[repeat, frame], REPEATS.shape, REPEATS.dtype)
    assert np.array_equal(lazy[key], REPEATS[key])


def test_a_scan_opens_to_scale_and_closes_with_its_layers(write_scan, tmp_path):
    path = write_scan(tmp_path / "arm.h5", REPEATS, REPEATS[1], pixel_um=(5, 10), simulated=True)
    (raw, options, _), (truth, truth_options, _) = find_reader(str(path))(str(path))
    assert np.array_equal(raw, REPEATS) and np.allclose(truth, REPEATS[1] / 255)
    assert (options["name"], truth_options["name"]) == ("arm (simulated)", "arm truth (simulated)")
    assert (options["scale"], options["units"]) == ([1, 1, 5, 10], ["pixel", "pixel", "um", "um"])
    with pytest.raises(OSError):
        h5py.File(path, "r+")
    del raw, truth
    gc.collect()
    h5py.File(path, "r+").close()


def test_other_folders_are_left_to_other_plugins(tmp_path):
    assert find_reader(str(tmp_path)) is None


def test_repeats_and_volumes_are_never_compounded_with_each_other(passthrough):
    result = denoised(
        REPEATS, {INFO: ScanInfo(), RUNS: [range(2), range(2, 5)]}, engine=passthrough, compound=3
    )
    with Denoiser(passthrough, compound=3) as denoiser:
        expected = [[*denoiser(volume[:2]), *denoiser(volume[2:])] for volume in REPEATS]
        assert not np.array_equal(expected[0], denoiser(REPEATS[0]))
    assert np.array_equal(result.pixels, expected)
    assert result.metadata[INFO].compound == 3


def test_grain_and_a_single_frame(negative):
    frame = REPEATS[0, 0]
    assert np.array_equal(denoised(frame, engine=negative).pixels, ~frame)
    assert np.array_equal(denoised(frame, engine=negative, grain=1).pixels, frame)


def test_a_profile_sets_a_labs_axes_and_scale(negative, tmp_path):
    profile = tmp_path / "scanner.toml"
    profile.write_text('bits = 12\naxes = ["aline", "depth", "frame"]')
    volume = REPEATS[0].T.astype(np.uint16) * 16
    assert np.allclose(denoised(volume, engine=negative, profile=profile).pixels, 4095 - volume, atol=1)


def test_a_profile_is_not_applied_to_a_scan_twice(negative, write_scan, tmp_path):
    profile = tmp_path / "scanner.toml"
    profile.write_text("range = [50, 170]")
    ((raw, options, _),) = read_layers(str(write_scan(tmp_path / "arm.h5", REPEATS[:1], profiled=True)))
    assert np.array_equal(
        denoised(raw, options["metadata"], engine=negative, profile=profile).pixels, ~REPEATS[0]
    )


def test_a_layer_is_doubted_as_its_file_would_be(passthrough):
    with pytest.raises(UserError, match="bits = 12"):
        denoised(REPEATS[0].astype(np.uint16) * 16, engine=passthrough)
    linear = np.clip(REPEATS[0, 0] // 40, 1, 255)
    linear[0, 0] = 255
    (doubt,) = denoised(linear, engine=passthrough).doubts
    assert "linear" in doubt
    assert denoised(REPEATS, engine=passthrough).doubts == []


def test_a_layer_beyond_memory_is_refused_at_once():
    with pytest.raises(UserError, match="edge-denoise"):
        denoised(SimpleNamespace(shape=(10**8, 300, 600), ndim=3, dtype=np.uint8))
