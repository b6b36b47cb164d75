"""Copies a lab's frames into a scan file, one frame at a time."""

import itertools
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.console import progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import full_scale
from firmware_bridge.output import refuse_to_replace
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_sources
from firmware_bridge.readers.scans import SUFFIXES, Scan, create_scan
from firmware_bridge.readers.series import Series, group_repeats
from firmware_bridge.scale import Undeclared, looks_linear
from firmware_bridge.source import Source


def import_scan(
    paths: list[Path], output: Path, profile: Profile | None, subject: str, site: str | None
) -> None:
    if output.suffix.lower() not in SUFFIXES:
        raise UserError(
            f"A scan file is HDF5. End its name in .h5, such as {output.resolve().with_suffix('.h5')}."
        )
    declared = profile or Profile()
    with open_sources(paths, profile) as opened:
        refuse_to_replace(output, opened.files)
        refuse_doubtful_series(opened, declared)
        _refuse_to_lose_truth(opened)
        source = (
            group_repeats(opened, profile) if opened.repeat_count == 1 and not opened.has_truth else opened
        )
        info = replace(source.info, subject=subject, site=source.info.site if site is None else site.strip())
        counts = source.repeat_count, source.frame_count
        with create_scan(output, info, *counts, source.frame_shape, source.dtype) as file:
            repeats, places = file["repeats"], itertools.product(*map(range, counts))
            for place in progress(places, counts[0] * counts[1], "import"):
                repeats[place] = source.read(*place)
            if source.has_truth:
                truth = file.create_dataset("truth", repeats.shape[1:], np.float32)
                for frame in range(source.frame_count):
                    truth[frame] = source.read_truth(frame) * full_scale(source.dtype)
            declared.clipping.check()
        if may_be_linear(source):
            print(
                "note: this is dark with a few bright spots, like linear intensity. "
                "If it is, declare that in a profile; --inspect drafts the lines.",
                file=sys.stderr,
            )
    declared.clipping.report()
    print(f"{output}: {describe(source)}")


def describe(source: Source) -> str:
    (depth, alines), info = source.frame_shape, source.info
    return (
        f"{source.repeat_count} repeat(s) of {source.frame_count} frame(s), "
        f"{depth} deep x {alines} A-lines, {source.dtype}"
        + (", {:g} to {:g} dB".format(*info.window_db) if info.window_db else "")
        + (f", already denoised by {info.denoised_by}" if info.denoised_by else "")
    )


def may_be_linear(source: Source) -> bool:
    """Too weak a sign to refuse a file on, since a log picture with a high black level shows it too."""
    layout = source.layout
    undeclared = not (layout.is_scan or layout.scale.declared)
    return undeclared and looks_linear(source.read(0, source.frame_count // 2), 0.1)


def refuse_doubtful_series(source: Source, profile: Profile) -> None:
    """Stacks of one length are as likely to be repeats of a volume as parts of it."""
    if not isinstance(source, Series) or profile.repeats or source.repeat_count > 1:
        return
    length, *others = set(np.diff(source.starts).tolist())
    if length > 1 and not others and (len(source.starts) - 1) > 1:
        raise Undeclared(
            f"These {(len(source.starts) - 1)} files hold {length} frames each, so they may be repeats or parts.",
            f'repeats = {(len(source.starts) - 1)}\nrepeat_order = "volume"  # each file is a repeat',
            "repeats = 1  # each file goes on where the last ended",
        )


def _refuse_to_lose_truth(source: Source) -> None:
    """A truth is copied only from a single scan whose repeats all count."""
    if getattr(source, "drops_truth", False) or (isinstance(source, Scan) and "kept" in source.file):
        raise UserError(
            f"{source.path} is a scan file with a truth already, which importing would spoil. "
            "Use it as it is, or import the files that it was made from."
        )
