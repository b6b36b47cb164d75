"""What might be misread gets a question or a warning, and every suggested profile works."""

import numpy as np
import pytest
import scipy.io
from PIL import Image

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile, parse_profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.doubts import looks_linear
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.scale import Undeclared, suggesting_window
from firmware_bridge.simulator import SimulatedSkin
from tests.files.samples import in_db, read_all, save_hdf5, save_npy, save_segment, save_thorlabs, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)
DB = in_db(STACK, 30, 70)
SKIN = SimulatedSkin((96, 160)).scan(0, 3).repeats
EN_FACE = np.ascontiguousarray(np.dstack([SKIN[0]] * 160))
DULL_START = np.concatenate([DB[:1] / 10, DB])


def question_about(path, profile=None):
    with pytest.raises(Undeclared) as question:
        open_source(path, profile)
    return question.value


QUESTIONS = {
    "14-bit.npy": (lambda path: np.save(path, STACK >> 2), "bits = 14"),
    "matlab.npy": (lambda path: np.save(path, np.asfortranarray(speckle(30, 60, 60))), '"frame"]'),
    "en-face.npy": (lambda path: np.save(path, EN_FACE), '"frame"]'),
    "dull-start.npy": (lambda path: np.save(path, DULL_START), ", 70]"),
    "mask.npy": (lambda path: np.save(path, (STACK > 9999).astype("i4")), "range"),
    "three-doubts.mat": (lambda path: scipy.io.savemat(path, {"a": DB.T, "b": DB + 1j}), 'dataset = "a"'),
    "averaged.oct": (lambda path: save_thorlabs(path, DB, repeats=3), "repeats = 1"),
    "dump.raw": (lambda path: (SKIN * 4095).astype("<u2").swapaxes(1, 2).tofile(path), "depth = 96"),
    "table.dat": (lambda path: np.savetxt(path, DB[0], "%.2f", ","), 'values = "db"'),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_suggested_profile_works_as_it_stands(tmp_path, probe_import, name):
    save, line = QUESTIONS[name]
    save(tmp_path / name)
    question = question_about(tmp_path / name, Profile(pixel_um=(4, 10)))
    assert line in question.choices[0]
    for choice in question.choices:
        (tmp_path / "p.toml").write_text(choice)
        assert "4 x 10 micrometres" in probe_import(name, "--profile", "p.toml")


def test_a_models_window_is_the_one_suggested(tmp_path):
    path = save_npy(tmp_path / "a.npy", DB)
    with suggesting_window([25, 75.5]):
        windows = [parse_profile(choice).window_db for choice in question_about(path).choices]
    assert windows[0] == (25, 75.5) and set(windows) == {(25, 75.5), None}


def test_frames_that_come_first_raise_no_doubt(tmp_path):
    lifted = np.stack([SKIN[0]] * 40 + [speckle(96, 160, dtype=np.float32) / 4] * 40)
    assert read_all(save_npy(tmp_path / "a.npy", lifted)).shape == (1, 80, 96, 160)


LINEAR = np.rint(255 * 10 ** (2 * (SKIN - 1))).astype(np.uint8)
WARNINGS = {
    "linear.npy": (lambda path: np.save(path, LINEAR), 'values = "intensity"'),
    "linear.h5": (lambda path: save_hdf5(path, repeats=LINEAR[None] * np.uint16(257)), "linear intensity"),
    "12-bit.h5": (lambda path: save_segment(path, STACK >> 4), "bits = 12"),
    "sideways.npy": (lambda path: np.save(path, SKIN[0].T), 'axes = ["aline", "depth"]'),
}


@pytest.mark.parametrize("name", WARNINGS)
def test_a_warning_comes_once_and_its_lines_end_it(tmp_path, capsys, name):
    save, line = WARNINGS[name]
    save(tmp_path / name)
    for _ in range(2):
        open_source(tmp_path / name).close()
    warning = capsys.readouterr().err
    assert warning.count(line) == 1
    (tmp_path / "elsewhere").mkdir()
    read_all((tmp_path / name).rename(tmp_path / "elsewhere" / name), warning.partition("\n")[2])
    assert not capsys.readouterr().err


def test_a_high_black_level_is_not_linear():
    assert not any(looks_linear(np.clip(SKIN[0] - black, 0, 1)) for black in (0, 0.3, 0.6))


def test_real_pictures_are_told_apart(oct_data, capsys):
    open_source(oct_data / "formats/chickenskin_0003_noisy.tif").close()
    assert "linear intensity" in capsys.readouterr().err
    for folder in ("clinical", "repeats", "skin", "duke"):
        for path in find_scans(oct_data / folder):
            open_source(path).close()
    assert not capsys.readouterr().err
    retinas = sorted(oct_data.glob("oct2017/**/*.jp*g"))[::10]
    assert retinas and not any(looks_linear(np.array(Image.open(path).convert("L"))) for path in retinas)


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: "# depth down; A-lines across\n" + text,
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("\n", "\t\n"),
        lambda text: text.replace(",", "   "),
    ],
)
def test_a_table_as_labs_save_it(tmp_path, spell):
    text = "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in DB[0])
    (tmp_path / "a.csv").write_bytes(spell(text).encode())
    frames = read_all(tmp_path / "a.csv", 'values = "db"\nwindow_db = [30, 70]')
    np.testing.assert_allclose(frames[0, 0], STACK[0], atol=1)


def test_a_table_with_headings_is_not_taken_for_bytes(tmp_path):
    np.savetxt(tmp_path / "a.dat", DB[0], "%.2f", ",", header="Scan of the arm", comments="")
    with pytest.raises(UserError, match=r"'Scan of the arm'.* no headings"):
        open_source(tmp_path / "a.dat")


def test_an_overlay_is_read_but_a_dark_colour_map_is_not(tmp_path):
    picture = np.dstack([speckle(40, 40)] * 3)
    picture[2:4, 2:20] = (255, 255, 0)
    Image.fromarray(picture).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_all(tmp_path / "a.png")[0, 0, 4:], picture[4:, :, 0])
    picture[4:] = 0
    Image.fromarray(picture).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="in colour"):
        read_all(tmp_path / "a.png")
