import pytest

from edge.audit.dataset import survey
from edge.measures.regions import Patches
from firmware_bridge.readers.scans import find_scans


@pytest.mark.parametrize("folder", ["skin", "duke", "repeats"])
def test_real_scans_are_not_taken_for_denoised_ones(oct_data, folder):
    paths = find_scans(oct_data / folder)
    assert len(survey(oct_data, paths, None, Patches())) == len(paths)


def test_the_shipped_model_passes_on_unseen_skin(evaluate, oct_data):
    results = evaluate(oct_data / "skin/test", "--min-contrast", 0.85)
    methods = {name: method["overall"] for name, method in results["methods"].items()}
    assert methods["input"]["psnr_db"]["value"] == pytest.approx(22.38, abs=0.01)
    assert methods["input"]["psnr_left_out_db"]["value"] == pytest.approx(20.79, abs=0.01)
    assert methods["blur for PSNR"]["psnr_db"]["value"] == pytest.approx(26.03, abs=0.03)
    assert results["engines"]["shipped"]["subjects"] == ["backhand"]
    assert results["passed"]
