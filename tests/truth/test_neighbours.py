import numpy as np
import pytest
import tifffile

from edge.measures.regions import tissue_mask
from edge.truth import NoTruth, Origin, describe_neighbours, with_truth
from firmware_bridge.frames import to_unit
from firmware_bridge.readers import open_source
from tests.scenes import InMemory, sweep


def errors(frame, clean):
    """Of the input and of its truth, in tissue."""
    tissue = tissue_mask(clean)[frame.region]
    return [(picture - clean)[frame.region][tissue] for picture in (frame.repeats[0], frame.left_out)]


def test_neighbours_are_aligned_and_the_input_is_untouched():
    frames, cleans = sweep(5, shake_px=4)
    (frame,) = with_truth(InMemory([frames]), [2])
    assert (frame.origin, frame.neighbours.offsets) == (Origin.NEIGHBOURS, (-1, 1, -2, 2))
    np.testing.assert_array_equal(frame.repeats[0], to_unit(frames[2]))
    own, truths = errors(frame, cleans[2])
    assert truths.var() < 1.1 * own.var() / 4
    assert "They lie 1 to 2 frames away" in describe_neighbours([frame.neighbours, None])


@pytest.mark.parametrize("psf_px", [(1.2, 0.5), (1.2, 2.5)])
def test_in_a_dense_volume_they_are_taken_far_enough_apart(psf_px):
    frames, cleans = sweep(17, step=0.25, grain_planes=0.5, psf_px=psf_px)
    (frame,) = with_truth(InMemory([frames]), [8])
    assert min(map(abs, frame.neighbours.offsets)) >= 3
    own, truths = errors(frame, cleans[8])
    assert own @ truths / (own @ own) < 0.06


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sweep(5, step=0)[0], "still probe"),
        (lambda: sweep(5, step=0, signal_db=10, psf_px=(2, 3))[0], "still probe"),
        (lambda: [sweep(1, seed=seed)[0][0] for seed in range(4)], "different anatomy"),
        (lambda: sweep(1)[0], "no frame of it has a neighbour"),
        (lambda: np.random.default_rng(0).integers(40, 60, (3, 64, 64), np.uint8), "no tissue"),
    ],
)
@pytest.mark.parametrize("indices", [None, [0]])
def test_what_cannot_be_sound_is_refused_with_its_reason(make, cause, indices):
    with pytest.raises(NoTruth, match=cause):
        list(with_truth(InMemory([make()]), indices))


def test_a_pause_lends_no_speckle_and_a_stranger_gets_no_truth():
    frames, _ = sweep(8)
    frames[3] = frames[2]
    frames[7] = sweep(1, seed=5)[0][0]
    offsets = {frame.index: frame.neighbours.offsets for frame in with_truth(InMemory([frames]))}
    assert list(offsets) == list(range(7))
    assert 1 not in offsets[2] and -1 not in offsets[3]
    assert all(index + offset != 7 for index, own in offsets.items() for offset in own)


def test_neighbours_never_come_from_another_volume():
    class TwoVolumes(InMemory):
        runs = (range(2), range(2, 4))

    found = [frame.neighbours.offsets for frame in with_truth(TwoVolumes([sweep(4)[0]]))]
    assert found == [(1,), (-1,), (1,), (-1,)]


def test_real_neighbours_serve_and_real_strangers_do_not(oct_data):
    paths = sorted((oct_data / "clinical").glob("*.tif"))
    with open_source(paths[1]) as source:  # its adjacent frames share a fifth of their speckle
        found = [frame.neighbours.offsets for frame in with_truth(source)]
    assert found == [(2, 3), (2,), (-2,), (-2, -3)]
    with pytest.raises(NoTruth, match="different anatomy"):
        list(with_truth(InMemory([[tifffile.imread(path)[0, :299, :510] for path in paths]])))
