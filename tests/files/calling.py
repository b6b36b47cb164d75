"""Entry points, run in this process: starting another would take most of a test's time."""

import io
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from firmware_bridge.console import ENDING_SIGNALS


def call(main, *words, code=0):
    """Checks the exit code, and gives all that was printed."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *ENDING_SIGNALS)}
    printed = io.StringIO()
    own_state = mock.patch.multiple(
        sys, argv=["command", *map(str, words)], unraisablehook=sys.unraisablehook
    )
    try:
        with own_state, redirect_stdout(printed), redirect_stderr(printed):
            returned = main()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert returned == code, printed.getvalue()
    return printed.getvalue()
