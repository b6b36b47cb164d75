"""The format: what is written comes back, to our reader and to plain h5py."""

import itertools
import os
import shutil

import h5py
import numpy as np
import pytest

from edge.recorder import segment
from edge.recorder.archive import Acquisition, Archive
from firmware_bridge.errors import UserError
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.readers.recordings import HEADER, Kind, Recording, is_recording
from firmware_bridge.source import ScanInfo
from tests.cart.rig import numbered

INFO = ScanInfo("Zoë", "left forearm", window_db=(10.0, 50.0), pixel_um=(4.0, 8.0), profiled=True)


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Records frame n at the nth (volume, position, repeat), about five to a segment."""

    def write(places, repeats=1, info=INFO, dtype=np.uint8, finish=True):
        kind = Kind((32, 48), np.dtype(dtype).str, repeats, info, "model-17", False)
        monkeypatch.setattr(segment, "SEGMENT_BYTES", 5 * segment.frame_bytes(kind))
        archive, acquisition = Archive(tmp_path), Acquisition(kind)
        for number, place in enumerate(places):
            header = np.array([(7, number, 0, 0, *place, number % 2)], HEADER)
            clean = numbered(1000 + number, dtype=dtype) if number % 2 else None
            archive.write(acquisition, numbered(number, dtype=dtype), clean, header)
        if finish:
            archive.close()
        return acquisition.folder

    return write


def in_a_row(count):
    return [(0, position, 0) for position in range(count)]


def assert_holds(recording, groups):
    assert (recording.frame_count, recording.repeat_count) == np.shape(groups)
    for (frame, repeat), number in np.ndenumerate(groups):
        np.testing.assert_array_equal(recording.read(repeat, frame), numbered(number, dtype=recording.dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_segments_are_plain_scan_files(record, dtype):
    folder = record(in_a_row(7), dtype=dtype)
    assert sorted(path.name for path in folder.iterdir()) == ["0001-00001.h5", "0001-00002.h5"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.iterdir()])
    with h5py.File(folder / "0001-00002.h5") as file:
        np.testing.assert_array_equal(file["repeats"], [[numbered(n, dtype=dtype) for n in (5, 6)]])
        np.testing.assert_array_equal(file["denoised"], [numbered(1005, dtype=dtype), np.zeros((32, 48))])
        assert file["headers"][:][["sequence", "denoised"]].tolist() == [(5, 1), (6, 0)]
        assert [file.attrs[key] for key in ("subject", "model_id")] == ["Zoë", "model-17"]
        assert "truth" not in file
    for path in (folder, folder.parent):
        with open_source(path) as recording:
            assert recording.info == INFO and recording.read_denoised(6) is None
            np.testing.assert_array_equal(recording.read_denoised(5), numbered(1005, dtype=dtype))
            assert_holds(recording, [[n] for n in range(7)])


def test_only_valid_frames_of_an_unfinished_segment_are_read(record):
    with open_source(record(in_a_row(7), finish=False) / "0001-00002.h5") as recording:
        assert_holds(recording, [[5], [6]])


def test_repeats_in_a_row(record):
    places = [(0, position, repeat) for position in range(4) for repeat in range(3)]
    del places[4], places[-1]
    with Recording(record(places, repeats=3)) as recording:
        assert_holds(recording, [[0, 1, 2], [5, 6, 7]])
        assert recording.incomplete_groups == 2


def test_whole_volume_repeats_span_segments(record, monkeypatch):
    monkeypatch.setattr("firmware_bridge.readers.recordings.MAX_OPEN_FILES", 2)
    places = [(0, position, repeat) for repeat in range(3) for position in range(6)]
    folder = record(places[:-1], repeats=3)
    assert find_scans(folder.parent) == [folder]
    with open_source(folder) as recording:
        assert_holds(recording, [[n, n + 6, n + 12] for n in range(5)])
        assert recording.incomplete_groups == 1


def test_passes_over_one_place_are_not_mixed(record):
    places = list(itertools.islice(itertools.cycle([(0, 0, 0), (0, 0, 1), (0, 0, 2)]), 1, 9))
    with Recording(record(places, repeats=3)) as recording:
        assert_holds(recording, [[2, 3, 4], [5, 6, 7]])
        assert recording.incomplete_groups == 1


def test_frames_are_readable_when_no_group_is_complete(record):
    with Recording(record(in_a_row(2), repeats=6)) as recording:
        assert_holds(recording, [[0], [1]])
        assert recording.incomplete_groups == 2


def test_subjects_are_never_joined(record, tmp_path):
    first, second = record(in_a_row(1)), record(in_a_row(1), info=ScanInfo("someone else"))
    assert find_scans(tmp_path) == [first, second]
    with pytest.raises(UserError, match=r"different subjects.*0002"):
        open_source(tmp_path)


def test_a_restart_skips_every_number_in_use_and_clears_old_drafts(record, tmp_path):
    (tmp_path / "0007").mkdir()
    (tmp_path / "0007/0007-00001.h5").write_text("damaged")
    draft = tmp_path / "0007/.0007-00002.part"
    draft.touch()
    os.utime(draft, (0, 0))
    assert record(in_a_row(1)).name == "0008"
    assert not draft.exists() and (tmp_path / "0007/0007-00001.h5").read_text() == "damaged"
    with pytest.raises(UserError, match=r"0007-00001\.h5 is damaged"):
        Recording(tmp_path / "0007")


def test_a_newer_format_is_refused(record):
    folder = record(in_a_row(1))
    with h5py.File(folder / "0001-00001.h5", "r+") as file:
        file.attrs["recording_format"] = 2
    with pytest.raises(UserError, match="newer release"):
        open_source(folder)


def test_other_scans_are_not_taken_for_recordings(record, tmp_path, write_scan):
    renamed = shutil.copy(record(in_a_row(1)) / "0001-00001.h5", tmp_path / "mole.h5")
    assert is_recording(renamed)
    (tmp_path / "scans").mkdir()
    scans = [write_scan(tmp_path / f"scans/2024-0000{n}.h5", [[numbered(n)]]) for n in (1, 2)]
    assert not any(map(is_recording, [*scans, tmp_path / "scans"]))
    assert find_scans(tmp_path / "scans") == scans
