"""How every command starts, shows progress and ends."""

import _thread
import argparse
import functools
import importlib
import re
import signal
import sys
from collections.abc import Callable, Hashable, Iterable
from contextlib import redirect_stderr, redirect_stdout, suppress
from threading import Event, Timer
from types import ModuleType
from typing import Any, TextIO, TypeVar

from firmware_bridge.errors import UserError, explain

Item = TypeVar("Item")
EXIT_REFUSED, EXIT_INTERRUPTED = 2, 130  # 1 is left for a check that ran and failed
# SIGHUP is a closed terminal, and SIGBREAK is Ctrl-Break on Windows. Each system has only one of them.
ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_noted: set[Hashable] = set()


def command(body: Callable[[], int | None]) -> Callable[[], int]:
    """Makes an entry point.

    Users' errors become one message, signals unwind like Ctrl-C, and nothing printed can steer the terminal.
    """

    @functools.wraps(body)
    def main() -> int:
        _handle(ENDING_SIGNALS, _interrupt)
        sys.unraisablehook = _interrupt_again
        with redirect_stdout(_Printable(sys.stdout)), redirect_stderr(_Printable(sys.stderr)):
            try:
                return body() or 0
            except (UserError, OSError, MemoryError) as error:
                print_error(error)
                return EXIT_REFUSED
            except RuntimeError as error:
                if not str(error).startswith("Symlink loop"):  # as Path.resolve has it before Python 3.13
                    raise
                print_error(error.__context__ or error)
                return EXIT_REFUSED
            except KeyboardInterrupt:
                return EXIT_INTERRUPTED

    return main


def print_error(error: BaseException) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"error: {explain(error)}", file=sys.stderr)


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def note_once(text: str, topic: Hashable = None) -> None:
    """Commands open a file more than once, and a folder's files tend to be alike."""
    if (topic or text) not in _noted:
        _noted.add(topic or text)
        note(text)


def _interrupt(number: int, _: object) -> None:
    if signal.Signals(number).name == "SIGHUP":  # a second one would cut short the removal of drafts
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _handle(numbers: Iterable[signal.Signals], handler: Callable[[int, Any], None]) -> None:
    for number in numbers:
        under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, handler)


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finalizer, and h5py runs several for each frame."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        timer = Timer(0.02, _thread.interrupt_main, [signal.SIGTERM])
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(unraisable)


def end_on_signal(ending: Event) -> None:
    """The first signal lets the frames in hand finish; a second one interrupts them."""

    def end(number: int, _: object) -> None:
        if signal.Signals(number).name != "SIGHUP":  # which a closing terminal and its shell both send
            signal.signal(number, signal.default_int_handler)
        ending.set()

    _handle([signal.SIGINT, *ENDING_SIGNALS], end)


def printable(text: str) -> str:
    """Control characters, as a file's name may hold, spelled out."""
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class _Printable:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        encoding = self.stream.encoding or "utf-8"
        return self.stream.write(printable(text).encode(encoding, "backslashreplace").decode(encoding))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def unfiltered(stream: TextIO) -> TextIO:
    """For what moves the cursor on purpose. Users' text must go through `printable` first."""
    return stream.stream if isinstance(stream, _Printable) else stream


def progress(items: Iterable[Item], total: int, label: str, unit: str = "frame") -> Iterable[Item]:
    from tqdm import tqdm

    # A log gets a line now and then; a job that is over at once gets none.
    interval_s = 0.1 if sys.stderr.isatty() else 5
    terminal = unfiltered(sys.stderr)
    return tqdm(items, printable(label), total, file=terminal, unit=unit, delay=0.5, mininterval=interval_s)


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
