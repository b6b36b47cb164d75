import h5py
import numpy as np
import pytest
from PIL import Image


def test_it_writes_truth_and_a_picture_and_reports_what_it_left_out(run, tmp_path, write_scan, shaken, noise):
    repeats = shaken.copy()
    repeats[2, 0] = repeats[1:, 2] = noise
    said = run("edge-truth", write_scan(tmp_path / "a$r$m.h5", repeats), "-o", tmp_path / "out").stdout
    assert "2 of 3 frames have a truth; 5 of 9 repeat frames aligned" in said
    assert "Repeat 2 is left out of frames 0, 2" in said and "No truth for frame 2" in said
    written = sorted((tmp_path / "out").iterdir())
    assert [path.name for path in written] == ["a$r$m.h5", "a$r$m.motion.png"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in written)
    assert np.asarray(Image.open(written[1])).std() > 0


def test_scans_of_one_name_never_replace_each_other(run, tmp_path, write_scan, shaken):
    scans = [write_scan(tmp_path / name / "scan.h5", shaken[:, n : n + 1]) for n, name in enumerate("ab")]
    run("edge-truth", *scans, scans[0], "-o", tmp_path / "out")
    for n, name in enumerate("ab"):
        with h5py.File(tmp_path / "out" / name / "scan.h5") as file:
            np.testing.assert_array_equal(file["repeats"][0, 0], shaken[0, n])
    run("edge-truth", scans[0], "-o", tmp_path / "out" / "a")  # its own earlier truth
    assert "is not a truth of" in run("edge-truth", scans[1], "-o", tmp_path / "out" / "a", code=2).stderr


def test_it_never_replaces_an_input(run, tmp_path, write_scan, shaken):
    scan = write_scan(tmp_path / "scan.h5", shaken)
    before = scan.read_bytes()
    assert "is an input" in run("edge-truth", scan, "-o", tmp_path, code=2).stderr
    assert scan.read_bytes() == before


@pytest.mark.parametrize(
    ("count", "info", "cause"), [(1, {}, "one repeat and no truth"), (2, {"denoised_by": "m"}, "denoised")]
)
def test_it_refuses_what_can_have_no_truth(run, tmp_path, write_scan, shaken, count, info, cause):
    scan = write_scan(tmp_path / "scan.h5", shaken[:count], **info)
    assert cause in run("edge-truth", scan, "-o", tmp_path / "out", code=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_hopeless_scan_does_not_stop_the_others(run, tmp_path, write_scan, shaken, noise):
    write_scan(tmp_path / "in" / "bad.h5", [shaken[0, :1], [noise]])
    write_scan(tmp_path / "in" / "alone.h5", shaken[:1, :1])
    write_scan(tmp_path / "in" / "good.h5", shaken[:, :1])
    said = run("edge-truth", tmp_path / "in", "-o", tmp_path / "out", code=2).stderr
    assert "bad.h5 has no frame" in said
    assert "alone.h5 has one repeat" in said
    assert [path.name for path in (tmp_path / "out").glob("*.h5")] == ["good.h5"]
