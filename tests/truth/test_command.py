import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from edge.commands.truth import main
from edge.truth import Origin, with_truth
from firmware_bridge.commands.import_scan import main as probe_import
from firmware_bridge.readers import open_source


@pytest.fixture
def call(monkeypatch, capsys):
    """Runs a command in this process, and gives what it said."""

    def run_here(*words, code=0, command=main):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, words)])
        monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
        assert command() == code
        return "".join(capsys.readouterr())

    return run_here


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


def test_scans_of_one_name_never_replace_each_other(call, tmp_path, write_scan, shaken):
    scans = [write_scan(tmp_path / name / "scan.h5", shaken[:, n : n + 1]) for n, name in enumerate("ab")]
    call(*scans, scans[0], "-o", tmp_path / "out")
    for n, name in enumerate("ab"):
        with h5py.File(tmp_path / "out" / name / "scan.h5") as file:
            np.testing.assert_array_equal(file["repeats"][0, 0], shaken[0, n])
    call(scans[0], "-o", tmp_path / "out" / "a")  # its own earlier truth
    assert "earlier truth of" in call(scans[1], "-o", tmp_path / "out" / "a", code=2)


def test_it_never_replaces_an_input(call, tmp_path, write_scan, shaken):
    scan = write_scan(tmp_path / "scan.h5", shaken)
    before = scan.read_bytes()
    assert "is an input" in call(scan, "-o", tmp_path, code=2)
    assert scan.read_bytes() == before


@pytest.mark.parametrize(
    ("count", "info", "cause"), [(1, {}, "one repeat and no truth"), (2, {"denoised_by": "m"}, "denoised")]
)
def test_it_refuses_what_can_have_no_truth(call, tmp_path, write_scan, shaken, count, info, cause):
    scan = write_scan(tmp_path / "scan.h5", shaken[:count], **info)
    assert cause in call(scan, "-o", tmp_path / "out", code=2)
    assert not (tmp_path / "out").exists()


def test_a_hopeless_scan_does_not_stop_the_others(call, tmp_path, write_scan, shaken, noise):
    write_scan(tmp_path / "in" / "bad.h5", [shaken[0, :1], [noise]])
    write_scan(tmp_path / "in" / "alone.h5", shaken[:1, :1])
    write_scan(tmp_path / "in" / "good.h5", shaken[:, :1])
    said = call(tmp_path / "in", "-o", tmp_path / "out", code=2)
    assert "bad.h5 has no frame" in said
    assert "alone.h5 has one repeat" in said
    assert [path.name for path in (tmp_path / "out").glob("*.h5")] == ["good.h5"]


@pytest.mark.parametrize("name", ["scan.h5", "scan.motion.png", "scan.average.tif"])
def test_it_replaces_only_its_own_results_unless_told_to(call, tmp_path, write_scan, shaken, name):
    words = write_scan(tmp_path / "scan.h5", shaken[:2, :1]), "--tiff", "-o", tmp_path / "out"
    (tmp_path / "out").mkdir()
    theirs = tmp_path / "out" / name
    Image.fromarray(shaken[0, 0]).save(theirs, "PNG" if "png" in name else "TIFF")
    before = theirs.read_bytes()
    assert "--replace" in call(*words, code=2)
    assert [path.read_bytes() for path in theirs.parent.iterdir()] == [before]
    call(*words, "--replace")
    call(*words)


def test_the_average_is_saved_as_a_calibrated_tiff(call, tmp_path, write_scan, shaken, noise):
    repeats = shaken.copy()
    repeats[1:, 2] = noise
    call(write_scan(tmp_path / "scan.h5", repeats, pixel_um=(4, 10)), "--tiff", "-o", tmp_path / "out")
    with tifffile.TiffFile(tmp_path / "out" / "scan.average.tif") as file:
        average = file.asarray()
        assert file.pages.first.resolution == pytest.approx((1 / 10, 1 / 4))
    with open_source(tmp_path / "out" / "scan.h5") as scan:
        first, _ = with_truth(scan)
    np.testing.assert_allclose(average[0][first.region], 255 * first.truth[first.region], atol=1)
    np.testing.assert_array_equal(average[2], repeats[0, 2])


def test_stripes_in_the_background_do_not_mislead_it(call, tmp_path, oct_data):
    stack, scan = oct_data / "clinical" / "volume_1_2.tif", tmp_path / "scan.h5"
    call(stack, "--repeats", 4, "-o", scan, "--subject", "s", "--site", "arm", command=probe_import)
    assert "3 of 3 repeat frames aligned" in call(scan, "-o", tmp_path / "out")


def test_a_truth_of_the_first_release_opens_whole(call, tmp_path):
    released = Path(shutil.copy(Path(__file__).parents[1] / "released" / "truth.h5", tmp_path))
    call(released, "-o", tmp_path / "out")
    with h5py.File(released) as file:
        repeats, truth, region = (file[name][:] for name in ("repeats", "truth", "region"))
    for path in (released, tmp_path / "out" / "truth.h5"):
        with open_source(path) as scan:
            (frame,) = with_truth(scan)  # its other frame has no truth
            assert (scan.info.subject, scan.info.pixel_um) == ("ann", (5, 10))
            np.testing.assert_array_equal(list(scan.inputs()), repeats[0])
        assert (frame.index, frame.kept, frame.origin) == (0, (0, 2), Origin.STORED)
        assert [edge for side in frame.region for edge in (side.start, side.stop)] == region[0].tolist()
        np.testing.assert_allclose(255 * frame.repeats, repeats[[0, 2], 0], atol=1e-3)
        np.testing.assert_allclose(255 * frame.truth, truth[0], atol=1e-3)
