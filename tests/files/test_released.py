"""Files that release 0.1 wrote, from the frames below, with a model that gives the negative."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from firmware_bridge.profile import Profile, load_profile
from firmware_bridge.readers import open_source
from firmware_bridge.source import ScanInfo
from tests.files.samples import read_all, save_npy

RELEASED = Path(__file__).parents[1] / "released/files"
FRAMES = (np.arange(6 * 16 * 20).reshape(6, 16, 20) * 7919 % 65536).astype(np.uint16)


def test_a_scan_and_its_result():
    np.testing.assert_array_equal(read_all(RELEASED / "scan.h5"), [FRAMES[:3], FRAMES[3:]])
    np.testing.assert_array_equal(read_all(RELEASED / "result.h5"), [FRAMES[:3]])
    with open_source(RELEASED / "scan.h5") as scan, open_source(RELEASED / "result.h5") as result:
        assert scan.info == result.info == ScanInfo("Zoë", "arm", (30, 70), (4, 10), profiled=True)
        np.testing.assert_array_equal(result.read_denoised(2), ~FRAMES[2])


def test_a_recording():
    np.testing.assert_array_equal(read_all(RELEASED / "0001"), [FRAMES[::2], FRAMES[1::2]])
    with open_source(RELEASED / "0001") as recording:
        assert recording.info == ScanInfo("Zoë", "arm", pixel_um=(4, 10))


def test_a_drafted_profile():
    assert load_profile(RELEASED / "scanner.toml") == Profile(
        "db", (30, 70), axes=("depth", "aline", "frame")
    )


@pytest.mark.parametrize("name", ["result.npy", "result.tif", "result.png"])
def test_results_still_name_their_model(name):
    with open_source(RELEASED / name) as result:
        assert result.info == ScanInfo(denoised_by="10c0c496-foreign")
        np.testing.assert_array_equal(result.read(0, 0), ~FRAMES[0])


@pytest.mark.parametrize("name", ["result.npy", "result.tif", "result.png", "result.h5", "scan.h5"])
def test_only_results_may_be_replaced(tmp_path, edge_denoise, name):
    shutil.copy(RELEASED / name, tmp_path)
    edge_denoise(save_npy(tmp_path / "in.npy", FRAMES[1]), name, code=2 if name == "scan.h5" else 0)
    is_kept = (tmp_path / name).read_bytes() == (RELEASED / name).read_bytes()
    assert is_kept == (name == "scan.h5")
