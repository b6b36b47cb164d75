"""The frames of a lossless stream and their replies, paired and written to a file."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from firmware_bridge.client import Item, Reply
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Destination, Result, Write, open_writer
from firmware_bridge.probe.feed import Feed
from firmware_bridge.scale import Scale
from firmware_bridge.source import FRAMES_FIRST, Layout


class Saver(ExitStack):
    """Writes repeat 0 of each frame. The file appears when the block ends well, or on `close`."""

    def __init__(self, destination: Destination, feed: Feed, server: dict[str, Any]) -> None:
        super().__init__()
        self._destination, self._feed, self._model_id = destination, feed, server["model"]["id"]
        self._info = replace(
            feed.info, grain=server.get("grain"), compound=server.get("compound", 1), merged=1
        )
        self._raw: deque[np.ndarray] = deque()
        self._write: Write | None = None
        self._kind: tuple = ()
        self.count = 0

    def sending(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if item is not None:
                self._raw.append(item[0])
            yield item

    def add(self, reply: Reply) -> None:
        raw = self._raw.popleft()
        if reply.header.repeat or reply.clean is None:
            return
        if self._write is None:  # only now is the type of a scanner's frames known
            layout = self._feed.layout or Layout((), FRAMES_FIRST, raw.dtype, Scale())
            writer = open_writer(
                self._destination, self._info, layout, self._model_id, self._feed.is_captured
            )
            self._write, self._kind = self.enter_context(writer), (raw.shape, raw.dtype)
        if (raw.shape, raw.dtype) != self._kind:
            raise UserError(
                f"The frames changed size or type, and {self._destination.path} holds one kind. Start again."
            )
        self._write(Result(raw, reply.clean, starts_run=reply.header.position == 0))
        self.count += 1
