import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audit.blurs import Blur, Trial, matched_blur, tune_blur
from edge.audit.features import FeatureTest, smallest_kept_px
from edge.audit.means import Group, SubjectMeans
from edge.audit.scoring import Truths
from edge.measures.artefacts import SpotCounter, grain_kept
from edge.measures.metrics import grid_ratios, psnr, ssim
from edge.measures.planting import KINDS, Feature, contrast_kept, find_spots, plant
from edge.measures.regions import Edges, Patches, tissue_mask
from edge.truth import TruthFrame


def slab(repeats=1, noise=0.05):
    """Even tissue below row 64."""
    scene = np.where(np.arange(256)[:, None] < 64, 0.2, 0.6)
    return np.random.default_rng(0).normal(scene, noise, (repeats, 256, 320)).astype(np.float32)


@given(st.integers(16, 90), st.integers(16, 90), st.floats(0.002, 0.3))
def test_psnr_and_ssim_agree_with_scikit_image(depth, alines, noise):
    metrics = pytest.importorskip("skimage.metrics")
    rng = np.random.default_rng(depth)
    truth = cv2.blur(rng.random((depth, alines), np.float32), (3, 3))
    image = np.clip(rng.normal(truth, noise), 0, 1).astype(np.float32)
    assert psnr(image, truth) == pytest.approx(metrics.peak_signal_noise_ratio(truth, image, data_range=1))
    assert ssim(image, truth) == pytest.approx(
        metrics.structural_similarity(truth, image, data_range=1), abs=1e-4
    )


