"""Recordings as the input of the file commands."""

import h5py
import numpy as np
import pytest

from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from tests.files.samples import read_all, save_hdf5, save_segment, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)


@pytest.mark.parametrize("profiled", [False, True])
def test_a_profile_is_applied_to_a_recording_once(tmp_path, profiled):
    segment = save_segment(tmp_path / "0001/0001-00001.h5", STACK if profiled else STACK >> 4, profiled)
    for path in (segment, segment.parent, tmp_path):
        np.testing.assert_allclose(read_all(path, "bits = 12"), [STACK], atol=16)


@pytest.mark.parametrize("place", ["0001/clean.h5", "clean.h5"])
def test_a_result_among_the_segments_is_no_more_frames(tmp_path, place):
    folder = save_segment(tmp_path / "0001/0001-00001.h5", STACK).parent
    save_hdf5(tmp_path / place, {"model_id": "m"}, repeats=STACK[None], denoised=STACK)
    for path in (folder, tmp_path):
        np.testing.assert_array_equal(read_all(path), [STACK])
    other = save_hdf5(folder / "other.h5", repeats=STACK[None])
    assert find_scans(folder) == [folder, other]


def test_a_recording_that_is_open_elsewhere_is_still_one(tmp_path):
    segment = save_segment(tmp_path / "0001/0001-00001.h5", STACK, valid=4)
    with h5py.File(segment), open_source(segment) as recording:
        assert recording.frame_count == 4
