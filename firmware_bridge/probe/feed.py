"""What is sent to a server: a source that is played, or a scanner's live stream."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from firmware_bridge.client import Item, Place
from firmware_bridge.frames import Shape
from firmware_bridge.scale import Clipping
from firmware_bridge.source import Layout, ScanInfo, Source

MOST_HELD_BYTES = 256 << 20


@dataclass(frozen=True)
class Feed:
    name: str
    info: ScanInfo
    items: Iterable[Item]
    clipping: Clipping
    count: int | None = None  # None if it is endless
    repeats: int = 1  # that are sent of each frame
    is_captured: bool = False  # it comes once, at its own pace, and cannot be sent again
    first_frame: np.ndarray | None = None  # where it is known ahead, so that the server can prepare
    layout: Layout | None = None
    frame_bytes: int = 0  # as `layout` stores one
    files: list[Path] = field(default_factory=list)


def replay(source: Source, all_repeats: bool, loop: bool, shape: Shape | None = None) -> Feed:
    """`shape` crops the frames, or extends them with their mirror images."""
    repeats, size = source.repeat_count if all_repeats else 1, shape or source.frame_shape

    def read(repeat: int, frame: int) -> np.ndarray:
        pixels = source.read(repeat, frame)[: size[0], : size[1]]
        if pixels.shape == size:
            return pixels
        return np.pad(pixels, [(0, missing) for missing in np.subtract(size, pixels.shape)], "symmetric")

    count = source.frame_count * repeats
    # Decoding the frames again on every pass would take a core from a server on the same machine.
    is_held = loop and count * size[0] * size[1] * source.dtype.itemsize <= MOST_HELD_BYTES
    held = functools.cache(read) if is_held else read
    runs = itertools.cycle(source.runs) if loop else source.runs
    return Feed(
        str(source.path),
        source.info,
        _items(held, runs, repeats),
        source.clipping,
        count=None if loop else count,
        repeats=repeats,
        first_frame=held(0, 0),
        layout=source.layout if source.repeat_count == 1 and not loop else source.layout.as_stack(),
        frame_bytes=source.stored_frame_bytes,
        files=source.files,
    )


def _items(read: Callable[[int, int], np.ndarray], runs: Iterable[range], repeats: int) -> Iterator[Item]:
    """Each run, on each pass, is one volume."""
    for volume, run in enumerate(runs):
        for position, frame in enumerate(run):
            for repeat in range(repeats):
                yield read(repeat, frame), Place(volume, position, repeat, repeats)
