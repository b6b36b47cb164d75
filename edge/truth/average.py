"""Frames with their truth: stored, made from their repeats, or made from their neighbours."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from edge.truth.frame import NoTruth, Origin, TruthFrame
from edge.truth.motion import Motion, Verdict
from edge.truth.neighbours import NeighbourSearch
from edge.truth.register import FindField, Partner, register
from firmware_bridge.errors import UserError
from firmware_bridge.frames import to_unit
from firmware_bridge.source import Source


def with_truth(
    source: Source,
    indices: Iterable[int] | None = None,
    *,
    find_field: FindField | None = None,
    motions: list[list[Motion]] | None = None,
) -> Iterator[TruthFrame]:
    """Each frame that has a truth, in order, or only those of `indices`.

    A frame to which nothing aligns has none, and is skipped. Where repeats are registered, `motions` gains a
    row for every frame, skipped or not. `NoTruth` says why a whole scan has none.
    """
    check_source(source)
    origin = origin_of(source)
    if origin == Origin.NEIGHBOURS:
        yield from _from_neighbours(source, indices)
        return
    if origin == Origin.STORED:
        frames = _stored(source, indices)
    else:
        frames = _from_repeats(source, indices, find_field, motions)
    count = 0
    for frame in frames:
        count += 1
        yield frame
    if not count and indices is None:
        raise NoTruth(
            f"{source.path} has no frame to which another repeat aligns, so it has no truth. Check that its "
            "repeats are separate scans of one place, and that their order (volume by volume, or consecutive "
            "at each position) was imported rightly."
        )


def check_truth(source: Source) -> None:
    """Raises `NoTruth`, after a quick look, for a scan of one repeat whose neighbours cannot serve."""
    if origin_of(source) == Origin.NEIGHBOURS:
        search = NeighbourSearch(source)
        if not search.finds_any():
            raise _no_neighbours(source, search)


def origin_of(source: Source) -> Origin:
    if source.has_truth:
        return Origin.STORED
    return Origin.REPEATS if source.repeat_count > 1 else Origin.NEIGHBOURS


def check_source(source: Source) -> None:
    if source.info.denoised_by:
        raise UserError(f"{source.path} holds denoised frames. Give the scan that they were made from.")


def incomplete_note(source: Source) -> str:
    count = source.incomplete_groups
    return f"Recorded places left out because some of their repeats never arrived: {count}. " if count else ""


def _stored(source: Source, indices: Iterable[int] | None) -> Iterator[TruthFrame]:
    for index in range(source.frame_count) if indices is None else sorted(set(indices)):
        coverage = source.coverage(index)
        if coverage.kept:
            repeats = np.array([to_unit(source.read(repeat, index)) for repeat in coverage.kept])
            truth = source.read_truth(index)
            yield TruthFrame(index, repeats, truth, coverage.region, coverage.kept, Origin.STORED)


def _from_repeats(
    source: Source,
    indices: Iterable[int] | None,
    find_field: FindField | None,
    motions: list[list[Motion]] | None,
) -> Iterator[TruthFrame]:
    for frame in register(source, indices, find_field):
        if motions is not None:
            motions.append(frame.motions)
        if frame.partners:
            kept = [
                number for number, motion in enumerate(frame.motions, 1) if motion.verdict == Verdict.KEPT
            ]
            yield replace(_averaged(frame.index, frame.fixed, frame.partners), kept=(0, *kept))


def _from_neighbours(source: Source, indices: Iterable[int] | None) -> Iterator[TruthFrame]:
    search = NeighbourSearch(source)
    count = 0
    for found in search.around(indices):
        count += 1
        frame = _averaged(found.index, found.fixed, found.partners)
        yield replace(frame, kept=(0,), origin=Origin.NEIGHBOURS, neighbours=found.neighbours)
    if not count and (indices is None or not search.finds_any()):
        raise _no_neighbours(source, search)


def _no_neighbours(source: Source, search: NeighbourSearch) -> NoTruth:
    return NoTruth(
        f"{source.path} has one repeat, and neighbouring frames cannot serve as its truth: "
        f"{search.why_none()}. {incomplete_note(source)}".strip()
    )


def _averaged(index: int, fixed: np.ndarray, partners: list[Partner]) -> TruthFrame:
    looks = np.array([fixed, *(partner.pixels for partner in partners)])
    _fill_borders(looks[1:], partners)
    tops, bottoms, lefts, rights = zip(*(partner.seen.box() for partner in partners), strict=True)
    region = slice(max(tops), min(bottoms)), slice(max(lefts), min(rights))
    return TruthFrame(index, looks, looks.mean(axis=0), region)


def _fill_borders(pixels: np.ndarray, partners: list[Partner]) -> None:
    """What a repeat did not see comes from the others that did, or else stays mirrored.

    It never comes from repeat 0, whose speckle would then be in a truth that claims to leave it out.
    """
    seen = np.array([partner.seen.mask() for partner in partners])
    rows, columns = np.nonzero(seen.any(axis=0) & ~seen.all(axis=0))
    border, real = pixels[:, rows, columns], seen[:, rows, columns]
    pixels[:, rows, columns] = np.where(real, border, (border * real).sum(axis=0) / real.sum(axis=0))
