import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.truth import with_truth, write_truth
from edge.truth.motion import Verdict
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.readers.scans import Scan
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.simulator.motion import Hand, MovingScan
from tests.scenes import SMALL, InMemory, pixels_of, rms


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_a_written_file_gives_back_what_was_registered(tmp_path, write_scan, shaken, noise, dtype):
    repeats = shaken.copy()
    repeats[2, 0] = repeats[1:, 2] = noise
    repeats = from_unit(to_unit(repeats), dtype)
    with Scan(write_scan(tmp_path / "in.h5", repeats, subject="s1", site="arm")) as scan:
        fresh = list(with_truth(scan))
        write_truth(scan, tmp_path / "out.h5")
    with Scan(tmp_path / "out.h5") as scan:
        assert (scan.info.subject, scan.info.site, scan.dtype) == ("s1", "arm", dtype)
        stored = list(with_truth(scan))
    assert [(frame.index, frame.kept) for frame in fresh] == [(0, (0, 1, 3)), (1, (0, 1, 2, 3))]
    for one, other in zip(fresh, stored, strict=True):
        assert (one.index, one.kept, one.region) == (other.index, other.kept, other.region)
        np.testing.assert_allclose(other.repeats, one.repeats, atol=0.51 / 255)
        np.testing.assert_allclose(other.truth, one.repeats.mean(axis=0), atol=1e-6)
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_array_equal(file["repeats"][0], repeats[0])
        assert np.isnan(file["truth"][2]).all()


@pytest.mark.parametrize("fault", ["noise", "blank", "copy", "other skin", "half lost"])
def test_a_repeat_that_cannot_be_aligned_is_left_out(shaken, noise, fault):
    repeats = shaken[:, :1].copy()
    repeats[2, 0], verdict = {
        "noise": (noise, Verdict.DIFFERENT),
        "blank": (0, Verdict.BLANK),
        "copy": (repeats[0, 0], Verdict.COPY),
        "other skin": (
            from_unit(SimulatedSkin(SMALL, seed=9).scan().repeats[0], np.uint8),
            Verdict.DIFFERENT,
        ),
        "half lost": (repeats[2, 0] * (np.arange(SMALL[1]) < 128), Verdict.DIFFERENT),
    }[fault]
    motions = []
    (frame,) = with_truth(InMemory(repeats), motions=motions)
    assert frame.kept == (0, 1, 3) and motions[0][1].verdict == verdict


def test_borders_hold_nothing_of_the_input():
    scan = MovingScan(1, 2, SMALL, Hand(0, 14, 0, 0), seed=1)
    (frame,) = with_truth(InMemory(pixels_of(scan)))
    outside = np.ones(SMALL, bool)
    outside[frame.region] = False
    moved = np.abs(scan.field(1, 0)[:, 0, 0])
    assert np.subtract(SMALL, frame.truth[frame.region].shape) == pytest.approx(moved, abs=1.5)
    grain = np.diff(frame.repeats)[:, outside[:, 1:]]
    assert abs(np.corrcoef(grain)[0, 1]) < 0.1
    assert rms(grain[1]) > 0.6 * rms(grain[0])


def test_borders_are_filled_from_the_repeats_that_saw_them():
    looks = SimulatedSkin((128, 280), seed=1).scan(repeats=3).repeats
    (frame,) = with_truth(InMemory([[looks[0, :, 12:268]], [looks[1, :, 24:]], [looks[2, :, :256]]]))
    np.testing.assert_allclose(frame.repeats[1, 2:-2, :10], frame.repeats[2, 2:-2, :10], atol=1e-6)


def test_chosen_frames_have_the_same_truth_as_in_the_whole_stream():
    source = InMemory(pixels_of(MovingScan(30, 2, (64, 96), Hand(0, 2, 1, 0))))
    whole = {frame.index: frame.truth for frame in with_truth(source)}
    chosen = list(with_truth(source, [29, 3]))
    assert [frame.index for frame in chosen] == [3, 29]
    for frame in chosen:
        np.testing.assert_array_equal(frame.truth, whole[frame.index])


def test_one_repeat_with_a_stored_truth_passes_through(tmp_path, write_scan, shaken):
    with Scan(write_scan(tmp_path / "in.h5", shaken[:1], truth=shaken[1])) as scan:
        write_truth(scan, tmp_path / "out.h5")
    with Scan(tmp_path / "out.h5") as scan:
        frames = list(with_truth(scan))
    np.testing.assert_allclose([frame.truth[frame.region] for frame in frames], to_unit(shaken[1]), atol=1e-6)


def test_a_scan_in_which_nothing_aligns_has_no_truth(shaken, noise):
    source = InMemory([shaken[0, :1], [noise]])
    assert not list(with_truth(source, [0]))
    with pytest.raises(UserError, match="no frame to which another repeat aligns"):
        list(with_truth(source))


@pytest.mark.filterwarnings("error")
@given(
    st.integers(16, 70), st.integers(16, 70), st.integers(1, 3), st.sampled_from([0, 1, 255]), st.booleans()
)
def test_any_small_scan_gives_finite_truth_and_an_untouched_input(depth, alines, frames, top, fortran):
    repeats = np.random.default_rng(depth).integers(0, top + 1, (2, frames, depth, alines), np.uint8)
    for frame in with_truth(InMemory(np.asfortranarray(repeats) if fortran else repeats), range(frames)):
        assert np.isfinite(frame.truth).all() and frame.truth[frame.region].size
        np.testing.assert_array_equal(frame.repeats[0], to_unit(repeats[0, frame.index]))
