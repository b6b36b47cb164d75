"""Installed commands that run beside a benchmark."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(command, *options, **popen_options):
    words = [Path(sys.executable).with_name(command), *map(str, options)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **popen_options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def serving(engine, *options):
    """edge-run on a free port, with the lines that it starts with as `facts`."""
    with running("edge-run", "--engine", engine, "--bind", "tcp://127.0.0.1:*", *options) as server:
        server.facts = {}
        while "address" not in server.facts:
            name, fact = next(server.stdout).split(maxsplit=1)
            server.facts[name] = fact.strip()
        yield server
