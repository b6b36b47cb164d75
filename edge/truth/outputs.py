"""What `edge-truth` writes for each scan, and where, so that nothing takes the place of a scan."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.files import tiff
from firmware_bridge.files.stack import Stack
from firmware_bridge.output import OutputKind, checked_output
from firmware_bridge.readers import open_source
from firmware_bridge.source import FRAMES_FIRST, Source


def output_paths(scans: list[Path], folder: Path) -> dict[Path, Path]:
    """Each scan keeps its name, and those that share one keep the folders that tell them apart."""
    scans = list({scan.resolve(): Path(os.path.normpath(scan.absolute())) for scan in scans}.values())
    stems = Counter(scan.stem.casefold() for scan in scans)
    root = os.path.commonpath([scan.parent for scan in scans])
    outputs: dict[Path, Path] = {}
    owners: dict[str, Path] = {}
    for scan in scans:
        below = scan.parent.relative_to(root) if stems[scan.stem.casefold()] > 1 else ""
        output = outputs[scan] = folder / below / f"{scan.stem}.h5"
        if (owner := owners.setdefault(str(output).casefold(), scan)) != scan:
            raise UserError(f"{owner} and {scan} would both be written to {output}. Rename one of them.")
    return outputs


def truth_kind(source: Source) -> OutputKind:
    """The truth of another scan may be all that is left of it."""

    def proves(path: Path) -> bool:
        with h5py.File(path, "r") as file:
            return file["kept"].shape == (source.repeat_count, source.frame_count) and all(
                np.array_equal(file["repeats"][0, index], pixels)
                for index, pixels in enumerate(source.inputs())
            )

    return OutputKind(f"truth of {source.path}", proves)


def _is_average(path: Path) -> bool:
    with open_source(path) as source:
        return source.info.merged > 1 and not source.info.denoised_by


AVERAGE_KIND = OutputKind("registered average", _is_average)


def write_average(path: Path, frames: Iterator[np.ndarray], source: Source, replace_any: bool) -> None:
    """A TIFF stack with the scan's pixel sizes."""
    sizes = dict(zip(FRAMES_FIRST, (source.frame_count, *source.frame_shape), strict=True))
    info = replace(source.info, grain=None, compound=1, merged=source.repeat_count)
    with checked_output(path, AVERAGE_KIND, replace=replace_any) as draft:
        tiff.save(draft, Stack(sizes, source.dtype, frames, info, template=None, name=""))
