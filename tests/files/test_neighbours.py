"""edge-denoise --compound and --merge-repeats, against the Denoiser on each volume by itself."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from edge import Denoiser
from firmware_bridge.frames import from_unit
from firmware_bridge.readers import open_source
from firmware_bridge.simulator import SimulatedSkin
from tests.files.samples import read_all, save_npy, save_segment

SKIN = SimulatedSkin((96, 128))
LOOKS = from_unit(SKIN.scan(0, 6).repeats, np.uint16)  # alike enough to be compounded, wherever they lie
VOLUMES = LOOKS.reshape(2, 3, 96, 128)


@pytest.fixture(scope="module")
def apart(negative):
    with Denoiser(negative, "onnxruntime", compound=3) as denoiser:
        each = np.stack([denoiser(volume) for volume in VOLUMES])
        assert (denoiser(LOOKS)[2] != each[0, 2]).mean() > 0.5
    return each


def test_files_are_never_mixed(tmp_path, edge_denoise, apart):
    (tmp_path / "in").mkdir()
    for index, volume in enumerate(VOLUMES):
        save_npy(tmp_path / f"in/{index}.npy", volume)
    for output in ("out", "joined.npy"):
        edge_denoise("in", output, "--compound", 3)
    np.testing.assert_array_equal([np.load(f"out/{index}.npy") for index in range(2)], apart)
    np.testing.assert_array_equal(np.load("joined.npy"), np.concatenate(apart))


def test_a_file_to_each_frame(tmp_path, edge_denoise, probe_import, apart):
    (tmp_path / "in").mkdir()
    for index, frame in enumerate(VOLUMES[0]):
        save_npy(tmp_path / f"in/{index}.npy", frame)
    assert "nothing is compounded" in edge_denoise("in", "out", "--compound", 3, "--format", "png")
    with open_source("out/1.png") as result:
        assert result.info.compound == 1
        np.testing.assert_array_equal(result.read(0, 0), ~LOOKS[1])
    assert "join them with probe-import" in edge_denoise("in", "out.npy", "--compound", 3, code=2)
    probe_import("in")
    edge_denoise("scan.h5", "out.npy", "--compound", 3)
    np.testing.assert_array_equal(np.load("out.npy"), apart[0])


def test_volumes_are_never_mixed(tmp_path, edge_denoise, probe_import, apart):
    tifffile.imwrite("a.tif", VOLUMES, imagej=True, metadata={"axes": "TZYX"})
    save_segment(tmp_path / "0001-00001.h5", LOOKS, volumes=[0, 0, 0, 1, 1, 1])
    probe_import("a.tif")
    edge_denoise("a.tif", "result.h5")
    for source in ("a.tif", "scan.h5", "result.h5", "0001-00001.h5"):
        edge_denoise(source, "out.npy", "--compound", 3)
        np.testing.assert_array_equal(np.load("out.npy").reshape(apart.shape), apart)


def test_interleaved_repeats_are_volumes_of_their_own(tmp_path, edge_denoise, apart):
    save_npy(tmp_path / "a.npy", VOLUMES.swapaxes(0, 1).reshape(LOOKS.shape))
    Path("p.toml").write_text('repeats = 2\nrepeat_order = "consecutive"')
    edge_denoise("a.npy", "out.npy", "--compound", 3, "--profile", "p.toml")
    np.testing.assert_array_equal(np.load("out.npy"), apart.swapaxes(0, 1).reshape(LOOKS.shape))


def test_merged_repeats(tmp_path, edge_denoise):
    save_npy(tmp_path / "a.npy", LOOKS)
    assert "nothing to merge" in edge_denoise("a.npy", "mean.tif", "--merge-repeats", code=2)
    Path("p.toml").write_text('repeats = 3\nrepeat_order = "consecutive"')
    for output in ("mean.tif", "mean.h5"):
        edge_denoise("a.npy", output, "--merge-repeats", "--grain", 1, "--profile", "p.toml")
        with open_source(output) as result:
            assert (result.info.merged, result.info.grain, result.frame_count) == (3, 1, 2)
    mean = VOLUMES.mean(1)
    assert np.abs(tifffile.imread("mean.tif") - mean).mean() < 0.5 * np.abs(VOLUMES[:, 0] - mean).mean()
    np.testing.assert_array_equal(read_all("mean.h5"), [VOLUMES[:, 0]])
