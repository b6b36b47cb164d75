import shutil
from collections import Counter
from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from edge.graph.metadata import ModelInfo
from edge.recorder.archive import Acquisition, Archive
from edge.truth import with_truth
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit
from firmware_bridge.readers import open_source
from firmware_bridge.readers.recordings import HEADER, Kind
from firmware_bridge.simulator import Optics, SimulatedSkin
from firmware_bridge.source import ScanInfo
from trainer.data.crops import Crops
from trainer.data.pairs import Pair, Pairs, scans_of
from trainer.data.split import split_subjects
from trainer.recipe import Recipe


def people(numbers):
    return [Pair(f"p{n}", f"scan{n}", f"frame{n}", 0, 16, 16, 0, {}, None) for n in numbers]


def parent_of(split):
    seen, scans = split.record([])
    return ModelInfo("parent", seen=seen, split=scans)


@pytest.mark.parametrize(
    ("count", "sizes"), [(1, (1, 0, 0)), (2, (1, 1, 0)), (4, (3, 1, 0)), (16, (12, 2, 2))]
)
def test_split_sizes(count, sizes):
    split = split_subjects(people(range(count)), [])
    parts = Counter(split.subjects.values())
    assert (parts["train"], parts["validation"], parts["test"]) == sizes
    assert ("Too few subjects" in split.describe()) == (not sizes[2])


def test_a_split_outlives_new_names_and_new_people():
    first = split_subjects(people(range(16)), [])
    grown = [replace(pair, subject=f"new {pair.subject}") for pair in people(range(30))]
    second = split_subjects(grown, [parent_of(first)])
    assert all(second.subjects[f"new {name}"] == part for name, part in first.subjects.items())
    assert not {pair.hash for pair in second.part("test")} & set(second.record([parent_of(first)])[0])


def test_someone_trained_on_cannot_be_held_out():
    parent = parent_of(split_subjects(people([0]), []))
    with pytest.raises(UserError, match="earlier stage used 'P0' for train"):
        split_subjects(people(range(3)), [parent], {"P0": "test"})


def grain_of_target(path, free):
    store = Pairs(path, path.with_name("cache"), None)
    noisy, target = store.read(store.all[0])
    with open_source(path) as source:
        free = free[next(with_truth(source)).region]
    speckle = noisy - free
    return ((target - free) * speckle).sum() / (speckle**2).sum()


@pytest.mark.parametrize(
    ("repeats", "truth_from"),
    [(2, None), (12, slice(12)), (1, slice(1, 12)), (1, slice(2)), (1, slice(6)), (2, slice(2, 12))],
)
def test_every_target_holds_a_sixth_of_the_inputs_speckle(tmp_path, write_scan, repeats, truth_from):
    looks = SimulatedSkin((128, 128), optics=Optics(repeat_correlation=0)).scan(repeats=12)
    truth = truth_from and looks.repeats[truth_from].mean(0)[None]
    scan = write_scan(tmp_path / "scan.h5", looks.repeats[:repeats, None], truth)
    assert grain_of_target(scan, looks.clean) == pytest.approx(1 / 6, abs=0.04)


def test_so_does_one_from_a_single_neighbour(tmp_path, write_scan):
    looks = SimulatedSkin((128, 128), optics=Optics(repeat_correlation=0)).scan(repeats=2)
    scan = write_scan(tmp_path / "scan.h5", looks.repeats[None])
    assert grain_of_target(scan, looks.clean) == pytest.approx(1 / 6, abs=0.04)


def test_a_truth_that_is_the_input_is_refused(tmp_path, write_scan):
    frames = SimulatedSkin((64, 64)).scan(repeats=1).repeats
    with pytest.raises(UserError, match="100% of its input's speckle"):
        Pairs(write_scan(tmp_path / "scan.h5", frames[None], frames), tmp_path / "cache", None)


def test_a_still_probe_is_refused_alone_and_left_out_among_others(tmp_path, volumes, capsys):
    still = SimulatedSkin((128, 192), optics=Optics(repeat_correlation=0.9)).scan(repeats=3).repeats
    np.save(tmp_path / "still.npy", from_unit(still, np.uint8))
    with pytest.raises(UserError, match=r"still\.npy .* still probe"):
        Pairs(tmp_path / "still.npy", tmp_path / "cache", None)
    assert [path.name for path in (tmp_path / "cache").iterdir() if path.name != "lock"] == []
    assert len(Pairs([tmp_path / "still.npy", volumes / "arm0.tif"], tmp_path / "cache", None).all) == 3
    assert "Left out" in capsys.readouterr().err


