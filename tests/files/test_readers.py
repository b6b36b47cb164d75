import itertools
import zipfile

import cv2
import h5py
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
from PIL import Image

from firmware_bridge.errors import UserError
from firmware_bridge.profile import AXES, parse_profile, toml_line
from firmware_bridge.readers import arrays, matlab, open_source
from firmware_bridge.scale import Undeclared
from tests.files.samples import (
    in_db,
    read_all,
    save_dicom,
    save_hdf5,
    save_matlab73,
    save_npy,
    save_thorlabs,
    speckle,
)

STACK = speckle(6, 20, 24, dtype=np.uint16)
GREY = speckle(20, 24)
LAST = 'axes = ["depth", "aline", "frame"]'
WINDOW = "window_db = [30, 70]"


def tiff_page_by_page(path, stack):
    for frame in stack:
        tifffile.imwrite(path, frame, append=True)


def pillow_tiff(path, stack):
    first, *others = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, stack: np.save(path, np.asfortranarray(stack)),
    "big-endian.npy": lambda path, stack: np.save(path, stack.astype(">u2")),
    "with-settings.npz": lambda path, stack: np.savez_compressed(path, gain=[1, 2], volume=stack),
    "lab.h5": lambda path, stack: save_hdf5(path, **{"oct/volume": stack, "repeats": 6, "note": "text"}),
    "plain.tif": tifffile.imwrite,
    "big-endian.TIFF": lambda path, stack: tifffile.imwrite(path, stack, byteorder=">"),
    "deflate.tif": lambda path, stack: tifffile.imwrite(path, stack, compression="zlib"),
    "imagej.tif": lambda path, stack: tifffile.imwrite(path, stack, imagej=True),
    "imagej-large.tif": lambda path, stack: tifffile.imwrite(path, stack, imagej=True, truncate=True),
    "stack.ome.tif": lambda path, stack: tifffile.imwrite(path, stack, tile=(16, 16)),
    "rgb.tif": lambda path, stack: tifffile.imwrite(path, np.stack([stack] * 3, -1), photometric="rgb"),
    "inverted.tif": lambda path, stack: tifffile.imwrite(path, ~stack, photometric="miniswhite"),
    "appended.tif": tiff_page_by_page,
    "lzw.tif": pillow_tiff,
    "plain.dcm": save_dicom,
    "IM0001": save_dicom,
    "rle.dcm": lambda path, stack: save_dicom(path, stack, syntax=pydicom.uid.RLELossless),
    "deflate.dcm": lambda path, s: save_dicom(path, s, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian),
    "inverted.dcm": lambda path, stack: save_dicom(path, ~stack, photometric="MONOCHROME1"),
    "v5.mat": lambda path, stack: scipy.io.savemat(path, {"note": "text", "volume": stack}),
    "struct.mat": lambda path, stack: scipy.io.savemat(path, {"scan": {"dx": 1, "data": stack}}),
    "v73.mat": save_matlab73,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frames_or_says_it_is_cut_short(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, STACK)
    np.testing.assert_array_equal(read_all(path), [STACK])
    whole = path.read_bytes()
    for share in (0, 0.3, 0.55, 0.8):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(UserError, match=name):
            read_all(path)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 8}, {"tile": (16, 16)}])
def test_a_tiff_whose_piece_is_short_is_not_padded(tmp_path, layout):
    tifffile.imwrite(path := tmp_path / "a.tif", np.full((32, 32), 200, np.uint8), **layout)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        counts = tiff.pages.first.tags["TileByteCounts" if "tile" in layout else "StripByteCounts"]
        counts.overwrite((100, *counts.value[1:]))
    with pytest.raises(UserError, match=r"a\.tif"):
        read_all(path)


def test_three_frames_that_tifffile_saved_as_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_all(tmp_path / "a.tif"), [STACK[:3]])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_saved_in_any_mode(tmp_path, mode, suffix):
    Image.fromarray(GREY).convert(mode).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_all(tmp_path / f"a.{suffix}")[0, 0], GREY)


