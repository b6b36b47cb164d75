import numpy as np
import pytest

from edge.merging import merged_frames
from firmware_bridge.errors import UserError
from firmware_bridge.frames import to_unit
from firmware_bridge.readers import open_source
from firmware_bridge.simulator.motion import Hand, MovingScan

SCAN = MovingScan(2, 4, (128, 192), Hand(drift_planes=0, shift_px=5, tilt_deg=1, bend_px=0))
REPEATS = np.array([[SCAN.read(repeat, frame) for frame in range(2)] for repeat in range(4)])


@pytest.fixture
def merge(tmp_path, write_scan):
    def merged(repeats):
        with open_source(write_scan(tmp_path / "scan.h5", repeats)) as source:
            return np.array(list(merged_frames(source)))

    return merged


@pytest.mark.parametrize("count", [2, 4])
def test_moved_repeats_average_as_still_ones_would(merge, count):
    merged = merge(REPEATS[:count])
    assert (merged.shape, merged.dtype) == (REPEATS[0].shape, REPEATS.dtype)
    clean = SCAN.looks(0, 0).clean
    after, before = ((to_unit(frames[0]) - clean)[10:-10, 10:-10].std() for frames in (merged, REPEATS[0]))
    assert after / before == pytest.approx(count**-0.5, rel=0.1)


def test_a_frame_with_no_partner_keeps_its_place_and_is_told_of(merge, capsys):
    repeats = REPEATS[:2].copy()
    repeats[0, 0] = 0
    merged = merge(repeats)
    assert not merged[0].any()
    assert (merged[1] != repeats[0, 1]).mean() > 0.5
    assert "1 frame(s) are repeat 0 alone" in capsys.readouterr().err


@pytest.mark.parametrize("repeats", [REPEATS[:1], REPEATS[:2] * np.uint8([1, 0]).reshape(2, 1, 1, 1)])
def test_a_scan_with_nothing_to_merge_is_refused(merge, repeats):
    with pytest.raises(UserError, match="nothing to merge"):
        merge(repeats)
