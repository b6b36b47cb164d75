import json
from dataclasses import asdict

import h5py
import numpy as np
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.readers.scans import Scan, create_scan
from firmware_bridge.source import ScanInfo
from tests.files.samples import in_db, read_all, save_hdf5, speckle

REPEATS = speckle(2, 3, 20, 24, dtype=np.uint16)
TRUTH = REPEATS.mean(0)


def test_attributes_as_anyone_writes_them(tmp_path):
    attributes = {"subject": 17, "site": np.bytes_("pört".encode()), "pixel_um": np.float32([[4], [10]])}
    with Scan(save_hdf5(tmp_path / "a.h5", attributes | {"simulated": "False"}, repeats=REPEATS)) as scan:
        assert scan.info == ScanInfo("17", "pört", pixel_um=(4, 10))
        assert json.loads(json.dumps(asdict(scan.info)))["pixel_um"] == [4, 10]


def test_info_survives_the_round_trip(tmp_path, write_scan):
    info = ScanInfo("p1", "arm", (30.0, 70.0), (4.0, 10.0), True, True, "model")
    with open_source(write_scan(tmp_path / "a.h5", REPEATS, **asdict(info))) as scan:
        assert scan.info == info


def test_big_endian_compressed_pixels(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("repeats", data=REPEATS.astype(">u2"), chunks=(2, 2, 7, 9), compression="gzip")
    np.testing.assert_array_equal(read_all(tmp_path / "a.h5"), REPEATS)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "u2", "i8"])
def test_truth_is_on_the_scale_of_the_repeats(tmp_path, dtype):
    with Scan(save_hdf5(tmp_path / "a.h5", repeats=REPEATS, truth=TRUTH.astype(dtype))) as scan:
        assert scan.read_truth(1).dtype == np.float32
        np.testing.assert_allclose(scan.read_truth(1), TRUTH[1] / 65535, atol=1e-5)


def test_a_profile_is_applied_once(tmp_path, write_scan):
    profile = Profile(values="db", window_db=(30, 70), axes=("aline", "depth"), repeats=3)
    fresh = save_hdf5(tmp_path / "a.h5", repeats=in_db(REPEATS, 30, 70), truth=in_db(TRUTH, 30, 70))
    done = write_scan(tmp_path / "b.h5", REPEATS, TRUTH, profiled=True, window_db=(30, 70))
    for path in (fresh, done):
        with open_source(path, profile) as scan:
            assert (scan.info.profiled, scan.info.window_db) == (True, (30, 70))
            np.testing.assert_array_equal(scan.read(1, 2), REPEATS[1, 2])
            np.testing.assert_allclose(scan.read_truth(2), TRUTH[2] / 65535, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"repeats": REPEATS[0]}, "with the axes"),
        ({"repeats": REPEATS[:, :0]}, "no frames"),
        ({"repeats": REPEATS[..., :8]}, "16 to 4096"),
        ({"repeats": in_db(REPEATS, 30, 70)}, 'values = "db"'),
        ({"repeats": REPEATS.astype(int)}, r"range = \[0, 65535\]"),
        ({"truth": TRUTH[:2]}, r"truth of shape \(3, 20, 24\)"),
        ({"truth": TRUTH / 65535}, "on the scale of the repeats"),
        ({"truth": TRUTH * 255}, "on the scale of the repeats"),
        ({"truth": TRUTH * np.nan}, "truth of .* frame 0, has NaN at depth 0"),
        ({"attributes": {"format": 2}}, "newer release"),
        ({"attributes": {"window_db": "wide"}}, "window_db = wide"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    path = save_hdf5(tmp_path / "a.h5", **{"repeats": REPEATS, "truth": TRUTH} | content)
    with pytest.raises(UserError, match=message), open_source(path) as scan:
        scan.read(0, 0)
        scan.read_truth(0)


def test_a_file_cut_short(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", repeats=REPEATS)
    path.write_bytes(path.read_bytes()[:-100])
    for opener in (Scan, open_source):
        with pytest.raises(UserError, match="cut short"):
            opener(path)


def test_a_scan_too_large_for_its_disk_is_refused_at_once(tmp_path):
    huge = create_scan(tmp_path / "a.h5", ScanInfo(), 1000, 10**6, (4096, 4096), np.uint8)
    with pytest.raises(UserError, match="Make room"), huge:
        pass
    assert not list(tmp_path.iterdir())


def test_find_scans(tmp_path):
    with pytest.raises(UserError, match="no files of frames"):
        find_scans(tmp_path)
    (tmp_path / "deep").mkdir()
    for name in ("a.H5", "deep/b.hdf5", ".draft.h5", "notes.txt"):
        (tmp_path / name).touch()
    assert find_scans(tmp_path) == [tmp_path / "a.H5", tmp_path / "deep/b.hdf5"]
