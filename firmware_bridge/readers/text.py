"""One frame as a table of numbers."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.stored import Stored


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    text = path.read_text("utf-8-sig")
    last_row = text.rstrip().rpartition("\n")[2]
    delimiter = next((mark for mark in ";\t," if mark in last_row), None)
    if delimiter != ",":  # then a comma is a decimal one
        text = text.replace(",", ".")
    rows = filter(None, (line.strip(f" {delimiter or ''}") for line in text.splitlines()))
    try:
        return Stored(np.loadtxt(list(rows), np.float32, delimiter=delimiter, ndmin=2))
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise UserError(
            f"{path} is no table of numbers: {cause}. Save one row for each depth, and no headings."
        ) from None
