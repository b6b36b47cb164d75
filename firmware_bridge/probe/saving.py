"""The frames of a lossless stream and their replies, paired and written to a file."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from firmware_bridge.client import Item, Reply
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Write, check_output, open_writer
from firmware_bridge.source import Source


class Output(ExitStack):
    """Writes repeat 0 of each frame. The file appears when the block ends well, or on `close`."""

    def __init__(self, path: Path, source: Source, model_id: str) -> None:
        super().__init__()
        check_output(path, source)
        self._path, self._source, self._model_id = path, source, model_id
        self._raw: deque[np.ndarray] = deque()
        self._write: Write | None = None
        self.count = 0

    def sending(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if item is not None:
                self._raw.append(item[0])
            yield item

    def add(self, reply: Reply) -> None:
        raw, source = self._raw.popleft(), self._source
        if reply.header.repeat or reply.clean is None:
            return
        if self._write is None:  # only now does a live source know its frames
            source.frame_shape, source.dtype = raw.shape, raw.dtype
            self._write = self.enter_context(open_writer(self._path, source, self._model_id))
        if (raw.shape, raw.dtype) != (source.frame_shape, source.dtype):
            raise UserError(f"The frames changed size or type, and {self._path} holds one kind. Start again.")
        self._write(raw, reply.clean)
        self.count += 1
