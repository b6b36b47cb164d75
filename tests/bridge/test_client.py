import _thread
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from edge import Denoiser
from edge.graph.metadata import ModelInfo
from firmware_bridge import Client, wire
from firmware_bridge.client import Place
from firmware_bridge.errors import UserError
from firmware_bridge.frames import full_scale
from firmware_bridge.wire import Flag, Status
from tests.bridge.peers import picture

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda frame: np.repeat(frame, 2, axis=1)[:, ::2],
    "backwards": lambda frame: frame[::-1].copy(order="F")[::-1],
}


def test_memory_order(client):
    @given(
        st.tuples(st.integers(16, 90), st.integers(16, 90)),
        st.sampled_from(["u1", "<u2", ">u2", "f2", "f4", ">f4", "f8"]),
        st.sampled_from(sorted(LAYOUTS)),
    )
    def check(shape, dtype, layout):
        frame = LAYOUTS[layout](picture(0, shape, dtype))
        clean = client.denoise(frame)
        assert clean.dtype == frame.dtype and clean.flags.writeable
        np.testing.assert_allclose(clean, full_scale(dtype) - frame.astype(float), atol=1e-3)

    check()


def test_the_wire_gives_what_the_denoiser_gives(client, negative):
    frame = picture(dtype=np.float32)
    with Denoiser(negative) as denoiser:
        assert np.array_equal(client.denoise(frame), denoiser(frame))
        about = client.describe()
        assert ModelInfo(**about["model"]) == denoiser.model
        assert (about["engine"], about["device"]) == (denoiser.engine_name, denoiser.device)


@pytest.mark.parametrize("shape", [(300, 600), (700, 1000)])
def test_buffer_reuse(client, shape):
    base, buffer = picture(0, shape), np.empty(shape, np.uint8)
    replies = list(client.stream(np.add(base, np.uint8(step), out=buffer) for step in range(60)))
    assert [np.array_equal(~reply.clean, base + np.uint8(n)) for n, reply in enumerate(replies)] == [
        True
    ] * 60


def test_a_size_that_changes_mid_stream(server, client):
    def frames(count):
        return (picture(n, (200 + n, 400 - n), ("u1", "u2")[n % 2]) for n in range(count))

    list(client.stream(frames(20)))
    before_mb = server.memory_mb()
    for frame, reply in zip(frames(150), client.stream(frames(150)), strict=True):
        assert np.array_equal(reply.clean, ~frame)
    assert server.memory_mb() - before_mb < 60  # buffers kept for every size would be 150 MB


def test_the_header_comes_back(server):
    with Client(server.address, 60, flags=Flag.TEST, pixel_um=(4, 8)) as client:
        (reply,) = client.stream([None, (picture(), Place(1, 2, 3, 4)), None], live=True)
    assert reply.header[6:10] == (1, 2, 3, 4) and reply.header.pixel_um == (4, 8)
    assert (reply.header.flags, reply.header.status) == (Flag.TEST | Flag.LIVE, Status.OK)
    assert 0 < reply.header.server_us / 1000 < reply.latency_ms


@pytest.mark.parametrize(
    "frame, cause",
    [
        (np.where(np.eye(32), np.nan, 0.5), "NaN at depth 0"),
        (np.full((32, 32), np.inf), "infinity"),
        (np.full((32, 32), 45.0), "--profile"),
        (np.zeros((32, 32), np.int16), "--profile"),
        (np.zeros((32, 32), np.complex64), "--profile"),
        (np.zeros((32, 32), np.int64), "int64"),
        (np.zeros((8, 32), np.uint8), "16 to 4096"),
        (np.zeros((2, 32, 32), np.uint8), "depth, A-line"),
    ],
)
def test_a_bad_frame_is_refused_and_the_next_is_served(client, frame, cause):
    with pytest.raises(UserError, match=cause):
        client.denoise(frame)
    with pytest.raises(UserError, match=cause):
        list(client.stream([picture(1), frame, picture(2), picture(3)]))
    assert np.array_equal(client.denoise(picture(4)), ~picture(4))


def test_a_late_reply_is_not_taken_for_the_next(server):
    with Client(server.address, 2) as client:
        client.denoise(picture(0))
        with server.paused(), pytest.raises(TimeoutError, match=server.address):
            client.denoise(picture(1))
        assert np.array_equal(client.denoise(picture(2)), ~picture(2))


def test_a_stream_is_never_cut_short_in_silence(client):
    replies = client.stream(map(picture, range(50)))
    next(replies)
    assert np.array_equal(client.denoise(picture(99)), ~picture(99))
    with pytest.raises(UserError, match="middle of a stream"):
        next(replies)


@pytest.mark.parametrize("address", ["", "cart", "tcp://cart", "http://cart:80", "127.0.0.1:70000"])
def test_a_bad_address(address):
    with pytest.raises(UserError, match="tcp://HOST:PORT"):
        Client(address)


def test_describe_tells_the_server_what_frames_are_coming():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as listener:
        listener.rcvtimeo = 60_000
        port = listener.bind_to_random_port("tcp://127.0.0.1")
        with Client(f"127.0.0.1:{port}", 60) as client, ThreadPoolExecutor() as pool:
            about = pool.submit(client.describe, picture(0, (299, 512), np.uint16))
            peer, request = listener.recv_multipart()
            listener.send_multipart([peer, request + b'{"grain": 0}'])
            assert about.result() == {"grain": 0}
    header = wire.read_header(request)
    assert (header.depth, header.alines, header.pixel_type, len(request)) == (299, 512, 2, 64)


def test_a_forked_client_says_so_and_spares_its_parent(server, run):
    script = f"""
import os, signal, sys, numpy
from firmware_bridge import Client, wire
frame = numpy.zeros((16, 16), numpy.uint8)
with Client({server.address!r}, 60) as client:
    begun = client.stream([frame] * 30)
    next(begun)
    if os.fork() == 0:
        signal.alarm(60)
        fresh = client.stream([frame])
        for call in begun.__next__, fresh.__next__, client.describe, lambda: client.denoise(frame):
            try:
                call()
            except ValueError as error:
                print(error)
        with Client({server.address!r}, 60) as own:
            sys.exit(print("child", own.denoise(frame).min()))
    os.wait()
    print("parent", len(list(begun)))
"""
    *errors, child, parent = run(sys.executable, "-c", script).stdout.splitlines()
    assert len(errors) == 4 and all("Make a Client in each worker" in error for error in errors)
    assert (child, parent) == ("child 255", "parent 29")


def test_ctrl_c_ends_a_wait_though_it_wakes_no_system_call(client, server, no_server):
    """As on Windows, where Ctrl-C only sets a flag for Python to see."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    client.denoise(picture())
    with server.paused(), Client(no_server, 60) as unlinked:
        for wait in client.describe, unlinked.describe, unlinked.stream([picture()]).__next__:
            start = time.monotonic()
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.05, _thread.interrupt_main).start()
                wait()
            assert time.monotonic() - start < 55  # not only once the time-out is over
