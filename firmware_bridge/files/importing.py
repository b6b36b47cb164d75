"""Copies a lab's frames into a scan file, one frame at a time."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from firmware_bridge.console import progress
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Destination
from firmware_bridge.frames import full_scale
from firmware_bridge.output import OutputKind
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_sources
from firmware_bridge.readers.scans import create_scan, write_runs
from firmware_bridge.readers.series import group_repeats
from firmware_bridge.scale import Undeclared
from firmware_bridge.source import ScanInfo, Source

IMPORTED_FROM = "imported_from"  # the attribute with the inputs' fingerprint
SAMPLES, SAMPLE_BYTES = 16, 1 << 14


def import_scan(
    paths: list[Path], destination: Destination, profile: Profile | None, subject: str, site: str | None
) -> None:
    output = destination.path
    if not destination.is_scan:
        raise UserError(f"A scan file is HDF5. End its name in .h5, such as {output.stem or 'scan'}.h5.")
    with open_sources(paths, profile) as source:
        refuse_doubtful_series(source, profile or Profile())
        if source.copy_spoils_truth:
            raise UserError(
                f"{source.path} is a scan file with a truth already, which importing would spoil. "
                "Use it as it is, or import the files that it was made from."
            )
        if source.repeat_count == 1 and not source.has_truth:  # a scan's frames may turn out to be repeats
            source = group_repeats(source, profile)
        info, fingerprint = _labelled(source.info, subject, site), _fingerprint(source.files)
        with create_scan(
            output,
            info,
            source.repeat_count,
            source.frame_count,
            source.frame_shape,
            source.dtype,
            _same_import(fingerprint, subject, source.has_truth),
            [*source.files, *destination.inputs],
            destination.replace,
        ) as file:
            file.attrs[IMPORTED_FROM] = fingerprint
            _copy(source, file)
            source.clipping.check(source.path)
    source.clipping.report()
    print(f"{output}: {describe(source)}")


def _labelled(info: ScanInfo, subject: str, site: str | None) -> ScanInfo:
    if not info.denoised_by:  # these tell of denoised frames beside the raw ones, which are not copied
        info = replace(info, grain=None, compound=1, merged=1)
    return replace(info, subject=subject, site=info.site if site is None else site.strip())


def _copy(source: Source, file: h5py.File) -> None:
    repeats, places = (
        file["repeats"],
        itertools.product(range(source.repeat_count), range(source.frame_count)),
    )
    for place in progress(places, source.repeat_count * source.frame_count, "import"):
        repeats[place] = source.read(*place)
    write_runs(file, source.runs)
    if source.has_truth:
        truth = file.create_dataset("truth", repeats.shape[1:], np.float32)
        for frame in range(source.frame_count):
            truth[frame] = source.read_truth(frame) * full_scale(source.dtype)


def _fingerprint(files: Sequence[Path]) -> str:
    """Of the files' contents, never their names. Samples suffice, since no two scans share their speckle."""
    digests = []
    for path in files:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for start in range(0, size, max(SAMPLE_BYTES, size // SAMPLES)):
                file.seek(start)
                digest.update(file.read(SAMPLE_BYTES))
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:32]


def _same_import(fingerprint: str, subject: str, has_truth: bool) -> OutputKind:
    """Any other scan may be the only copy of its frames."""

    def proves(path: Path) -> bool:
        with h5py.File(path, "r") as file:
            made_here = {"repeats", "run_starts", *(["truth"] if has_truth else [])}
            origin = file.attrs[IMPORTED_FROM], file.attrs["subject"]
            return set(file) <= made_here and origin == (fingerprint, subject)

    return OutputKind("import of these files for this subject", proves)


def describe(source: Source) -> str:
    (depth, alines), info = source.frame_shape, source.info
    return (
        f"{source.repeat_count} repeat(s) of {source.frame_count} frame(s), "
        + (f"in {len(source.runs)} volumes, " if len(source.runs) > 1 else "")
        + f"{depth} deep x {alines} A-lines, {source.dtype}"
        + (", {:g} to {:g} dB".format(*info.window_db) if info.window_db else "")
        + (", pixels {:g} x {:g} micrometres".format(*info.pixel_um) if info.pixel_um else "")
        + (f", already denoised by {info.denoised_by}" if info.denoised_by else "")
    )


def refuse_doubtful_series(source: Source, profile: Profile) -> None:
    """Stacks of one length are as likely to be repeats of a volume as parts of it."""
    lengths = source.joined_lengths
    if profile.repeats or source.repeat_count > 1 or len(lengths) < 2:
        return
    if min(lengths) == max(lengths) > 1:
        raise Undeclared(
            f"These {len(lengths)} files hold {lengths[0]} frames each, so they may be repeats or parts.",
            f'repeats = {len(lengths)}\nrepeat_order = "volume"  # each file is a repeat',
            "repeats = 1  # each file goes on where the last ended",
        )
