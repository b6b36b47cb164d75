"""File names in the order that a person would count them: 2 before 10, and -0.5 before 0.25."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from firmware_bridge.readers.formats import READERS, suffix_of

# With the text before it. A date or a UID has more than one dot, and is no fraction.
NUMBER = re.compile(r"(?P<text>\D*?)(?P<sign>[-+]?)(?P<whole>\d+)(?P<dotted>(?:\.\d+)*)")


def in_natural_order(paths: list[Path]) -> list[Path]:
    names = {path: _name(path) for path in paths}
    numbers = [number for name in names.values() for number in NUMBER.finditer(name)]
    unsigned = {number["text"] for number in numbers if number["sign"] != "-"} - {""}
    decimals = [number["dotted"][1:] for number in numbers if number["dotted"].count(".") == 1]
    # Nobody writes the fraction 1.10 beside 1.9: those count.
    counting = len(set(map(len, decimals))) > 1 and any(re.fullmatch(r"[1-9]\d*0", part) for part in decimals)

    def value(number: re.Match) -> list[float]:
        text = number["text"]
        apart = not text[-1].isalnum() if text else number.start() == 0  # the hyphen of frame-1 is no minus
        sign = -1 if number["sign"] == "-" and (apart or text in unsigned) else 1
        digits = number["whole"] + number["dotted"]
        if number["dotted"].count(".") == 1 and not counting:
            return [sign * float(digits)]
        return [sign * int(part) for part in digits.split(".")]

    def key(path: Path) -> tuple:
        parts = [(number["text"], value(number)) for number in NUMBER.finditer(names[path])]
        return [*parts, (re.split(r"\d", names[path])[-1], [])], path

    return sorted(paths, key=key)


def in_counting_order(paths: Iterable[Path]) -> list[Path]:
    """The order given, except that names which differ only in their numbers count up, as a shell's do not."""
    runs = itertools.groupby(paths, key=lambda path: NUMBER.sub(r"\g<text>#", _name(path)))
    return [path for _, run in runs for path in in_natural_order(list(run))]


def _name(path: Path) -> str:
    name, suffix = str(path).lower(), suffix_of(path)
    return name.removesuffix(suffix) if suffix in READERS else name
