"""A bounded number of open files."""

from collections.abc import Callable
from typing import Any

from cachetools import LRUCache


class OpenFiles(LRUCache):
    """Opens `files[index]` on first use, and closes the one that was used longest ago to make room."""

    def __init__(self, most: int, open_file: Callable[[int], Any]) -> None:
        super().__init__(most)
        self._open_file = open_file

    def __missing__(self, index: int) -> Any:
        file = self[index] = self._open_file(index)
        return file

    def popitem(self) -> tuple[int, Any]:
        index, file = super().popitem()
        file.close()
        return index, file

    def close(self) -> None:
        while self:
            self.popitem()
