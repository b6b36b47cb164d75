import pytest

from edge.audit.dataset import survey
from edge.measures.regions import Patches


@pytest.mark.parametrize("folder", ["sparse", "duke", "repeats"])
def test_real_scans_are_not_taken_for_denoised_ones(oct_data, folder):
    found = survey([oct_data / folder], None, Patches())
    assert len(found.usable) == len(list((oct_data / folder).rglob("*.h5")))


def test_the_shipped_model_passes_on_clinical_skin(evaluate, oct_data):
    results = evaluate(oct_data / "clinical")
    assert results["data"]["frames_from_neighbours"] == results["data"]["judged"]["frames"] == 12
    assert results["verdict"] == "passed"
