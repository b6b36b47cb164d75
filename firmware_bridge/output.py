"""The one rule for what an output may replace, and files that appear whole or not at all."""

import errno
import json
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.errors import NO_ROOM, UserError

LARGEST_REPORT_BYTES = 256 << 20
SHORT_WRITE = re.compile(r"\d+ requested and \d+ written")  # all that NumPy says of a full disk
PICTURE_MARK = "luswin"  # the PNG text key under which our pictures name their kind


@dataclass(frozen=True)
class OutputKind:
    """What a command writes, and how it knows such a file again."""

    name: str  # as in "an earlier audit"
    proves: Callable[[Path], bool]  # whatever it raises counts as no proof


NO_KIND = OutputKind("result", lambda _: False)


def json_kind(name: str, *keys: str) -> OutputKind:
    """A JSON object that has all of these keys."""
    return OutputKind(name, lambda path: json.loads(_report(path, b"{")).keys() >= set(keys))


def html_kind(name: str, *marks: str) -> OutputKind:
    """A page that has any of these texts in it."""
    return OutputKind(name, lambda path: any(mark.encode() in _report(path, b"<") for mark in marks))


def picture_kind(name: str) -> OutputKind:
    """A PNG that was saved with the text {PICTURE_MARK: name}."""

    def proves(path: Path) -> bool:
        from PIL import Image

        with Image.open(path, formats=["PNG"]) as picture:
            return picture.info.get(PICTURE_MARK) == name

    return OutputKind(name, proves)


def _report(path: Path, first: bytes) -> bytes:
    """Empty for what is plainly no report, so that a scan is never loaded to find that out."""
    with path.open("rb") as file:
        start = file.read(1024)
        return start + file.read(LARGEST_REPORT_BYTES) if start.lstrip().startswith(first) else b""


def check_replaceable(
    path: Path, kind: OutputKind, inputs: Iterable[str | Path | None] = (), replace: bool = False
) -> None:
    """An output replaces only a proven earlier result of its kind, unless `replace`; and never an input."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return
    if not stat.S_ISREG(found.st_mode):
        what = "a folder" if stat.S_ISDIR(found.st_mode) else "a device or a pipe"
        raise UserError(f"{path} is {what}. Name a file to write.")
    if any(Path(given).exists() and path.samefile(given) for given in inputs if given):
        raise UserError(f"{path} is an input and would be lost. Give the output another name.")
    if found.st_size and not replace and not _is_earlier(path, kind):
        raise UserError(
            f"{path} exists and cannot be shown to be an earlier {kind.name}, so it was kept. "
            "Choose another name, or give --replace."
        )


def _is_earlier(path: Path, kind: OutputKind) -> bool:
    try:
        return kind.proves(path)
    except Exception:  # a file that is cut short, locked or foreign fails in its library's own way
        return False


@contextmanager
def checked_output(
    path: Path,
    kind: OutputKind,
    inputs: Iterable[str | Path | None] = (),
    replace: bool = False,
    private: bool = True,
) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` once the block ends well.

    The rule also guards a file that appears meanwhile. Only files with no frames in them, such as models
    that a service must read, may be not `private`.
    """
    check_replaceable(path, kind, inputs, replace)
    before = _version(path)
    with _draft(path, private) as draft:
        yield draft
        if _version(path) != before:
            check_replaceable(path, kind, replace=replace)


def _version(path: Path) -> tuple[int, ...]:
    if not path.exists():
        return ()
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns


@contextmanager
def _draft(path: Path, private: bool) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.stem[:40]}.", suffix=path.suffix)
    except FileExistsError as error:  # which is how mkdir meets a file where a folder should be
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), error.filename) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    draft = Path(name)
    try:
        os.close(handle)
        yield draft
        if not private:
            draft.chmod(0o644)
        _put_in_place(draft, path)
    except OSError as error:
        code = errno.ENOSPC if SHORT_WRITE.fullmatch(str(error)) else error.errno
        if code in NO_ROOM and error.filename in (None, name):
            raise OSError(code, os.strerror(code), str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def _put_in_place(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except PermissionError:  # Windows replaces no open file
        raise PermissionError(
            f"{path} is protected or open in another program. Close it there, or choose another name."
        ) from None
