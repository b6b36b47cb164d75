"""The C client: compiled, and called as a program and as a shared library, the way LabVIEW and MATLAB do."""

import ctypes
import shutil
import subprocess
from contextlib import contextmanager
from ctypes import c_char_p, c_int32, c_int64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import firmware_bridge
from firmware_bridge import wire
from firmware_bridge.client.keys import make_keys
from firmware_bridge.wire import Flag
from tests.bridge.peers import picture
from tests.bridge.servers import serving

SOURCES = Path(firmware_bridge.__file__).with_name("c")
STRICT = "-std=c99", "-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror", SOURCES / "luswin.c"
OK, DROPPED, REFUSED, FULL, TIMEOUT, LOST, INVALID = range(0, -7, -1)


@pytest.fixture(scope="module")
def zmq_header():
    if not (shutil.which("cc") and shutil.which("pkg-config")) or subprocess.call(["pkg-config", "libzmq"]):
        pytest.skip("needs a C compiler, pkg-config and libzmq3-dev")
    folder = subprocess.check_output(["pkg-config", "--variable=includedir", "libzmq"], text=True)
    return Path(folder.strip(), "zmq.h")


@pytest.fixture(scope="module")
def connect(run, zmq_header, tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "libluswin.so"
    run("cc", *STRICT, "-shared", "-fPIC", "-o", path, "-lzmq")
    library = ctypes.CDLL(str(path))
    library.luswin_open.argtypes = c_void_p, c_char_p, c_char_p, c_int32
    library.luswin_send.argtypes, library.luswin_send.restype = [c_void_p] * 2 + [c_int32] * 10, c_int64
    library.luswin_receive.argtypes = c_void_p, c_int64, c_void_p, c_int32, c_int32

    class Handle(c_void_p):
        def send(self, frame, timeout_ms=60_000, size=None):
            layout = wire.pixel_code(frame.dtype), *frame.shape, frame.flags.f_contiguous
            return library.luswin_send(
                self, frame.ctypes.data, size or frame.nbytes, *layout, 0, 0, 0, 1, timeout_ms
            )

        def receive(self, sequence, out, timeout_ms=60_000):
            return library.luswin_receive(self, sequence, out.ctypes.data, out.nbytes, timeout_ms)

        def error(self):
            text = ctypes.create_string_buffer(512)
            library.luswin_error(self, text, len(text))
            return text.value.decode()

    @contextmanager
    def opened(address, keys="", flags=0, result=OK):
        handle = Handle()
        assert (
            library.luswin_open(ctypes.byref(handle), address.encode(), str(keys).encode(), flags) == result
        )
        yield handle
        library.luswin_close(handle)

    return opened


def test_the_example_with_keys(run, zmq_header, negative, tmp_path):
    checks = "-fsanitize=undefined", "-fno-sanitize-recover"
    run("cc", *STRICT, *checks, SOURCES / "example.c", "-o", tmp_path / "example", "-lzmq")
    make_keys(tmp_path, ["probe"])
    with serving(negative, "--keys", tmp_path / "server") as server:
        assert (
            run(tmp_path / "example", server.address, tmp_path / "probe").stdout
            == "mean 125.5 raw, 129.5 clean\n"
        )
        assert "No keys" in run(tmp_path / "example", server.address, tmp_path, code=1).stderr


def test_it_compiles_for_windows(run, zmq_header, tmp_path):
    if not shutil.which("x86_64-w64-mingw32-gcc"):
        pytest.skip("needs mingw-w64")
    shutil.copy(zmq_header, tmp_path)
    run("x86_64-w64-mingw32-gcc", *STRICT, SOURCES / "example.c", "-I", tmp_path, "-c", cwd=tmp_path)


@pytest.mark.parametrize("dtype, order", [("u1", "C"), ("u2", "F"), ("f4", "F")])
def test_pipelined_frames(connect, server, dtype, order):
    frames = [np.asarray(picture(seed, (300, 600), dtype), order=order) for seed in range(8)]
    with connect(server.address) as client:
        for frame, sequence in zip(frames, [client.send(frame) for frame in frames], strict=True):
            assert client.receive(sequence, clean := np.empty_like(frame)) == OK
            assert np.array_equal(clean, 1 - frame if dtype == "f4" else ~frame)


def test_a_late_reply_is_not_taken_for_the_next(connect, server):
    clean = picture(9)
    with connect(server.address) as client:
        assert client.receive(client.send(picture(0)), clean) == OK
        with server.paused():
            late = client.send(picture(1))
            assert client.receive(late, clean, timeout_ms=50) == TIMEOUT
        assert client.receive(client.send(picture(2)), clean) == OK
        assert np.array_equal(clean, ~picture(2))
        assert client.receive(late, clean) == LOST


def test_live_frames_are_bounded_and_dropped(connect, slow_server):
    with connect(slow_server.address, flags=Flag.LIVE) as client:
        sequences = [client.send(picture()) for _ in range(wire.MAX_IN_FLIGHT)]
        assert client.send(picture()) == FULL
        results = [client.receive(sequence, picture()) for sequence in sequences]
    assert set(results) == {OK, DROPPED} and results[-1] == OK


def test_the_server_restarts(connect, negative):
    with serving(negative) as server, connect(server.address) as client:
        assert client.receive(client.send(picture()), picture()) == OK
        server.kill()
        assert client.receive(client.send(picture(), 200), picture(), 200) == TIMEOUT
        with serving(negative, bind=server.address):
            assert client.receive(client.send(picture(1)), clean := picture()) == OK
    assert np.array_equal(clean, ~picture(1))


def test_errors_in_words(connect, server):
    with connect("cart", result=INVALID) as client:
        assert "tcp://HOST:PORT" in client.error()
    with connect(server.address) as client:
        assert client.send(picture(), size=100) == INVALID and "buffer" in client.error()
        bad = np.full((16, 16), np.nan, np.float32)
        assert client.receive(client.send(bad), bad) == REFUSED and "NaN" in client.error()
        sequence = client.send(picture())
        assert client.receive(sequence, np.empty(10, np.uint8)) == INVALID and "too small" in client.error()
        assert client.receive(sequence, picture()) == OK
