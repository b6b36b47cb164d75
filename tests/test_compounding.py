"""With a model that changes nothing, a result is the very average that a network would be given."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import Denoiser
from edge.compounding.look import Look
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.profile import parse_profile
from firmware_bridge.simulator.sweep import handheld_sweep

SHAPE = (150, 250)
FRAMES, CLEAN = handheld_sweep(5, shape=SHAPE, seed=7)


@pytest.fixture(scope="module")
def compound(passthrough):
    with Denoiser(passthrough, "onnxruntime", compound=5) as denoiser:
        yield denoiser


def coarse_error(frame, clean):
    """What a network cannot remove."""
    return cv2.GaussianBlur(to_unit(frame) - clean, (0, 0), 2).std()


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4", "f8"])
def test_neighbours_average_speckle_away_under_an_unsteady_hand(compound, dtype):
    frames, clean = handheld_sweep(5, shape=SHAPE, seed=8, tremor=3)
    stack = from_unit(to_unit(frames), dtype)
    result = compound(stack)
    assert coarse_error(result[2], clean[2]) < 0.7 * coarse_error(frames[2], clean[2])
    assert coarse_error(frames.mean(axis=0) / 255, clean[2]) > coarse_error(frames[2], clean[2])
    assert to_unit(result).mean() == pytest.approx(clean.mean(), abs=0.5 / 255)
    np.testing.assert_array_equal(list(compound.stream(stack)), result)


@pytest.mark.parametrize("pose", [(0, 0, 0), (3, 0, -2), (-21, 0, 13), (5, 4, 0)])
def test_the_hand_is_followed_to_a_pixel(pose):
    down, tilt, across = pose
    (first, second), _ = handheld_sweep(2, 0, (360, 660), tremor=0)
    matrix = np.array([[1, 0, 30 - across], [-2 * tilt / 600, 1, 30 - down + tilt]])
    moved = cv2.warpAffine(second, matrix, (600, 300), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    np.testing.assert_allclose(Look(moved, Look(first[30:330, 30:630], None)).pose, pose, atol=1)


def test_unrelated_and_blank_frames_leave_no_ghost(compound):
    others = [handheld_sweep(1, shape=SHAPE, seed=seed)[0][0] for seed in (1, 2)]
    stack = np.array([others[0], np.zeros(SHAPE, "u1"), FRAMES[2], others[1], np.full(SHAPE, 255, "u1")])
    result = compound(stack)
    assert coarse_error(result[2], CLEAN[2]) < 1.02 * coarse_error(FRAMES[2], CLEAN[2])
    np.testing.assert_array_equal(result[[1, 4]], stack[[1, 4]])


def test_a_plain_feature_stays_in_its_own_frame(compound):
    planted = to_unit(FRAMES)
    planted[2, 60:76, 100:116] += 0.25
    change = (compound(planted) - compound(to_unit(FRAMES)))[:, 63:73, 103:113].mean(axis=(1, 2)) / 0.25
    np.testing.assert_allclose(change, [0, 0, 1, 0, 0], atol=0.15)


@pytest.mark.parametrize(("count", "reach"), [(1, 0), (2, 1), (3, 1), (5, 2)])
def test_the_window_is_centred_offline_and_in_the_past_live(passthrough, count, reach):
    still = np.random.default_rng(0).integers(90, 160, (11, 64, 64), "u1")
    changed = still.copy()
    changed[5] = changed[5, ::-1]
    with Denoiser(passthrough, "onnxruntime", compound=count) as denoiser:
        offline = denoiser(still) != denoiser(changed)
        live = np.not_equal(*(list(map(denoiser.live(), stack)) for stack in (still, changed)))
    assert np.flatnonzero(offline.any(axis=(1, 2))).tolist() == list(range(5 - reach, 6 + reach))
    assert np.flatnonzero(live.any(axis=(1, 2))).tolist() == list(range(5, 5 + count))


def test_streams_volumes_sizes_and_types_are_never_mixed(compound):
    def after_the_first(frame, **options):
        live = compound.live()
        live(FRAMES[0], volume=1)
        return live(frame, **options)

    frame = FRAMES[1]
    assert (after_the_first(frame, volume=1) != frame).any()
    np.testing.assert_array_equal(after_the_first(frame, volume=2), frame)
    np.testing.assert_array_equal(compound.live()(frame, volume=1), frame)
    np.testing.assert_array_equal(compound(frame), frame)
    for other in (frame[:-1], frame.astype("u2") * 257):
        np.testing.assert_array_equal(after_the_first(other, volume=1), other)
        np.testing.assert_array_equal(list(compound.stream([FRAMES[0], other]))[1], other)
    apart = [*compound(FRAMES[:2]), *compound(FRAMES[2:])]
    np.testing.assert_array_equal(list(compound.stream_volumes([FRAMES[:2], FRAMES[2:]])), apart)


def test_a_profiles_repeats_are_volumes_of_their_own(passthrough, compound):
    profile = parse_profile('repeats = 2\nrepeat_order = "volume"')
    with Denoiser(passthrough, "onnxruntime", compound=5, profile=profile) as denoiser:
        np.testing.assert_array_equal(denoiser(FRAMES[:4]), [*compound(FRAMES[:2]), *compound(FRAMES[2:4])])


def test_live_frames_may_share_one_buffer_with_their_results(compound):
    live, buffer = compound.live(), np.empty(SHAPE, "u1")
    for frame, expected in zip(FRAMES, map(compound.live(), FRAMES), strict=True):
        buffer[:] = frame
        np.testing.assert_array_equal(live(buffer, buffer), expected)


@given(
    shape=st.tuples(st.integers(16, 50), st.integers(16, 50)),
    dtype=st.sampled_from(["u1", "u2", "f2", "f4"]),
    contrasts=st.lists(st.sampled_from([0, 0.01, 1]), min_size=2, max_size=4),
)
def test_any_stack_gives_an_average_of_its_own_values(compound, shape, dtype, contrasts):
    rng = np.random.default_rng(0)
    stack = np.asfortranarray(
        [from_unit(0.5 + size * (rng.random(shape) - 0.5), dtype) for size in contrasts]
    )
    result = compound(stack)
    assert stack.min() - 1e-3 <= result.min() <= result.max() <= stack.max() + 1e-3
    np.testing.assert_allclose(compound(stack[[0, 0, 0]]), stack[[0, 0, 0]], atol=1e-6)
