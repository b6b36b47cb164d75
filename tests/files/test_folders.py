from pathlib import Path

import numpy as np
import pydicom
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.readers.ordering import in_counting_order, in_natural_order
from tests.files.samples import in_db, read_all, save_dicom, save_hdf5, save_npy, save_segment, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save_hdf5(folder / name, repeats=STACK[None])


def below(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*.*")}


@pytest.mark.parametrize(
    "names",
    [
        "y_-1.5mm y_-0.5mm y_0.0mm y_0.25mm y_0.5mm y_10mm",
        "y-2 y-1 y0 y1 y+2",
        "frame-1 frame-2 frame-10",
        "scan1.2 scan1.9 scan1.10 scan1.11 scan2.1",
        "2024-01-09_1 2024-01-09_10 2024-01-10_2",
        "1.2.840.9 1.2.840.10",
        "a a1 a2 b",
    ],
)
def test_names_count_as_people_do(names):
    paths = [Path("scans", f"{name}.png") for name in names.split()]
    assert in_natural_order(paths[::-1]) == paths
    if "a a1" not in names:
        assert in_counting_order(sorted(paths)) == paths


def test_wildcards_that_the_shell_left(tmp_path, probe_import):
    for index, frame in enumerate(STACK):
        save_npy(tmp_path / f"[a] {index * 4}.npy", frame)
    probe_import("[a] *.npy")
    np.testing.assert_array_equal(read_all("scan.h5"), [STACK])


def test_dicom_files_go_by_series_and_instance(tmp_path):
    for index, frame in enumerate(STACK):
        path = save_dicom(tmp_path / f"{'adfbce'[index]}{-index % 3}.dcm", frame)
        header = pydicom.dcmread(path)
        header.SeriesInstanceUID, header.InstanceNumber = f"1.2.{index // 3}", [1, 2, 10][index % 3]
        header.save_as(path)
    np.testing.assert_array_equal(read_all(tmp_path), [STACK])
    with open_source(tmp_path) as source:
        assert source.runs == [range(3), range(3, 6)]


def test_each_file_has_its_own_clipping_verdict(tmp_path, edge_denoise):
    (tmp_path / "in").mkdir()
    good = in_db(STACK, 30, 70)
    for name, stack in {
        "1-bad": good + 99,
        "2-good": good[:1],
        "3-good": good,
        "4-bad": good[:1] + 99,
    }.items():
        save_npy(tmp_path / "in" / name, stack)
    Path("p.toml").write_text('values = "db"\nwindow_db = [30, 70]')
    printed = edge_denoise("in", "out", "--profile", "p.toml", code=2)
    assert below("out") == {"2-good.npy", "3-good.npy"}
    assert "1-bad.npy, 0% of" in printed and "4-bad.npy, 0% of" in printed and "clipped" not in printed


def test_links_are_followed_and_wastebaskets_are_not(tmp_path, edge_denoise, capsys):
    make(tmp_path, "in/real/a.h5", "elsewhere/b.h5", "in/.Trash-1000/c.h5", "in/$RECYCLE.BIN/d.h5")
    links = {"linked": "../elsewhere", "again": "real", "real/up": "..", "gone.h5": "no", "loop": "loop"}
    for link, target in links.items():
        (tmp_path / "in" / link).symlink_to(target)
    printed = edge_denoise("in", "out", code=2)
    assert below("out") == {"real/a.h5", "linked/b.h5"}
    assert "gone.h5 is a link to no," in printed and "leads back to itself" in printed
    assert find_scans(Path("in")) == [Path("in/linked/b.h5"), Path("in/real/a.h5")]
    assert "gone.h5 is a link that leads nowhere" in capsys.readouterr().err


def test_an_unreadable_folder_is_reported(tmp_path, edge_denoise, monkeypatch):
    make(tmp_path, "in/a.h5", "in/private/b.h5")
    iterdir = Path.iterdir

    def guarded(folder):  # the tests may run as root, whom no mode stops
        if folder.name == "private":
            raise PermissionError(13, "Permission denied", str(folder))
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert "private: Permission denied" in edge_denoise("in", "out", code=2)
    assert below("out") == {"a.h5"}
    with pytest.raises(UserError, match="private cannot be read"):
        find_scans(Path("in"))


def test_a_result_among_frames_is_no_more_of_them(tmp_path, edge_denoise):
    (tmp_path / "frames").mkdir()
    for index, frame in enumerate(STACK):
        save_npy(tmp_path / f"frames/{index}.npy", frame)
    save_segment(tmp_path / "0001/0001-00001.h5", STACK)
    for folder in ("frames", "0001"):
        for name in ("clean.tif", "clean.h5", "clean.tif"):
            edge_denoise(folder, f"{folder}/{name}")
        np.testing.assert_array_equal(read_all(folder), [STACK])
        assert find_scans(Path(folder)) == [Path(folder)]
    edge_denoise("0001", "out")
    assert below("out") == {"0001.h5"}


def test_a_labs_stacks_are_scans_where_there_are_no_others(tmp_path):
    stacks = [save_npy(tmp_path / f"{name}.npy", STACK) for name in ("2", "10")]
    save_npy(tmp_path / "overview.npy", STACK[0])
    assert find_scans(tmp_path) == stacks
    make(tmp_path, "deep/a.h5")
    assert find_scans(tmp_path) == [tmp_path / "deep/a.h5"]
