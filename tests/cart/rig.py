"""A stand-in for the frame loop, with a real viewer and recorder beside it."""

import http.client
import itertools
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import numpy as np

from edge.taps import Taps
from edge.taps.lent import ServerFacts
from firmware_bridge.wire import Header
from tests.bridge.servers import eventually

COUNTERS = {"fps": 333.2, "p50_ms": 1.24, "p99_ms": 2.56, "dropped": 1234}


def numbered(number, shape=(32, 48), dtype=np.uint8):
    """A frame that no other number gives."""
    pixels = np.random.default_rng(number).random(shape, np.float32)
    return pixels if dtype == np.float32 else (pixels * np.iinfo(dtype).max).astype(dtype)


def flat(grey, dtype=np.uint8, shape=(60, 120)):
    return np.full(shape, grey, dtype)


def ask(url, path="/news", method="GET", form=None, token=None, **headers):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=30)) as connection:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        query = ("&" if "?" in path else "?") + (address.query if token is None else token)
        connection.request(method, path + query, form and urlencode(form), headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


class Rig(Taps):
    def __init__(self, view=None, record=None, **facts):
        super().__init__(
            ServerFacts(**{"model_id": "model-17", "engine": "a rig", "grain": 1 / 6} | facts), view, record
        )
        self.sender = 0
        self._sequence, self._lock = itertools.count(), threading.Lock()

    def send(self, raw, clean=None, age_s=0.0, **header):
        with self._lock:
            self.offer(
                Header(**{"sequence": next(self._sequence), **header}),
                raw,
                clean,
                self.sender,
                False,
                *2 * [int(age_s * 1e9)],
            )

    def tick(self):
        with self._lock:
            self.exchange()
            self.publish(COUNTERS)
            return self.report()["recorder"]

    def recorder_reaches(self, **wanted):
        eventually(lambda: wanted.items() <= self.tick().items(), 30)
        return self.tick()

    @contextmanager
    def running(self, step=lambda: None, pause_s=0.02):
        """Calls `step` and publishes over and over."""
        stop = threading.Event()

        def loop():
            while not stop.wait(pause_s):
                step()
                self.tick()

        thread = threading.Thread(target=loop)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
