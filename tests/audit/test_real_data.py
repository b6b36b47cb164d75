import pytest

from edge.audit.dataset import survey
from edge.measures.regions import Patches


@pytest.mark.parametrize("folder", ["sparse", "duke", "repeats"])
def test_real_scans_are_not_taken_for_denoised_ones(oct_data, folder):
    found = survey([oct_data / folder], None, Patches())
    assert len(found.usable) == len(list((oct_data / folder).rglob("*.h5")))
