"""Outputs that appear whole or not at all, and that only their owner can read."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from firmware_bridge.errors import UserError


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UserError(f"{output} is an input and would be lost. Give the output another name.")


@contextmanager
def atomic_output(path: Path, private: bool = True) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` once the block ends well.

    Only files with no frames in them, such as models that a service must read, may be not `private`.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.stem}.", suffix=path.suffix)
    os.close(handle)
    draft = Path(name)
    try:
        yield draft
        if not private:
            draft.chmod(0o644)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
