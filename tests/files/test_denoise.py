import itertools
from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from edge import Denoiser
from edge.offline.inputs import Options
from edge.offline.jobs import plan_jobs
from edge.offline.run import denoise_files
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Destination, Result, open_writer
from firmware_bridge.profile import AXES, Profile
from firmware_bridge.readers import open_source
from tests.files.samples import in_db, read_all, save_hdf5, save_npy, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)
GREY = speckle(20, 24)
LOADERS = {".npy": np.load, ".tif": tifffile.imread}


@pytest.fixture(scope="module")
def denoiser(negative):
    with Denoiser(negative, "onnxruntime") as denoiser:
        yield denoiser


@pytest.fixture
def denoise(denoiser):
    return lambda source, output, profile=None, file_format=None: denoise_files(
        denoiser, plan_jobs(source, str(output), file_format), Options(profile)
    )


def test_a_scan_gives_a_scan_without_truth(tmp_path, edge_denoise, write_scan, denoiser):
    repeats = STACK.reshape(2, 3, 20, 24)
    scan = write_scan(tmp_path / "scan.h5", repeats, repeats.mean(0), subject="p01", site="arm")
    assert denoiser.model.id in edge_denoise(scan, "clean.h5")
    with h5py.File(tmp_path / "clean.h5") as file:
        assert (set(file), file.attrs["model_id"]) == ({"repeats", "denoised"}, denoiser.model.id)
        assert (file.attrs["subject"], file.attrs["denoised_by"]) == ("p01", "")
        np.testing.assert_array_equal(file["repeats"], repeats[:1])
        np.testing.assert_array_equal(file["denoised"], ~repeats[0])
    assert (tmp_path / "clean.h5").stat().st_mode & 0o777 == 0o600
    with open_source(tmp_path / "clean.h5", Profile(dataset="denoised")) as clean:
        assert clean.info.denoised_by == denoiser.model.id


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("shape", [(20, 24), (1, 20, 24), (3, 20, 24)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4", "f8"])
def test_shape_type_and_scale_are_kept(tmp_path, denoise, suffix, shape, dtype):
    raw, output = speckle(*shape, dtype=dtype), tmp_path / f"out{suffix}"
    assert denoise(save_npy(tmp_path / "in.npy", raw), output)
    clean = LOADERS[suffix](output)
    assert (clean.shape, clean.dtype) == (raw.shape, raw.dtype)
    np.testing.assert_allclose(clean, 1 - raw if raw.dtype.kind == "f" else ~raw, atol=1e-3)


@pytest.mark.parametrize("axes", list(itertools.permutations(AXES)))
def test_a_labs_axes_and_decibels_come_back(tmp_path, denoise, axes):
    raw = in_db(STACK, 30, 70).reshape(2, 3, 20, 24).transpose([AXES.index(axis) for axis in axes])
    assert denoise(
        save_npy(tmp_path / "in.npy", raw), tmp_path / "out.npy", Profile("db", (30, 70), axes=axes)
    )
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), 100 - raw, atol=1e-3)


def test_a_scan_in_decibels_comes_back_in_decibels(tmp_path, denoise):
    scan = save_hdf5(tmp_path / "in.h5", repeats=in_db(STACK[None], 30, 70))
    assert denoise(scan, tmp_path / "out.npy", Profile("db", (30, 70)))
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), 100 - in_db(STACK, 30, 70), atol=1e-3)


def test_a_scan_output_is_upright_and_records_the_profile(tmp_path, denoise):
    profile = Profile(bits=12, axes=("aline", "depth"))
    assert denoise(save_npy(tmp_path / "in.npy", (STACK >> 4).swapaxes(1, 2)), tmp_path / "out.h5", profile)
    np.testing.assert_allclose(read_all(tmp_path / "out.h5", "bits = 12"), [STACK], atol=16)


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".png"])
def test_results_are_marked_as_denoised(tmp_path, denoise, denoiser, suffix):
    for _ in range(2):  # and so may be replaced
        assert denoise(save_npy(tmp_path / "in.npy", STACK[0]), tmp_path / f"out{suffix}")
    with open_source(tmp_path / f"out{suffix}") as result:
        assert result.info.denoised_by == denoiser.model.id
        np.testing.assert_array_equal(result.read(0, 0), ~STACK[0])


def test_floats_in_a_png_are_announced(tmp_path, denoise, capsys):
    assert denoise(save_npy(tmp_path / "in.npy", STACK[0] / 65535), tmp_path / "out.png")
    assert "16-bit picture" in capsys.readouterr().err
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), ~STACK[0])


