"""What is in the folder of recordings, read from the files themselves."""

from contextlib import closing
from pathlib import Path

from cachetools import LRUCache, cached

from edge.viewer.shot import Facts
from firmware_bridge.errors import UserError, explain
from firmware_bridge.readers.recordings import Arrivals

PAGE_LENGTH = 20


class Library:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    def numbers(self, before: int) -> list[str]:
        """Newest first."""
        names = [path.name for path in self._root().iterdir() if path.name.isdecimal()]
        return sorted((name for name in names if int(name) < before), key=int, reverse=True)

    def folder_of(self, number: str) -> Path:
        folder = self._root() / number
        if not (number.isdecimal() and folder.is_dir()):
            raise UserError(f"The folder {folder} is missing. Put it back, or choose another acquisition.")
        return folder

    def entry(self, number: str) -> Facts:
        try:
            folder = self.folder_of(number)
            versions = frozenset((path.name, path.stat().st_mtime_ns) for path in folder.glob("*.h5"))
            return {"number": number, **_contents(folder, versions)}
        except (UserError, OSError) as error:
            return {"number": number, "error": explain(error)}

    def _root(self) -> Path:
        if self._folder is None:
            raise UserError("There are no acquisitions here. Start edge-run with --record DIR.")
        if not Path(self._folder).is_dir():
            raise UserError(f"The folder {self._folder} is missing. Put it back, or connect its disk.")
        return Path(self._folder)


@cached(LRUCache(256))
def _contents(folder: Path, versions: object) -> Facts:
    with closing(Arrivals(folder)) as arrivals:
        first_ns, last_ns = arrivals.headers["recorded_ns"][[0, -1]].tolist()
        return {
            "subject": arrivals.kind.info.subject,
            "site": arrivals.kind.info.site,
            "frames": len(arrivals.headers),
            "time_ms": first_ns // 1_000_000,
            "seconds": (last_ns - first_ns) / 1e9,
            "bytes": sum(segment.stat().st_size for segment in arrivals.segments),
        }
