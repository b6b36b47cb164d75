"""How every command starts, shows progress and ends."""

import argparse
import functools
import importlib
import re
import signal
import sys
from collections.abc import Callable, Iterable
from threading import Event
from types import ModuleType
from typing import TypeVar

from firmware_bridge.errors import UserError

Item = TypeVar("Item")
EXIT_REFUSED, EXIT_INTERRUPTED = 2, 130  # 1 is left for a check that ran and failed


def command(body: Callable[[], int | None]) -> Callable[[], int]:
    """Makes an entry point: users' errors become one message, and SIGTERM unwinds like Ctrl-C."""

    @functools.wraps(body)
    def main() -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return body() or 0
        except (UserError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return EXIT_REFUSED
        except KeyboardInterrupt:
            return EXIT_INTERRUPTED

    return main


def end_on_signal(ending: Event) -> None:
    """The first signal lets the frames in hand finish; a second one interrupts them."""

    def end(number: int, _: object) -> None:
        signal.signal(number, signal.default_int_handler)
        ending.set()

    signal.signal(signal.SIGINT, end)
    signal.signal(signal.SIGTERM, end)


def progress(items: Iterable[Item], total: int, label: str, unit: str = "frame") -> Iterable[Item]:
    from tqdm import tqdm

    # A log gets a line now and then; a job that is over at once gets none.
    interval_s = 0.1 if sys.stderr.isatty() else 5
    return tqdm(items, label, total, unit=unit, delay=0.5, mininterval=interval_s)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cure = f'From the project folder run: pip install ".[{extra}]"'
        raise UserError(f"This needs {module}, which did not load ({error}). {cure}") from error


def frame_size(text: str) -> tuple[int, int]:
    """An argparse type for DEPTHxALINES."""
    sides = re.fullmatch(r"\s*(\d+)\s*[xX]\s*(\d+)\s*", text)
    if not sides:
        raise argparse.ArgumentTypeError(f"write depth x A-lines, such as 300x600, not {text!r}")
    return int(sides[1]), int(sides[2])


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argparse type for a finite number above zero."""

    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < float("inf"):
            raise argparse.ArgumentTypeError(f"needs a number above zero, not {text}")
        return value

    return number