@pytest.mark.parametrize("period", [4, 8, 32])
def test_a_grid_is_found_in_its_own_direction(period):
    image = slab(noise=0.02)[0, 64:] + np.float32(0.03) * (np.arange(320) // period % 2).astype(np.float32)
    in_depth, sideways = grid_ratios(image)[period]
    assert in_depth == pytest.approx(1, abs=0.05)
    assert sideways > 1.3


def test_tissue_is_found_and_noise_is_not_tissue():
    mask = tissue_mask(slab()[0])
    assert mask[72:].all()
    assert not mask[:56].any()
    assert not tissue_mask(slab()[0, :56]).any()


@pytest.mark.parametrize("boxes", [Patches(), Patches((np.s_[100:200, 0:99],), (np.s_[0:50, 0:99],))])
def test_cnr_and_enl_of_known_noise(boxes):
    image, *others = slab(6)
    tissue = tissue_mask(truth := np.mean(others, axis=0))
    figures = boxes.completed(truth, tissue, ~tissue).figures(image)
    assert figures == pytest.approx({"cnr": 0.4 / np.hypot(0.05, 0.05), "enl": (0.6 / 0.05) ** 2}, rel=0.08)


def test_noise_does_not_pass_for_sharpness():
    clean, noisy = slab(noise=0)[0], slab(7)
    edges = Edges(noisy[1:].mean(axis=0), tissue_mask(clean), clean)
    assert edges.sharpness(noisy[0]) == pytest.approx(1, abs=0.08)
    assert edges.sharpness(Blur(2, 2)(clean)) < 0.45


def test_the_blur_is_tuned_in_each_direction():
    image = slab()[0]
    blur = tune_blur([Trial(image, Blur(1.3, 5)(image), np.ones(image.shape, bool))])
    assert (blur.depth_px, blur.sideways_px) == pytest.approx((1.3, 5), rel=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("grey_levels", [-20, 20])
def test_planting(kind, grey_levels):
    frame, feature = slab()[0], Feature(kind, 12, grey_levels)
    tissue = tissue_mask(frame)
    spots = find_spots(feature, tissue, np.random.default_rng(0))
    added = (plant(frame, feature, spots) - frame) * 255
    assert feature.core_means(added, spots) == pytest.approx(grey_levels, abs=1e-3)
    area = np.pi * 6**2 + 12 * 2 * KINDS[kind][0]
    assert added.sum() == pytest.approx(len(spots) * area * grey_levels, rel=0.02)
    assert not added[~tissue].any()
    assert contrast_kept(lambda picture: picture / 2, frame, feature, spots) == pytest.approx(0.5, abs=1e-4)


def test_features_lost_and_invented():
    repeats, test, groups = slab(6), FeatureTest(), [Group("", "")]
    blobs = np.sign(Blur(4, 4)(slab()[0] - slab(noise=0)[0])[::-1]) * np.float32(0.06)

    def pictures(planted):
        smooth = Blur(2, 2)(planted[0])
        return {
            "input": planted[0],
            "blur": smooth,
            "inventor": smooth + blobs,
            "eraser": Blur(9, 9)(planted[0]),
        }

    test.run(groups[0], Truths(TruthFrame(0, repeats, repeats.mean(axis=0))), pictures)
    smallest = [
        smallest_kept_px(test.kept_by_size(name, groups, "lesion")) for name in ("input", "blur", "eraser")
    ]
    assert smallest == [2, 12, None]
    assert test.false_share("blur", groups)["value"] < 0.01
    assert test.false_share("inventor", groups)["value"] > 0.05
    rows = {row["size_px"]: row for row in test.table("input", groups) if row["kind"] == "lesion"}
    # The core of a 2-pixel lesion is one pixel, so it stands out by its contrast over the noise.
    assert rows[2]["detectability"]["value"] == pytest.approx(20 / 255 / 0.05, rel=0.2)
    assert rows[6]["detectability"]["value"] > 2 * rows[2]["detectability"]["value"]


def test_intervals_resample_subjects_and_not_frames():
    tally, groups = SubjectMeans(["score"]), [Group(subject, site) for subject in "abcdefgh" for site in "xy"]
    for group in groups * 50:
        tally.add("method", group, {"score": ord(group.subject) % 2})
    tally.add("method", groups[0], {"score": np.nan})
    assert tally.estimates("method", groups)["score"] == {"value": 0.5, "low": 0.125, "high": 0.875}
    assert tally.estimates("method", groups[:2])["score"] == {"value": 1, "low": None, "high": None}
    assert tally.estimates("method", [])["score"]["value"] is None


@pytest.mark.parametrize("grain", [0, 1 / 6, 0.5, 1])
def test_grain_is_measured_without_a_truth(grain):
    clean, frame = slab(noise=0)[0], slab()[0]
    picture = clean + np.float32(grain) * (frame - clean)
    assert grain_kept(picture, frame, tissue_mask(clean)) == pytest.approx(grain, abs=1e-3)


@pytest.mark.parametrize(("grain", "lesion"), [(0, 0.9), (0.3, 0.75)])
def test_the_matched_blur_has_the_grain_and_keeps_the_lesion(grain, lesion):
    clean, frame = slab(noise=0)[0, 128:, :160], slab()[0, 128:, :160]
    trials = [Trial(frame, clean, np.ones(frame.shape, bool))]
    assert tune_blur(trials).lesion_kept() < 0.2  # on even tissue, a smear scores best
    blur = matched_blur(trials, grain, lesion)
    assert contrast_kept(blur, frame, Feature(), [(64, 80)]) == pytest.approx(lesion, abs=0.005)
    assert grain_kept(blur(frame), frame, trials[0].mask) == pytest.approx(grain, abs=0.01)


def test_a_spot_is_invented_only_if_neither_the_scan_nor_its_truth_has_it():
    frame, truth = slab(2)
    clean = slab(noise=0)[0]

    def spotted(picture):
        return plant(plant(picture, Feature(), [(120, 80)]), Feature(grey_levels=20), [(200, 200)])

    assert SpotCounter(frame, truth).invented(spotted(clean)) == pytest.approx(2 * 300 * 600 / frame.size)
    assert SpotCounter(spotted(frame), truth).invented(spotted(clean)) == 0
    assert SpotCounter(frame, spotted(truth)).invented(spotted(clean)) == 0
    assert SpotCounter(frame, truth).invented(Blur(2, 2)(frame)) == 0
    streaked = clean.copy()
    streaked[:, 100:106] += 0.08
    assert SpotCounter(frame, truth).invented(streaked) == 0