@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_png_keeps_its_bits(tmp_path, channels):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([STACK[0]] * channels))
    np.testing.assert_array_equal(read_all(tmp_path / "a.png")[0, 0], STACK[0])


def test_colour_is_refused(tmp_path):
    Image.fromarray(speckle(20, 24, 3)).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="in colour"):
        read_all(tmp_path / "a.png")


def test_a_folder_is_read_in_natural_order(tmp_path):
    frames = speckle(20, 20, 24)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(
            tmp_path / ["frame{}.png", "Frame{}.PNG", "FRAME{}.bmp"][index % 3].format(index)
        )
    for clutter in ("notes.txt", "Thumbs.db", "._frame1.png"):
        (tmp_path / clutter).write_text("no picture")
    np.testing.assert_array_equal(read_all(tmp_path), [frames])
    Image.fromarray(speckle(30, 30)).save(tmp_path / "overview.png")
    with pytest.raises(UserError, match=r"overview\.png holds 30 x 30"):
        read_all(tmp_path)


@pytest.mark.parametrize("axes", list(itertools.permutations(AXES)))
def test_any_axis_order_in_any_container(tmp_path, monkeypatch, axes):
    monkeypatch.setattr(arrays, "SLAB_BYTES", 1000)
    scan = STACK.reshape(2, 3, 20, 24)
    stored, lines = scan.transpose([AXES.index(axis) for axis in axes]), toml_line("axes", axes)
    np.testing.assert_array_equal(read_all(save_npy(tmp_path / "a.npy", stored), lines), scan)
    save_matlab73(tmp_path / "a.mat", stored)
    np.testing.assert_array_equal(read_all(tmp_path / "a.mat", lines), scan)
    (tmp_path / "a.raw").write_bytes(b"header" + stored.astype(">u2").tobytes())
    lines += '\ndtype = "uint16"\nbyte_order = "big"\ndepth = 20\nalines = 24\nheader_bytes = 6\nrepeats = 2'
    np.testing.assert_array_equal(read_all(tmp_path / "a.raw", lines), scan)