def test_one_subject_validates_on_pixels_that_training_never_reads(tmp_path, volumes):
    store = Pairs(volumes / "arm0.tif", tmp_path, None)
    split = split_subjects(store.all, [])
    assert "neighbouring frames serve as the truth" in split.describe()
    assert "strip" in split.describe()
    for whole, learned, strip in zip(store.all, *split.for_training(), strict=True):
        assert strip.alines == 32
        np.testing.assert_array_equal(np.dstack([store.read(learned), store.read(strip)]), store.read(whole))


def test_a_recording_of_one_repeat_serves_as_it_is(tmp_path, volumes):
    frames = tifffile.imread(volumes / "arm0.tif")
    kind = Kind(frames.shape[1:], frames.dtype.str, 1, ScanInfo("p01"), "model", False)
    archive, acquisition = Archive(tmp_path), Acquisition(kind)
    for number, frame in enumerate(frames):
        archive.write(acquisition, frame, None, np.array([(7, number, 0, 0, 0, number, 0, 0)], HEADER))
    archive.close()
    pairs = Pairs(acquisition.folder, tmp_path / "cache", None).all
    assert [(pair.subject, len(pair.neighbours.offsets)) for pair in pairs] == [("p01", 2)] * 3


def test_a_runs_pictures_are_no_scan(tmp_path, volumes):
    shutil.copy(volumes / "arm0.tif", tmp_path)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").touch()
    for name in ("curves", "samples"):
        Image.new("L", (64, 64)).save(tmp_path / f"run/{name}.png")
    assert scans_of([tmp_path, tmp_path / "arm0.tif"], None) == [tmp_path / "arm0.tif"]


def test_a_copy_under_another_name_cannot_leak_into_the_test_set(tmp_path, lab):
    shutil.copytree(lab, tmp_path / "data")
    with h5py.File(shutil.copy(lab / "0.h5", tmp_path / "data/copy.h5"), "r+") as file:
        file.attrs["subject"] = "someone else"
    with pytest.raises(UserError, match="twice"):
        Pairs(tmp_path / "data", tmp_path / "cache", None)


@pytest.mark.parametrize(("flips", "views"), [(True, 2), (False, 1)])
def test_flips(tmp_path, write_scan, flips, views):
    write_scan(tmp_path / "scan.h5", SimulatedSkin((32, 32)).scan().repeats[:, None], np.zeros((1, 32, 32)))
    store = Pairs(tmp_path / "scan.h5", tmp_path / "cache", None)
    assert (
        len(Crops(store, store.all, Recipe(crop=32, lesions=0, flips=flips))[0].frames.unique(dim=0)) == views
    )


def test_twins_differ_only_by_their_lesions(tmp_path, lab):
    store = Pairs(lab, tmp_path, None)
    crops = Crops(store, store.all, Recipe(crop=96))  # larger than the frames
    batch = crops[3]
    assert batch.frames.shape == (8, 96, 96)
    assert torch.equal(batch.frames, crops[3].frames)
    assert not torch.equal(batch.frames, crops[4].frames)
    assert set(batch.cores.unique().tolist()) == {-1, 0, 1}
    planted = batch.frames[-2:] - batch.frames[:2]
    assert (planted * batch.cores)[batch.cores != 0].mean() > 5 / 255
    assert np.median(planted.abs()) == 0
    assert len(batch.targets) == 6
    assert all(0.6 <= goal <= 0.881 for goal in batch.goals)


def test_lesions_are_planted_stronger_in_stronger_speckle(tmp_path, write_scan):
    looks = SimulatedSkin((128, 128), optics=Optics(repeat_correlation=0)).scan(repeats=1)
    planted = []
    for strength in (1, 0.5):
        speckle = strength * (looks.repeats - looks.clean)
        scan = write_scan(
            tmp_path / f"{strength}.h5", (looks.clean + speckle)[None], looks.clean + speckle / 6
        )
        store = Pairs(scan, tmp_path / str(strength), None)
        frames = Crops(store, store.all, Recipe(batch=4))[0].frames
        planted.append((frames[-1] - frames[0]).abs().max().item())
    assert planted[0] == pytest.approx(2 * planted[1], rel=0.05)
