import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile, load_profile, parse_profile
from firmware_bridge.scale import Undeclared, check_window
from tests.files.samples import in_db, speckle

PICTURE = speckle(20, 24, dtype=np.uint16)
DB = in_db(PICTURE, 30, 70)
WINDOW = "\nwindow_db = [30, 70]"


@pytest.mark.parametrize(
    ("lines", "pixels"),
    [
        ('values = "db"' + WINDOW, DB),
        ('values = "db"' + WINDOW, DB.astype(">f4")),
        ('values = "intensity"' + WINDOW, 10 ** (DB / 10)),
        ('values = "amplitude"' + WINDOW, 10 ** (DB / 20)),
        ('values = "amplitude"' + WINDOW, 10 ** (DB / 20) * np.exp(1j * DB)),
        ("range = [0, 255]", PICTURE / 257),
        ("range = [-32768, 32767]", (PICTURE - 32768.0).astype(np.int16)),
    ],
)
def test_every_scale_gives_the_same_picture_and_comes_back(lines, pixels):
    profile = parse_profile(lines)
    frame = profile.apply(pixels)
    np.testing.assert_array_equal(frame, PICTURE)
    real = np.abs(pixels) if np.iscomplexobj(pixels) else pixels
    np.testing.assert_allclose(profile.restore(frame, real.dtype), real, rtol=1e-5)


@given(st.integers(1, 16))
def test_counts_survive_the_round_trip(bits):
    counts, profile = np.resize(np.arange(2**bits, dtype=np.uint16), (256, 256)), Profile(bits=bits)
    frame = profile.apply(counts)
    assert frame.max() == 65535
    np.testing.assert_array_equal(profile.restore(frame, np.uint16), counts)


@pytest.mark.parametrize("lines", ["range = [-128, 127]", 'values = "db"\nwindow_db = [-128, 127]'])
def test_vortex_signed_counts_do_not_wrap(lines):
    counts, profile = np.arange(-128, 128, dtype=np.int8).reshape(16, 16), parse_profile(lines)
    np.testing.assert_array_equal(profile.apply(counts).ravel(), np.arange(256) * 257)
    np.testing.assert_array_equal(profile.restore(profile.apply(counts), np.int8), counts)


def test_what_a_window_cuts_is_reported(capsys):
    profile, pixels = Profile(values="db", window_db=(30, 70)), np.full((20, 20), 50.0)
    pixels[:2], pixels[2] = -np.inf, 90
    assert np.unique(profile.apply(pixels)).tolist() == [0, 32768, 65535]
    profile.clipping.check()
    profile.clipping.report()
    assert "10% of the pixels lie below the profile's black and 5% above" in capsys.readouterr().err


@pytest.mark.parametrize("profile", [Profile(), Profile(values="db", window_db=(0, 1))])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "an infinity")])
def test_non_numbers_are_refused_with_their_place(profile, value, word):
    pixels = speckle(20, 24, dtype=np.float32)
    pixels[3, 7] = value
    with pytest.raises(UserError, match=f"{word} at depth 3, A-line 7"):
        profile.apply(pixels)


def test_counts_beyond_the_declared_bits_are_refused():
    with pytest.raises(UserError, match="do not fit bits = 12"):
        Profile(bits=12).apply(PICTURE)


@pytest.mark.parametrize(
    ("pixels", "first"),
    [
        (DB, '"db"'),
        (10 ** (DB / 10), '"intensity"'),
        (DB + 1j, '"amplitude"'),
        (PICTURE // 257.0, "[0, 255]"),
    ],
)
def test_every_offered_reading_works_and_the_likeliest_is_first(pixels, first):
    with pytest.raises(Undeclared) as question:
        Profile().apply(pixels)
    assert first in question.value.choices[0]
    assert str(pickle.loads(pickle.dumps(question.value))) == str(question.value)
    for choice in question.value.choices:
        assert parse_profile(choice).apply(pixels).std() > 1000


def test_a_profile_as_notepad_saves_it(tmp_path):
    path = tmp_path / "scanner.toml"
    path.write_bytes(b'\xef\xbb\xbfvalues = "dB"\r\nwindow_db = [30, 70.0]\r\naxes = ["A-line", "Depth"]\r\n')
    assert load_profile(path) == Profile(values="db", window_db=(30, 70), axes=("aline", "depth"))
    path.write_text("bits = 12", "utf-16")
    with pytest.raises(UserError, match="not UTF-8"):
        load_profile(path)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("window = [1, 2]", "Did you mean window_db"),
        ("window_db = [70, 30]", "lower number first"),
        ("window_db = [30,5, 70]", "black, white"),
        ("window_db = [nan, inf]", "black, white"),
        ('values = "db"', "needs window_db"),
        ("values = db", "line 1"),
        ('values = "linear"', '"intensity", "amplitude"'),
        ("bits = true", "whole number"),
        ("bits = 12\nrange = [0, 1]", "Keep one"),
        ('axes = ["depth", "depth"]', "each once"),
        ("[scanner]\nbits = 12", "no sections"),
        ("format = 2", "Upgrade"),
    ],
)
def test_mistakes_are_named(lines, message):
    with pytest.raises(UserError, match=message):
        parse_profile(lines)


def test_only_a_contradicting_window_is_refused():
    for ours, models in [(None, [30, 70]), ((30, 70), None), ((30, 70), [30.0, 70.0])]:
        check_window(ours, models)
    with pytest.raises(UserError, match=r"window_db = \[20, 70\]"):
        check_window((30, 70), [20, 70])


def test_column_major_pixels_stay_so():
    profile = Profile(values="db", window_db=(30, 70))
    frame = profile.apply(np.asfortranarray(DB))
    assert frame.flags.f_contiguous and profile.restore(frame, np.float32).flags.f_contiguous
    np.testing.assert_array_equal(frame, PICTURE)
