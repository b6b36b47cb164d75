"""Scan files with truth. `kept` and `region` say what of each frame is real."""

from pathlib import Path

import numpy as np

from edge.truth.average import check_source, incomplete_note, origin_of, with_truth
from edge.truth.frame import Origin
from edge.truth.motion import Motion
from edge.truth.outputs import truth_kind
from edge.truth.register import FindField
from firmware_bridge.console import progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, full_scale
from firmware_bridge.readers.scans import create_scan, write_runs
from firmware_bridge.source import Source


def write_truth(
    source: Source, path: Path, find_field: FindField | None = None, replace: bool = False
) -> list[list[Motion]]:
    """Returns the motion by (frame, repeat - 1): none if `source` had its truth already."""
    check_source(source)
    if origin_of(source) == Origin.NEIGHBOURS:
        raise UserError(
            f"{source.path} has one repeat and no truth. {incomplete_note(source)}If it holds several, give "
            "their number in a profile. If not, it needs no truth file: edge-eval and training take it as it "
            "is, and use its neighbouring frames."
        )
    repeats = source.repeat_count
    frames = source.frame_count
    shape = source.frame_shape
    motions: list[list[Motion]] = []
    with create_scan(
        path, source.info, repeats, frames, shape, source.dtype, truth_kind(source), source.files, replace
    ) as file:
        truth = file.create_dataset("truth", (frames, *shape), np.float32, fillvalue=np.nan)
        kept = np.zeros((repeats, frames), bool)
        regions = np.zeros((frames, 4), np.int32)
        for frame in progress(
            with_truth(source, find_field=find_field, motions=motions), frames, source.path.name
        ):
            for repeat, pixels in zip(frame.kept[1:], frame.repeats[1:], strict=True):
                file["repeats"][repeat, frame.index] = from_unit(pixels, source.dtype)
            truth[frame.index] = frame.truth * full_scale(source.dtype)
            kept[frame.kept, frame.index] = True
            regions[frame.index] = [edge for side in frame.region for edge in (side.start, side.stop)]
        for index, pixels in enumerate(source.inputs()):  # as they came, even where a frame has no truth
            file["repeats"][0, index] = pixels
        source.clipping.check(source.path)
        file["kept"] = kept
        file["region"] = regions
        write_runs(file, source.runs)
    return motions
