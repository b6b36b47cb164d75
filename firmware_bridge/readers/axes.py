"""Which axis of a lab's array is which."""

from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import MAX_SIDE, MIN_SIDE
from firmware_bridge.profile import AXES, toml_line
from firmware_bridge.readers.arrays import Planes
from firmware_bridge.scale import Undeclared
from firmware_bridge.source import FRAMES_FIRST, SIDES

Axes = tuple[str, ...]
FRAMES_LAST = ("depth", "aline", "frame")
VOLUMES = ("volume", *FRAMES_FIRST)
ORDERS: dict[int, list[Axes]] = {
    3: [FRAMES_LAST, ("aline", "depth", "frame"), FRAMES_FIRST],
    4: [AXES, ("frame", "repeat", *SIDES), (*FRAMES_LAST, "repeat"), (*SIDES, "repeat", "frame")],
}


def choose_axes(
    path: Path, shape: tuple[int, ...], declared: Axes | None, usual: Axes | None, often_last: bool
) -> Axes:
    """The profile's, or else those that the file names. Outer axes of length 1 mean nothing."""
    for axes in (declared, None if declared else usual):
        if axes and len(axes) == len(shape):
            return axes
    start, stop = 0, len(shape)
    while stop - start > 2 and shape[start] == 1:
        start += 1
    while stop - start > 2 and shape[stop - 1] == 1:
        stop -= 1
    names = [f"single {index}" for index in range(len(shape))]
    names[start:stop] = _name_axes(path, shape[start:stop], declared, often_last)
    return tuple(names)


def _name_axes(path: Path, shape: tuple[int, ...], declared: Axes | None, often_last: bool) -> Axes:
    if not 2 <= len(shape) <= 4:
        raise UserError(f"{path} holds an array of shape {shape}. Save frames as one of 2, 3 or 4 axes.")
    if len(shape) == 2:  # one profile serves a scanner's single frames and its stacks
        return tuple(axis for axis in declared or SIDES if axis in SIDES)
    if declared:
        if len(declared) == len(shape):
            return declared
        if len(declared) == 2 and len(shape) == 3 and not often_last:
            return ("frame", *declared)
        raise _question(path, shape, f"but the profile names {len(declared)} axes")
    if len(shape) == 4:
        raise _question(path, shape, "and does not say which axis counts repeats and which frames")
    thin_end = min(shape[:2]) >= max(128, 2 * shape[2])
    if (often_last or thin_end or not _fits(shape, FRAMES_FIRST)) and _fits(shape, FRAMES_LAST):
        raise _question(path, shape, "so its frames may come last, and the axis order must be declared")
    return FRAMES_FIRST


def refuse_en_face(path: Path, planes: Planes) -> None:
    """Brightness changes most with depth. If it does so from plane to plane, they are no frames."""
    shape = (planes.count, *planes.shape)
    if planes.count < 64 or not _fits(shape, FRAMES_LAST):
        return
    numbers = np.linspace(0, planes.count - 1, 12).astype(int)
    rows = np.array([np.abs(planes[number][:, ::4]).mean(1, np.float64) for number in numbers.tolist()])
    if np.isfinite(rows).all() and rows.mean(1).std() > np.quantile(rows.std(1), 0.75) > 0:
        raise _question(path, shape, "and its brightness changes along the first axis as it would with depth")


def _question(path: Path, shape: tuple[int, ...], doubt: str) -> Undeclared:
    fitting = [axes for axes in ORDERS[len(shape)] if _fits(shape, axes)] or ORDERS[len(shape)]
    return Undeclared(f"{path} has shape {shape}, {doubt}.", *(toml_line("axes", axes) for axes in fitting))


def _fits(shape: tuple[int, ...], axes: Axes) -> bool:
    return all(MIN_SIDE <= shape[axes.index(side)] <= MAX_SIDE for side in SIDES)
