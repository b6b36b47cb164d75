"""Frames with their truth, stored or freshly registered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.truth.motion import Motion, Verdict
from edge.truth.register import FindField, Partner, Registered, register
from firmware_bridge.errors import UserError
from firmware_bridge.frames import to_unit
from firmware_bridge.readers.scans import Scan
from firmware_bridge.source import Source

Region = tuple[slice, slice]


@dataclass(frozen=True)
class TruthFrame:
    index: int
    repeats: np.ndarray  # (kept repeat, depth, A-line), float32 in 0..1, aligned; repeat 0 is untouched
    truth: np.ndarray  # (depth, A-line), float32 in 0..1
    region: Region = (slice(None), slice(None))  # what every kept repeat saw; the rest is filled in
    kept: tuple[int, ...] = ()  # the number in the scan of each of `repeats`


def with_truth(
    source: Source,
    indices: Iterable[int] | None = None,
    *,
    find_field: FindField | None = None,
    motions: list[list[Motion]] | None = None,
) -> Iterator[TruthFrame]:
    """Each frame that has a truth, in order, or only those of `indices`.

    A frame to which no other repeat aligns has none, and is skipped. Where repeats are registered, `motions`
    gains a row for every frame, skipped or not.
    """
    check_source(source)
    if source.has_truth:
        wanted = range(source.frame_count) if indices is None else sorted(set(indices))
        frames = (_stored(source, index) for index in wanted)
    else:
        frames = (_averaged(frame, motions) for frame in register(source, indices, find_field))
    count = 0
    for frame in filter(None, frames):
        count += 1
        yield frame
    if not count and indices is None:
        raise UserError(
            f"{source.path} has no frame to which another repeat aligns, so it has no truth. Check that its "
            "repeats are separate scans of one place, and that their order (volume by volume, or consecutive "
            "at each position) was imported rightly."
        )


def check_source(source: Source) -> None:
    if source.info.denoised_by:
        raise UserError(f"{source.path} holds denoised frames. Give the scan that they were made from.")
    if source.repeat_count < 2 and not source.has_truth:
        raise UserError(
            f"{source.path} has one repeat and no truth. {incomplete_note(source)}A truth is the "
            "average of two or more repeats: scan each place several times, and import them all."
        )


def incomplete_note(source: Source) -> str:
    count = getattr(source, "incomplete_groups", 0)
    return f"Recorded places left out because some of their repeats never arrived: {count}. " if count else ""


def region_of(top: int, bottom: int, left: int, right: int) -> Region:
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def _stored(source: Source, index: int) -> TruthFrame | None:
    kept, region = (
        tuple(range(source.repeat_count)),
        region_of(0, source.frame_shape[0], 0, source.frame_shape[1]),
    )
    if isinstance(source, Scan) and "kept" in source.file and "region" in source.file:
        kept = tuple(np.flatnonzero(source.file["kept"][:, index]).tolist())
        region = region_of(*source.file["region"][index])
    if not kept:
        return None
    repeats = np.array([to_unit(source.read(repeat, index)) for repeat in kept])
    return TruthFrame(index, repeats, source.read_truth(index), region, kept)


def _averaged(frame: Registered, motions: list[list[Motion]] | None) -> TruthFrame | None:
    if motions is not None:
        motions.append(frame.motions)
    if not frame.partners:
        return None
    repeats = np.array([frame.fixed, *(partner.pixels for partner in frame.partners)])
    _fill_borders(repeats[1:], frame.partners)
    tops, bottoms, lefts, rights = zip(*(partner.seen.box() for partner in frame.partners), strict=True)
    region = region_of(max(tops), min(bottoms), max(lefts), min(rights))
    kept = (0, *(number for number, motion in enumerate(frame.motions, 1) if motion.verdict == Verdict.KEPT))
    return TruthFrame(frame.index, repeats, repeats.mean(axis=0), region, kept)


def _fill_borders(pixels: np.ndarray, partners: list[Partner]) -> None:
    """What a repeat did not see comes from the others that did, or else stays mirrored.

    It never comes from repeat 0, whose speckle would then be in a truth that claims to leave it out.
    """
    seen = np.array([partner.seen.mask() for partner in partners])
    rows, columns = np.nonzero(seen.any(axis=0) & ~seen.all(axis=0))
    border, real = pixels[:, rows, columns], seen[:, rows, columns]
    pixels[:, rows, columns] = np.where(real, border, (border * real).sum(axis=0) / real.sum(axis=0))
