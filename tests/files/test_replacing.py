"""An output replaces only what it can prove to be an earlier result of its own kind."""

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from firmware_bridge.commands import import_scan
from firmware_bridge.errors import UserError
from firmware_bridge.output import NO_KIND, checked_output
from tests.files.calling import call
from tests.files.samples import read_all, save_hdf5, save_npy, save_segment, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)


def test_an_import_replaces_only_itself(tmp_path, probe_import):
    first, other = save_npy(tmp_path / "a.npy", STACK), save_npy(tmp_path / "b.npy", ~STACK)
    probe_import(first)
    assert "give --replace" in probe_import(other, code=2)
    assert "give --replace" in probe_import(first, subject="p02", code=2)
    probe_import(first, "--repeats", 2, "--repeat-order", "volume")
    with h5py.File("scan.h5", "r+") as file:
        file["notes"] = "a day's work"
    probe_import(first, code=2)
    np.testing.assert_array_equal(read_all("scan.h5"), [STACK[:3], STACK[3:]])
    probe_import(other, "--replace")
    np.testing.assert_array_equal(read_all("scan.h5"), [~STACK])
    assert "is an input" in probe_import("scan.h5", "--replace", code=2)


def cut_tiff(path):
    tifffile.imwrite(path, STACK)
    path.write_bytes(path.read_bytes()[:3000])


def result_with(**facts):
    return lambda path: save_hdf5(path, {"model_id": "m", **facts}, repeats=STACK[None], denoised=STACK)


PRECIOUS = {
    "cut.tif": cut_tiff,
    "notes.mat": lambda path: path.write_text("notes"),
    "segment.h5": lambda path: save_segment(path, STACK),
    "captured.h5": result_with(captured=True),
    "captured-by-0.1.h5": result_with(profiled=True, subject=""),
}


@pytest.mark.parametrize("name", PRECIOUS)
def test_what_is_no_proven_result_is_kept(tmp_path, edge_denoise, name):
    PRECIOUS[name](tmp_path / name)
    before, lab = (tmp_path / name).read_bytes(), save_npy(tmp_path / "in.npy", STACK)
    assert "give --replace" in edge_denoise(lab, name, code=2)
    assert (tmp_path / name).read_bytes() == before
    edge_denoise(lab, name, "--replace")
    edge_denoise(lab, name)
    assert (tmp_path / name).read_bytes() != before


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(UserError, match="was kept"), checked_output(path, NO_KIND) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_previews_replace_only_previews(tmp_path):
    words = (import_scan.main, "--inspect", save_npy(tmp_path / "a.npy", STACK), "-o", ".")
    Image.fromarray(speckle(30, 30)).save("frame-0.png")
    assert "give --replace" in call(*words, code=2)
    assert Image.open("frame-0.png").size == (30, 30)
    call(*words, "--replace")
    call(*words)
