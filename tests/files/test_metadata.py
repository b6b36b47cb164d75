"""Results keep what the lab's file said, and say how they were made."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image, PngImagePlugin

from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from tests.files.samples import read_all, save_dicom, save_npy, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)
LAB_TAG = (65000, "s", 0, "probe 7", True)


def sizes_of(path):
    with open_source(path) as source:
        return source.info.pixel_um, source.info.frame_um


@pytest.mark.parametrize("byteorder", "<>")
def test_imagej(edge_denoise, probe_import, byteorder):
    facts = {"axes": "TZYX", "unit": "mm", "spacing": 0.012, "Info": "forearm", "Labels": list("abcdef")}
    options = {"resolution": (100, 250), "metadata": facts, "software": '{"clim": [1, 2]}'}
    stack = STACK.reshape(2, 3, 20, 24)
    tifffile.imwrite("a.tif", stack, imagej=True, byteorder=byteorder, extratags=[LAB_TAG], **options)
    edge_denoise("a.tif", "b.tif")
    with tifffile.TiffFile("a.tif") as raw, tifffile.TiffFile("b.tif") as clean:
        assert (clean.series[0].axes, clean.imagej_metadata) == ("TZYX", raw.imagej_metadata)
        page = clean.pages.first
        assert (page.resolution, page.software) == ((100, 250), '{"clim": [1, 2]}')
        assert page.tags[65000].value == "probe 7"
        np.testing.assert_array_equal(clean.asarray(), ~stack)
    probe_import("a.tif")
    assert sizes_of("scan.h5") == ((4, 10), 12)
    with open_source("scan.h5") as scan:
        assert scan.runs == [range(3), range(3, 6)]


def test_ome_never_points_back_to_the_input(edge_denoise):
    facts = {"axes": "ZYX", "PhysicalSizeX": 10, "PhysicalSizeY": 4000, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite("a.ome.tif", STACK, metadata=facts | {"PhysicalSizeZ": 12})
    planes = "".join(
        f'<TiffData IFD="{z}" FirstZ="{z}" PlaneCount="1">'
        '<UUID FileName="a.ome.tif">urn:uuid:1</UUID></TiffData>'
        for z in range(6)
    )
    xml = tifffile.tiffcomment("a.ome.tif").replace('<TiffData IFD="0" PlaneCount="6"/>', planes)
    tifffile.tiffcomment("a.ome.tif", xml)
    edge_denoise("a.ome.tif", "b.ome.tif")
    with tifffile.TiffFile("b.ome.tif") as clean:
        assert clean.series[0].axes == "ZYX" and "a.ome.tif" not in clean.ome_metadata
        np.testing.assert_array_equal(clean.asarray(), ~STACK)
    assert sizes_of("b.ome.tif") == ((4, 10), 12)


def test_each_page_keeps_its_own_tags(edge_denoise):
    with tifffile.TiffWriter("a.tif") as writer:
        for index, frame in enumerate(STACK):
            writer.write(frame, description=f"y = {index} µm".encode(), metadata=None)
    edge_denoise("a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as clean:
        assert [page.description for page in clean.pages] == [f"y = {index} µm" for index in range(6)]
        np.testing.assert_array_equal(clean.asarray(), ~STACK)


@pytest.mark.parametrize("options", [{"truncate": True}, {"description": "mine"}, {"compression": "zlib"}])
def test_tifffiles_own_metadata(edge_denoise, options):
    tifffile.imwrite("a.tif", STACK, metadata={"gain": 3, "axes": "TYX"}, **options)
    edge_denoise("a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as clean:
        assert (clean.shaped_metadata[0]["gain"], clean.series[0].axes) == (3, "TYX")
        assert ("mine" in clean.pages.first.description) == ("description" in options)
        np.testing.assert_array_equal(clean.asarray(), ~STACK)


def test_grey_that_was_saved_as_colours(edge_denoise):
    tifffile.imwrite("a.tif", np.stack([STACK] * 3, -1), photometric="rgb", software="scanner")
    edge_denoise("a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as clean:
        assert clean.pages.first.software == "scanner"
        np.testing.assert_array_equal(clean.asarray(), ~STACK)


def test_dicom_spacing_reaches_imagej(tmp_path, edge_denoise):
    edge_denoise(save_dicom(tmp_path / "a.dcm", STACK), "clean/")
    with tifffile.TiffFile("clean/a.tif") as clean:
        assert (clean.imagej_metadata["unit"], clean.pages.first.resolution) == (
            "um",
            pytest.approx((0.1, 0.25)),
        )


def test_sizes_follow_the_profiles_axes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(0.25, 0.1), metadata={"unit": "um"})
    with open_source(tmp_path / "a.tif", Profile(axes=("aline", "depth"))) as source:
        assert (source.frame_shape, source.info.pixel_um) == ((24, 20), (4, 10))


def test_png_text(edge_denoise):
    text = PngImagePlugin.PngInfo()
    text.add_text("window", "30 to 70")
    Image.fromarray(STACK[0]).save("a.png", pnginfo=text)
    edge_denoise("a.png", "b.png")
    assert Image.open("b.png").info["window"] == "30 to 70"


def test_matlab_keeps_name_and_axes(edge_denoise):
    scipy.io.savemat("a.mat", {"bscans": STACK.transpose(1, 2, 0)})
    Path("p.toml").write_text('axes = ["depth", "aline", "frame"]')
    edge_denoise("a.mat", "b.mat", "--profile", "p.toml")
    np.testing.assert_array_equal(scipy.io.loadmat("b.mat")["bscans"], ~STACK.transpose(1, 2, 0))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti(edge_denoise, name):
    affine = np.diag([-0.01, 0.004, 0.012, 1]) + np.eye(4, k=3)
    image = nibabel.Nifti1Image(STACK.T, affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(name)
    assert sizes_of(name) == ((4, 10), 12)
    edge_denoise(name, "clean/")
    clean = nibabel.load(f"clean/{name}")
    np.testing.assert_allclose(clean.affine, affine, atol=1e-7)
    np.testing.assert_array_equal(clean.dataobj, ~STACK.T)


def test_nrrd(edge_denoise):
    header = {"space directions": np.diag([0.01, 0.004, 0.012]), "space": "RAS", "probe": "7"}
    nrrd.write("a.nrrd", STACK, header, index_order="C")
    assert sizes_of("a.nrrd") == ((4, 10), 12)
    edge_denoise("a.nrrd", "b.nrrd")
    clean, kept = nrrd.read("b.nrrd", index_order="C")
    assert (kept["space"], kept["probe"]) == ("RAS", "7")
    np.testing.assert_array_equal(clean, ~STACK)


@pytest.mark.parametrize("suffix", [".h5", ".npy", ".tif", ".mat", ".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("dtype", ["u2", "f8"])
def test_every_format_records_how_it_was_made(tmp_path, edge_denoise, suffix, dtype):
    stack = speckle(3, 20, 24, dtype=dtype)
    Path("p.toml").write_text("pixel_um = [4, 10]")
    options = ["--grain", 1, "--compound", 3, "--profile", "p.toml"]
    edge_denoise(save_npy(tmp_path / "a.npy", stack), f"b{suffix}", *options)
    with open_source(f"b{suffix}", Profile(dataset="denoised") if suffix == ".h5" else None) as clean:
        info = clean.info
        assert (info.grain, info.compound, info.merged, info.pixel_um) == (1, 3, 1, (4, 10))
        assert info.denoised_by and (clean.frame_count, clean.dtype) == (3, stack.dtype)


REPORTED = {
    "imagej.tif": (4, (4, 10), 12),
    "sized.ome.tif": (4, (4, 10), 12),
    "hyperstack.tif": (6, None, None),
    "own_tag.tif": (1, None, None),
    "dicom_series": (4, (4, 10), None),
    "signed_names": (4, None, None),
    "channel_last.npy": (4, None, None),
    "volume.nrrd": (4, None, None),
    "scale_bar.jpg": (1, None, None),
}


@pytest.mark.parametrize("name", REPORTED)
def test_reported_files(oct_data, edge_denoise, probe_import, name):
    path, (count, *sizes) = oct_data / "reported" / name, REPORTED[name]
    assert "note" not in probe_import(path).replace("note: " + str(path) + " has a small coloured", "")
    frames = read_all("scan.h5")[0]
    assert (len(frames), sizes_of("scan.h5")) == (count, tuple(sizes))
    real = tifffile.imread(oct_data / "clinical/volume_1_1.tif")[:, :160, :192] / 65535
    errors = np.abs(frames[:4] / np.iinfo(frames.dtype).max - real[:count]).mean((1, 2))
    assert errors[: 3 if name == "hyperstack.tif" else 4].max() < 0.02
    edge_denoise(path, "clean.tif")
    np.testing.assert_array_equal(read_all("clean.tif")[0], ~frames)