def test_folders_are_mirrored_past_clashes_and_bad_files(tmp_path, denoise, capsys):
    (tmp_path / "deep").mkdir()
    for name in ("a.png", "a.bmp", "deep/a.bmp"):
        Image.fromarray(GREY).save(tmp_path / name)
    save_npy(tmp_path / "b.npy", STACK)
    save_npy(tmp_path / "bad.npy", np.stack([STACK[0] / 65535, STACK[0] * np.nan]))
    output = tmp_path / "clean"
    for _ in range(2):  # results inside IN are not taken for input
        assert not denoise(tmp_path, output)
        assert "bad.npy, frame 1, has NaN" in capsys.readouterr().err
        made = {str(path.relative_to(output)) for path in output.rglob("*.*")}
        assert made == {"a.png", "a.bmp.png", "deep/a.png", "b.npy"}
    np.testing.assert_array_equal(Image.open(output / "deep/a.png"), ~GREY)
    np.testing.assert_array_equal(np.load(output / "b.npy"), ~STACK)


def test_a_folder_into_one_stack_and_a_file_into_a_folder(tmp_path, denoise):
    (folder := tmp_path / "frames").mkdir()
    for index, frame in enumerate(STACK):
        save_npy(folder / f"{index * 4}.npy", frame)
    assert denoise(folder, tmp_path / "all.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "all.tif"), ~STACK)
    assert denoise(folder / "4.npy", f"{tmp_path}/v1.2/", file_format="png")
    np.testing.assert_array_equal(Image.open(tmp_path / "v1.2/4.png"), ~STACK[1])


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("a.npy", "a.npy", "is an input"),
        ("a.npy", "link.npy", "is an input"),
        ("a.npy", ".", "is an input"),
        (".", ".", "is an input"),
        ("a.npy", "b.npy", "give --replace"),
        ("a.npy", "scan.h5", "give --replace"),
        ("a.npy", "out.png", "holds one frame"),
        ("a.npy", "out.jpg", "no format that can be written"),
        ("missing.npy", "out.npy", "no file or folder"),
    ],
)
def test_refusals_change_nothing(tmp_path, denoise, capsys, source, output, message):
    (tmp_path / "link.npy").symlink_to(save_npy(tmp_path / "a.npy", STACK))
    save_npy(tmp_path / "b.npy", STACK)
    save_hdf5(tmp_path / "scan.h5", repeats=STACK[None])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    try:
        assert not denoise(tmp_path / source, tmp_path / output)
        assert message in capsys.readouterr().err
    except UserError as error:
        assert message in str(error)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_window_that_contradicts_the_model(tmp_path, denoise, denoiser, monkeypatch, write_scan, capsys):
    monkeypatch.setattr(denoiser, "model", replace(denoiser.model, window_db=[20, 70]))
    with pytest.raises(UserError, match="trained on 20 to 70"):
        denoise(save_npy(tmp_path / "in.npy", STACK), tmp_path / "out.npy", Profile(window_db=(30, 70)))
    assert not denoise(write_scan(tmp_path / "a.h5", STACK[None], window_db=(30, 70)), tmp_path / "out.npy")
    assert "trained on 20 to 70" in capsys.readouterr().err


@pytest.mark.parametrize("count", [1, 8])
def test_a_stream_may_drop_or_repeat_frames(tmp_path, count):
    lab = save_npy(tmp_path / "in.npy", STACK.transpose(1, 2, 0))
    source = open_source(lab, Profile(axes=("depth", "aline", "frame")))
    with source, open_writer(Destination(tmp_path / "out.npy"), source.info, source.layout, "model") as write:
        for _ in range(count):
            write(Result(STACK[0], STACK[1]))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.dstack([STACK[1]] * count))


def test_the_pages_of_a_tiff_are_frames(tmp_path, denoise, capsys):
    lab = save_npy(tmp_path / "in.npy", STACK.transpose(1, 2, 0))
    assert denoise(lab, tmp_path / "out.tif", Profile(axes=("depth", "aline", "frame")))
    assert "they come first" in capsys.readouterr().err
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), ~STACK)


def test_a_labs_repeats_all_come_back(tmp_path, denoise):
    lab, profile = save_npy(tmp_path / "in.npy", STACK), Profile(repeats=3, repeat_order="consecutive")
    assert denoise(lab, tmp_path / "out.npy", profile) and denoise(lab, tmp_path / "out.h5", profile)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), ~STACK)
    np.testing.assert_array_equal(read_all(tmp_path / "out.h5", 'dataset = "denoised"'), [~STACK[::3]])