@pytest.mark.parametrize("chunks", [(3, 5, 24), (6, 20, 2), (4, 7, 5)])
def test_chunks_that_span_frames_are_read_once(tmp_path, monkeypatch, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("volume", data=STACK, chunks=chunks, compression="gzip")
    touched, getitem = np.zeros(STACK.shape, int), h5py.Dataset.__getitem__

    def counting(dataset, key):
        axes = zip(STACK.shape, key, chunks, strict=True)
        touched[np.ix_(*(np.unique(np.arange(size)[part] // chunk) for size, part, chunk in axes))] += 1
        return getitem(dataset, key)

    monkeypatch.setattr(arrays, "SLAB_BYTES", 500)
    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    np.testing.assert_array_equal(read_all(tmp_path / "a.h5"), [STACK])
    assert touched.max() == 1


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ["v", "a_long_name"])
@pytest.mark.parametrize("factor", [1, 0.5, 1 + 2j])
def test_streamed_matlab_variables_match_scipy(tmp_path, monkeypatch, compressed, name, factor):
    variables = {"before": "text", name: STACK[:5, :19, :23].transpose(1, 2, 0) * factor, "after": [1, 2]}
    scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=compressed)
    lines = LAST + '\nvalues = "amplitude"\nwindow_db = [40, 110]'
    loaded = read_all(tmp_path / "a.mat", lines)
    monkeypatch.setattr(matlab, "LOADED_PIXELS", 0)
    monkeypatch.delattr(scipy.io, "loadmat")
    np.testing.assert_array_equal(read_all(tmp_path / "a.mat", lines), loaded)


DOUBTS = {
    "frames-last.npy": (np.save, STACK.transpose(1, 2, 0), LAST),
    "many-frames-last.npy": (np.save, speckle(128, 160, 20), LAST),
    "cube.mat": (lambda path, a: scipy.io.savemat(path, {"a": a}), speckle(20, 24, 30), LAST),
    "4d.npy": (np.save, STACK.reshape(2, 3, 20, 24), toml_line("axes", AXES)),
    "two.npz": (lambda path, a: np.savez(path, a=a, b=a), STACK, 'dataset = "a"'),
    "12-bit.npy": (np.save, STACK >> 4, "bits = 12"),
    "db.npy": (np.save, in_db(STACK, 30, 70), 'values = "db"'),
    "faint.npy": (np.save, 10 ** in_db(STACK, -6, -2), 'values = "intensity"'),
    "normalised.npy": (np.save, 10 ** in_db(STACK, -5, 0), 'values = "intensity"'),
    "vortex.npy": (np.save, speckle(6, 20, 24, dtype=np.int8), 'values = "db"'),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_comes_with_the_lines_that_settle_it(tmp_path, name):
    save, array, line = DOUBTS[name]
    save(tmp_path / name, array)
    with pytest.raises(Undeclared) as question:
        read_all(tmp_path / name)
    assert line in question.value.choices[0]
    assert line in str(question.value)
    assert read_all(tmp_path / name, question.value.choices[0]).size == array.size


def test_one_dark_frame_raises_no_doubt(tmp_path):
    stack = np.stack([STACK[0] >> 6, STACK[1]])
    np.testing.assert_array_equal(read_all(save_npy(tmp_path / "a.npy", stack)), [stack])


def test_repeats_in_either_order(tmp_path):
    path = save_npy(tmp_path / "a.npy", STACK)
    by_volume = read_all(path, 'repeats = 2\nrepeat_order = "volume"')
    np.testing.assert_array_equal(by_volume, [STACK[:3], STACK[3:]])
    consecutive = read_all(path, 'repeats = 2\nrepeat_order = "consecutive"')
    np.testing.assert_array_equal(consecutive, [STACK[::2], STACK[1::2]])
    with pytest.raises(Undeclared, match="repeat_order"):
        read_all(path, "repeats = 2")


@pytest.mark.parametrize("listed", ["all", None])
@pytest.mark.parametrize("member", ["data/Intensity.data", "data\\Intensity.data"])
def test_thorlabs(tmp_path, member, listed):
    path = save_thorlabs(tmp_path / "a.oct", in_db(STACK, 30, 70), listed=listed, member=member)
    with pytest.raises(Undeclared, match="window_db"):
        read_all(path)
    np.testing.assert_array_equal(read_all(path, WINDOW), [STACK])
    with open_source(path, parse_profile(WINDOW)) as source:
        assert source.info.pixel_um == pytest.approx((4, 10))


def test_repeat_layout(tmp_path):
    def read(lines="", **header):
        return read_all(
            save_thorlabs(tmp_path / "a.oct", in_db(STACK, 30, 70), **header), f"{WINDOW}\n{lines}"
        )

    threes, override = [STACK[0::3], STACK[1::3], STACK[2::3]], 'repeats = 3\nrepeat_order = "consecutive"'
    with pytest.raises(Undeclared, match="averaged already"):
        read(repeats=3)
    np.testing.assert_array_equal(read(repeats=3, listed=None), threes)
    np.testing.assert_array_equal(read(repeats=3, listed=2), threes)
    for wrong in (1, 2, 4):
        np.testing.assert_array_equal(read(override, repeats=wrong), threes)
    np.testing.assert_array_equal(read("repeats = 1", repeats=3), [STACK])
    with pytest.raises(Undeclared, match="repeats = 3"):
        read(repeats=1, listed=2)
    with pytest.raises(Undeclared, match="holds 6 frames"):
        read(repeats=4)
    with pytest.raises(UserError, match="do not divide into 4"):
        read('repeats = 4\nrepeat_order = "consecutive"')


def test_other_oct_files_are_refused(tmp_path):
    path = save_thorlabs(tmp_path / "a.oct", in_db(STACK, 30, 70), member="data/Spectral0.data")
    with pytest.raises(UserError, match="only spectra"):
        read_all(path)
    zipfile.ZipFile(path, "w").close()
    for content in (path.read_bytes(), b"\xa5\xa7\xd5\xb5" + bytes(4000)):
        path.write_bytes(content)
        with pytest.raises(UserError, match="Bioptigen and Optovue"):
            read_all(path)


def test_dicom_declares_its_bits_and_spacing(tmp_path):
    with open_source(save_dicom(tmp_path / "a.dcm", STACK >> 4, bits=12)) as source:
        assert source.info.pixel_um == pytest.approx((4, 10))
        for frame in (4, 1):
            np.testing.assert_allclose(source.read(0, frame), STACK[frame], atol=16)


def test_headerless_files_need_their_layout_and_must_fit_it(tmp_path):
    (path := tmp_path / "a.bin").write_bytes(STACK.tobytes())
    lines = 'dtype = "uint16"\ndepth = 20\nalines = 24\naxes = ["depth", "aline"]'
    with pytest.raises(Undeclared, match="byte_order"):
        read_all(path, lines)
    with pytest.raises(UserError, match="no whole number"):
        read_all(path, lines.replace("24", "25") + '\nbyte_order = "little"')


def test_pickles_are_never_loaded(tmp_path):
    with pytest.raises(UserError, match="pickled"):
        read_all(save_npy(tmp_path / "a.npy", np.array([{}, {}])))


@pytest.mark.parametrize(
    ("name", "lines", "shape", "mean"),
    [
        ("XZ_area-Stack.tif", None, (2, 512, 1000), 36527),
        ("DSRecon_Slice32.tif", None, (1, 354, 500), 20730),
        ("DSWSlipLongNaN_Slice195.tif", None, (1, 1129, 500), 20910),
        ("test.png", None, (1, 384, 384), 5512),
        ("chickenskin_0003_noisy.tif", None, (1, 1000, 304), 16.29),
        ("octt3.mat", LAST, (5, 450, 900), 93.35),
    ],
)
def test_real_grey_files(oct_data, name, lines, shape, mean):
    frames = read_all(oct_data / "formats" / name, lines)[0]
    assert (frames.shape, frames.mean()) == (shape, pytest.approx(mean, rel=1e-4))


def test_real_files_in_other_scales(oct_data):
    def check(name, lines, expected_db):
        frames = read_all(oct_data / "formats" / name, f"{lines}\nwindow_db = [-100, 100]")[0]
        np.testing.assert_allclose(in_db(frames, -100, 100), expected_db, atol=0.002)

    workspace = scipy.io.loadmat(oct_data / "formats/ACvals7-22-2021.mat")
    check("ACvals7-22-2021.mat", 'dataset = "BScan4_C"\nvalues = "db"', [workspace["BScan4_C"]])
    linear = scipy.io.loadmat(oct_data / "formats/chickenskin_denoised.mat")["U_ours_huberTV"]
    check("chickenskin_denoised.mat", 'values = "intensity"', [10 * np.log10(linear)])
    with h5py.File(oct_data / "formats/Figure1.mat") as file:
        field = file["Bscan"][:].view(complex).transpose(0, 2, 1)
    check("Figure1.mat", f'{LAST}\nvalues = "amplitude"', 20 * np.log10(abs(field)))


@pytest.mark.parametrize("site", ["index", "index2"])
def test_real_headerless_files_hold_the_skin_set(oct_data, site):
    lines = 'dtype = "uint8"\ndepth = 1024\naxes = ["aline", "depth"]'
    frames = [read_all(path, lines)[0, 0] for path in sorted(oct_data.glob(f"raw/{site}_*.raw"))]
    looks = [frame[480:832, :2544].reshape(352, 424, 6) for frame in frames]
    expected = read_all(oct_data / f"skin/train/{site}.h5").transpose(1, 2, 3, 0)
    np.testing.assert_array_equal(np.sort(looks), np.sort(expected))
