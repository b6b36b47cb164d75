"""Clients that keep none of the rules, and the frames that tests send."""

import socket
import struct
from contextlib import contextmanager

import numpy as np
import zmq

from firmware_bridge import wire
from firmware_bridge.client.address import host_and_port
from firmware_bridge.frames import from_unit

WHITE = np.full((32, 32), 255, np.uint8)


def picture(seed=0, shape=(32, 48), dtype=np.uint8):
    return from_unit(np.random.default_rng(seed).random(shape, np.float32), dtype)


def message(frame, **fields):
    layout = {"pixel_type": wire.pixel_code(frame.dtype), "depth": frame.shape[0], "alines": frame.shape[1]}
    return wire.Header(**layout | fields).pack() + frame.tobytes()


@contextmanager
def dealer(address, **options):
    with zmq.Context() as context, context.socket(zmq.DEALER) as peer:
        for name, value in {"linger": 0, "rcvtimeo": 60_000, "sndtimeo": 60_000, **options}.items():
            setattr(peer, name, value)
        peer.connect(address)
        yield peer


@contextmanager
def announcing(address, size):
    """A TCP connection that has shaken hands as a DEALER and announced a message of `size` bytes."""
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    ready = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 6) + b"DEALER"
    with socket.create_connection(host_and_port(address), 60) as line:
        line.sendall(greeting + bytes([4, len(ready)]) + ready)
        heard = b""
        while b"ROUTER" not in heard:
            more = line.recv(256)
            assert more, "the server hung up"
            heard += more
        line.sendall(struct.pack(">BQ", 2, size))
        yield line


@contextmanager
def nobody():
    """An address that is the test's own, and refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


def settled(counters):
    """Every message received has met one fate."""
    return counters["received"] == sum(counters[fate] for fate in ("denoised", "dropped", "refused", "busy"))
