import functools

import cv2
import h5py
import numpy as np
import pytest

from edge.measures.regions import tissue_mask
from edge.truth import with_truth
from edge.truth.motion import Verdict
from edge.truth.register import register
from firmware_bridge.frames import to_unit
from firmware_bridge.simulator import Optics, SimulatedSkin, image
from firmware_bridge.simulator.motion import STILL, Hand, MovingScan
from tests.scenes import SMALL, InMemory, pixels_of, rms


def field_between(fixed, moving, **options):
    (frame,) = register(InMemory([[fixed], [moving]]), **options)
    return frame.partners[0].field


def error_px(found, known, where):
    return rms(np.hypot(*(found - known))[where])


def test_the_simulators_answer_undoes_its_motion():
    scan = MovingScan(600, 2, SMALL, seed=4)
    plane = 50 - scan.drift(1, 50)
    rows, columns = np.indices(SMALL, np.float32) + scan.field(1, 50)
    fixed, moved = scan.looks(0, plane).clean, scan.looks(1, 50).clean
    inner = np.s_[20:-20, 20:-20]
    assert plane != 50
    assert rms((cv2.remap(moved, columns, rows, cv2.INTER_LANCZOS4) - fixed)[inner]) < 0.05 * rms(
        moved - fixed
    )


def test_hand_motion_is_found_within_three_tenths_of_a_pixel():
    scan = MovingScan(600, 2, seed=11)
    scan.read = functools.cache(scan.read)
    tissue, errors, misses = tissue_mask(scan.looks(0, 60).clean), [], []
    for frame in register(scan, range(48, 72)):
        drift = frame.motions[0].drift_planes
        misses.append(drift - scan.drift(1, frame.index + drift))
        errors.append(error_px(frame.partners[0].field, scan.field(1, frame.index + drift), tissue))
    assert len(errors) == 24 and rms(errors) < 0.3
    assert rms(misses) < 0.5


@pytest.mark.parametrize("drift", [-10, 3, 10])
def test_drift_is_followed_and_planes_beyond_the_volume_are_left_out(drift):
    skin = SimulatedSkin(SMALL, seed=2, optics=Optics())
    repeats = [[skin.scan(2 * (frame - away), 1).repeats[0] for frame in range(30)] for away in (0, drift)]
    for frame in register(InMemory(repeats)):
        (motion,) = frame.motions
        assert motion.drift_planes == drift
        assert motion.verdict == (Verdict.KEPT if 0 <= frame.index + drift < 30 else Verdict.UNSCANNED)


@pytest.mark.parametrize("drift", [11, 14, 40])
def test_too_much_drift_is_left_out(drift):
    skin = SimulatedSkin(SMALL, seed=2)
    repeats = [[skin.scan(2 * (frame - away), 1).repeats[0] for frame in range(20)] for away in (0, drift)]
    assert not any(frame.partners for frame in register(InMemory(repeats)))


def test_every_frame_may_have_a_motion_of_its_own():
    scans = [MovingScan(1, 2, hand=Hand(0, 20, 3, 0), seed=seed) for seed in range(5)]
    frames = register(InMemory(np.concatenate([pixels_of(scan) for scan in scans], axis=1)))
    errors = [
        error_px(frame.partners[0].field, scan.field(1, 0), tissue_mask(scan.looks(0, 0).clean))
        for frame, scan in zip(frames, scans, strict=True)
    ]
    assert rms(errors) < 0.3


def test_speckle_is_not_chased():
    scan = MovingScan(4, 4, (200, 400), STILL, seed=3)
    source = InMemory(pixels_of(scan))
    for frame in register(source):
        assert [motion.drift_planes for motion in frame.motions] == [0, 0, 0]
        assert max(rms(partner.field) for partner in frame.partners) < 0.15
    # Chased speckle would make the others' noise resemble repeat 0's, and so tilt the truth toward it.
    likeness, shares = [], []
    for frame in with_truth(source):
        clean = scan.looks(0, frame.index).clean
        noises = (frame.repeats - clean).reshape(4, -1)
        likeness.append(np.corrcoef(noises[0], noises[1:].mean(axis=0))[0, 1])
        shares.append(noises @ (frame.truth - clean).ravel() / np.sum(noises**2, axis=1))
    assert abs(np.mean(likeness)) < 0.01
    assert np.mean(shares, axis=0) == pytest.approx([0.25] * 4, abs=0.01)


