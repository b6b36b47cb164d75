"""Real edge-run processes for tests."""

import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from firmware_bridge import Client

EDGE_RUN = Path(sys.executable).with_name("edge-run")


def eventually(condition, timeout_s=60):
    """Waits for `condition()` to be true, and returns it."""
    end = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < end, f"still false after {timeout_s} s: {condition}"
        time.sleep(0.02)
    return result


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        eventually(lambda: self.process.poll() is not None or re.search(pattern, self.output()))
        match = re.search(pattern, self.output())
        assert match, self.output()
        return match

    def counters(self, **options):
        with Client(self.address, 60, **options) as client:
            return client.describe()["counters"]

    def memory_mb(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def background(*words, **popen_options):
    """A command that runs beside the test, never outlives it, and must show no traceback."""
    with tempfile.NamedTemporaryFile("w") as log:
        process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log, **popen_options)
        running = Running(process, Path(log.name))
        try:
            yield running
            running.stop()
            assert "Traceback" not in running.output(), running.output()
        finally:
            running.kill()


@contextmanager
def serving(engine, *options, bind="tcp://127.0.0.1:*", prefix=(), **popen_options):
    """edge-run, ready to serve, on a free port unless told. `prefix` is a command to run it under."""
    with background(
        *prefix, EDGE_RUN, "--engine", engine, "--bind", bind, *options, **popen_options
    ) as server:
        server.address = server.wait_for(r"address +(\S+)\n")[1]
        yield server


def rigged(how):
    """A prefix under which the engine is "slow" or works in "pairs", or a white frame meets a mishap."""
    return sys.executable, Path(__file__).with_name("rigged.py"), how
