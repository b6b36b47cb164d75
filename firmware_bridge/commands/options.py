"""Options that the commands of both packages share."""

import argparse
import glob
import os
from pathlib import Path


def add_profile_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        type=Path,
        metavar="FILE",
        help="a scanner profile (TOML) for other scales and layouts; probe-import --inspect drafts one",
    )


def add_replace_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replace",
        action="store_true",
        help="replace an output even if it is no earlier result of this command (never an input)",
    )


def with_wildcards_expanded(paths: list[Path]) -> list[Path]:
    """The shells of Windows leave that to each program."""
    expanded = []
    for path in paths:
        pattern = str(path).replace("[", "[[]")
        matches = [] if os.path.lexists(path) else sorted(glob.glob(pattern))  # noqa: PTH207
        expanded += [Path(match) for match in matches] or [path]
    return expanded