def test_pure_noise_is_not_moved():
    repeats = np.random.default_rng(1).integers(40, 120, (4, 1, *SMALL), np.uint8)
    (frame,) = register(InMemory(repeats))
    assert len(frame.partners) == 3 and max(rms(partner.field) for partner in frame.partners) < 2


def test_the_scanners_own_stripes_do_not_hold_the_tissue_back():
    scan = MovingScan(1, 2, hand=Hand(0, 10, 1, 0), seed=100)
    stripes = 0.06 * np.random.default_rng(0).standard_normal((300, 1), np.float32)
    stripes[25:240] = 0
    found = field_between(*(to_unit(pixels_of(scan)[:, 0]) + stripes))
    assert abs(scan.field(1, 0)[0].mean()) > 1
    assert rms((found - scan.field(1, 0))[0, 60:240]) < 0.3


def test_flat_layers_are_aligned_by_their_level_lines():
    rng = np.random.default_rng(1)
    below = np.indices((200, 400), np.float32)[0] - 50

    def layers(below):
        return image((1 + np.tanh(below)) * np.exp(-below.clip(0) / 60), Optics(), 1, rng).repeats[0]

    assert rms(field_between(layers(below), layers(below - 1.5))[0, 45:55] - 1.5) < 0.3


def test_truth_is_sharper_than_a_plain_average_and_keeps_the_speckles_power():
    scan = MovingScan(1, 6, hand=Hand(0), seed=5)
    repeats, clean = to_unit(pixels_of(scan)), scan.looks(0, 0).clean
    (frame,) = with_truth(InMemory(repeats))
    error, single = rms((frame.truth - clean)[frame.region]), rms(repeats[0, 0] - clean)
    assert error < 1.03 * single / 6**0.5 < 0.8 * rms(repeats[:, 0].mean(axis=0) - clean)
    assert min(rms((repeat - clean)[frame.region]) for repeat in frame.repeats) > 0.9 * single


def test_real_repeats_align_and_a_known_move_is_recovered(oct_data):
    with h5py.File(oct_data / "repeats" / "thumb.h5") as file:
        fixed, moving = file["repeats"][:, 0]
    tissue = np.s_[:, 480:750, 200:1050]
    moved = moving.copy()
    moved[380:900] = np.roll(moving, 12, axis=0)[380:900]  # the stripes above it stay
    assert rms((field_between(fixed, moved) - field_between(fixed, moving))[tissue][0] - 12) < 0.3


def test_real_phantom_keeps_all_its_repeats(oct_data):
    with h5py.File(oct_data / "repeats" / "phantom.h5") as file:
        (frame,) = with_truth(InMemory(file["repeats"][:]))
    assert frame.kept == (0, 1, 2, 3, 4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_elastix_finds_the_same_motion():
    pytest.importorskip("itk", reason="the elastix extra is not installed")
    from edge.truth.elastix import elastix_field

    scan = MovingScan(1, 2, SMALL, Hand(0, 6, 1, 0), seed=1)
    found, known = field_between(*pixels_of(scan)[:, 0], find_field=elastix_field), scan.field(1, 0)
    surface = np.s_[20:60, 20:-20]
    assert error_px(found, known, surface) < 0.4 * error_px(0, known, surface)


def test_a_plane_is_never_sought_in_another_volume():
    class TwoVolumes(InMemory):
        runs = (range(12), range(12, 24))

    skin = SimulatedSkin(SMALL, seed=2)
    repeats = [[skin.scan(2 * (frame - away), 1).repeats[0] for frame in range(24)] for away in (0, 3)]
    verdicts = [frame.motions[0].verdict for frame in register(TwoVolumes(repeats), range(8, 13))]
    assert verdicts == [Verdict.KEPT, *[Verdict.UNSCANNED] * 3, Verdict.KEPT]
