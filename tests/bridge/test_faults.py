"""What goes wrong in a clinic: either end dies, stalls, floods or talks nonsense."""

import resource
import sys
import time
from contextlib import ExitStack, suppress
from itertools import count, islice, repeat

import numpy as np
import psutil
import pytest
import zmq

from edge.server.gate import MAX_CLIENTS
from firmware_bridge import Client, wire
from firmware_bridge.wire import Flag, Status
from tests.bridge.peers import WHITE, announcing, dealer, message, picture, settled
from tests.bridge.servers import background, eventually, rigged, serving

FULL = picture(0, (300, 600))


def assert_serves(server):
    with Client(server.address, 60) as client:
        assert np.array_equal(client.denoise(FULL), ~FULL)
    eventually(lambda: settled(server.counters()))


def until_status(replies, status):
    assert any(reply.header.status == status for reply in islice(replies, 20_000))


def test_restart_either_end(negative):
    with ExitStack() as stack:
        server = stack.enter_context(serving(negative))
        blocking, live = (stack.enter_context(Client(server.address, timeout_s)) for timeout_s in (2, 600))
        blocking.denoise(FULL)
        replies = live.stream(repeat(picture()), live=True, fps=333)
        until_status(replies, Status.OK)
        server.kill()
        until_status(replies, Status.LOST)
        with pytest.raises(TimeoutError):
            blocking.denoise(picture(1))
        server = stack.enter_context(serving(negative, bind=server.address))
        assert np.array_equal(blocking.denoise(FULL), ~FULL)
        until_status(replies, Status.OK)
        live.close()
        assert_serves(server)  # a new sender, whose sequence starts again


def test_server_killed_mid_frame(negative):
    with serving(negative, prefix=rigged("hang")) as server, Client(server.address, 60) as client:

        def frames():
            yield WHITE
            server.wait_for("hanging")
            server.kill()
            with serving(negative, bind=server.address):
                yield picture()
                yield from repeat(None, 60_000)

        sending = frames()
        with pytest.raises(ConnectionError, match="Frame 0 got no reply"):
            list(client.stream(sending))
        sending.close()


def test_client_killed_mid_frame(server):
    before = server.counters()["received"]
    with announcing(server.address, len(message(FULL))) as line:
        line.sendall(message(FULL)[:90_000])
    assert server.counters()["received"] == before
    with background("probe-send", "simulator", "--frame", "64x64", "--to", server.address) as probe:
        eventually(lambda: server.counters()["received"] > before + 10)
        probe.kill()
    assert_serves(server)


def test_slow_reader_gets_newest(slow_server):
    before, before_mb = slow_server.counters(), slow_server.memory_mb()
    with Client(slow_server.address, 60) as client:
        replies = list(client.stream(repeat(FULL, 300), live=True, fps=333))
    statuses = [reply.header.status for reply in replies]
    assert sorted(reply.header.sequence for reply in replies) == list(range(300))
    assert statuses.count(Status.DROPPED) == slow_server.counters()["dropped"] - before["dropped"] > 0
    assert [status for status in statuses if status != Status.LOST][-1] == Status.OK
    assert slow_server.memory_mb() - before_mb < 40


def test_after_a_pause_old_frames_are_skipped(server):
    with dealer(server.address) as peer:
        peer.send(message(picture(), flags=Flag.LIVE, stream=7, captured_ns=1))
        peer.recv()
        with server.paused():
            for number in range(1, 101):
                peer.send(
                    message(picture(), flags=Flag.LIVE, stream=7, sequence=number, captured_ns=1 + number)
                )
            time.sleep(0.1)
        statuses = [wire.read_header(peer.recv()).status for _ in range(100)]
    assert statuses[-1] == Status.OK and statuses.count(Status.DROPPED) >= 50


def test_soak(server, client):
    frames = [picture(seed) for seed in range(7)]
    list(client.stream(frames * 100))
    before, before_mb = server.counters(), server.memory_mb()
    for number, reply in enumerate(client.stream(frames * 1500)):
        assert reply.clean.tobytes() == (~frames[number % 7]).tobytes()
    assert server.counters()["denoised"] - before["denoised"] == 10_500
    assert server.memory_mb() - before_mb < 4


def test_silent_peer(server):
    with Client(server.address, 1) as client:
        replies = client.stream(repeat(picture()), live=True, fps=100)
        until_status(replies, Status.OK)
        with server.paused():
            until_status(replies, Status.LOST)
        until_status(replies, Status.OK)
    server.wait_for(r"no frames for \d+ s.*\n\Z")


def test_two_viewers(server):
    """Two live clients at once: each gets clean frames, and only ever with their own headers."""
    with Client(server.address, 60) as first, Client(server.address, 60) as second:
        streams = (
            first.stream(map(picture, count(0, 2)), True, 500),
            second.stream(map(picture, count(1, 2)), True, 500),
        )
        for _ in range(40):
            for offset, replies in enumerate(streams):
                reply = next(reply for reply in replies if reply.clean is not None)
                assert np.array_equal(reply.clean, ~picture(2 * reply.header.sequence + offset))


@pytest.mark.parametrize("shape, frames, limit_mb", [((300, 600), 800, 100), ((1024, 2048), 150, 260)])
def test_stuck_client(server, shape, frames, limit_mb):
    with dealer(server.address, rcvhwm=1, rcvbuf=4096, sndhwm=2) as stuck:
        before, before_mb, request = server.counters(), server.memory_mb(), message(picture(0, shape))
        for _ in range(frames):
            stuck.send(request)
        eventually(lambda: server.counters()["received"] == before["received"] + frames)
        assert_serves(server)
        assert server.counters()["undelivered"] > before["undelivered"]
        assert server.memory_mb() - before_mb < limit_mb


def test_one_client_floods(slow_server):
    before = slow_server.counters()
    with (
        dealer(slow_server.address, sndhwm=0, rcvhwm=0) as flooder,
        Client(slow_server.address, 60) as client,
    ):
        client.describe()
        for number in range(3000):
            flooder.send(message(picture(), sequence=number))
        flooder.recv()
        for seed in range(5):
            (reply,) = client.stream([picture(seed)], live=True)
            assert np.array_equal(reply.clean, ~picture(seed))
        answers = [wire.read_header(flooder.recv()) for _ in range(20)]
        assert [answer.sequence for answer in answers] == sorted(answer.sequence for answer in answers)
        denoised = slow_server.counters()["denoised"] - before["denoised"]
        assert denoised < 1000, "the polite client waited for the flood"
        eventually(lambda: slow_server.counters()["busy"] > before["busy"])  # the flood may still be arriving
        assert slow_server.counters()["waiting"] <= wire.MAX_IN_FLIGHT


def test_pause_past_heartbeat(server):
    with dealer(server.address, heartbeat_ivl=20, heartbeat_timeout=100, heartbeat_ttl=100) as peer:
        peer.send(message(picture()))
        peer.recv()
        with server.paused():
            for _ in range(200):
                peer.send(message(picture()))
            time.sleep(0.5)
        assert_serves(server)


def test_exit_without_peer(run, no_server, negative):
    failed = run("probe-send", "simulator", "--frame", "16x16", "--to", no_server, "--timeout", 0.2, code=2)
    assert f"No answer from {no_server}" in failed.stderr
    with serving(negative) as server, dealer(server.address, rcvhwm=1, rcvbuf=4096) as stuck:
        for _ in range(60):
            stuck.send(message(FULL))
        eventually(lambda: server.counters()["denoised"] == 60)
        assert server.stop() == 0


def malformed(rng):
    good = bytearray(message(picture(0, (16, 16), np.float32)))
    kind = rng.integers(7)
    if kind == 0:
        return [rng.bytes(rng.integers(200))]
    if kind == 1:
        return [good[: rng.integers(len(good))]]
    if kind == 2:
        return [good + rng.bytes(rng.integers(1, 50))]
    if kind == 3:
        return [
            [b"", good, good[:64], rng.bytes(9)][index] for index in rng.integers(4, size=rng.integers(2, 6))
        ]
    if kind == 4:
        return [good[:5] + rng.bytes(59) + good[64:]]
    if kind == 5:
        good[rng.choice([0, 1, 2, 3, 4, 6, 7, 44, 45, 46, 47, 49, 50, 51])] ^= int(rng.integers(8, 256))
    else:
        np.frombuffer(good, np.float32)[16 + rng.integers(256)] = rng.choice([np.nan, np.inf, -np.inf, 99])
    return [good]


def test_10000_malformed_messages(server):
    rng, before, before_mb = np.random.default_rng(0), server.counters(), server.memory_mb()
    with dealer(server.address) as peer:
        for _ in range(200):
            for _ in range(50):
                peer.send_multipart(malformed(rng))
            for _ in range(50):
                (reply,) = peer.recv_multipart()
                assert wire.read_header(reply).status == Status.REFUSED and wire.read_text(reply).endswith(
                    "."
                )
    assert server.counters()["refused"] - before["refused"] == 10_000
    assert server.memory_mb() - before_mb < 10
    assert_serves(server)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_an_oversized_message_under_a_memory_cap(negative):
    with serving(negative) as server:
        assert_serves(server)
        cap = psutil.Process(server.process.pid).memory_info().vms + (200 << 20)
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (cap, cap))
        for size in wire.MAX_MESSAGE_BYTES + 1, 1 << 30:
            with announcing(server.address, size) as line, pytest.raises(ConnectionError):
                for _ in range(size >> 20):
                    line.sendall(bytes(1 << 20))
        with dealer(server.address) as peer:
            peer.send(message(FULL) + bytes(wire.MAX_PIXEL_BYTES))
            assert "follow the header" in wire.read_text(peer.recv())
        assert_serves(server)


def test_clients_are_capped(server):
    before = eventually(lambda: (counters := server.counters())["clients"] == 1 and counters)
    with ExitStack() as stack:
        clients = [stack.enter_context(Client(server.address, 60)) for _ in range(MAX_CLIENTS)]
        assert all(client.describe() for client in clients)
        with dealer(server.address, immediate=True) as extra:
            eventually(lambda: clients[0].describe()["counters"]["rejected"])
            with suppress(zmq.Again):
                extra.send(message(FULL), zmq.DONTWAIT)
        assert clients[0].describe()["counters"]["received"] == before["received"]
        clients.pop().close()
        eventually(lambda: clients[0].describe()["counters"]["clients"] < MAX_CLIENTS)
        assert_serves(server)


def test_an_engine_fault_ends_the_process(negative):
    with serving(negative, prefix=rigged("fault")) as server, Client(server.address, 60) as client:
        with pytest.raises(ValueError, match="The engine failed"):
            client.denoise(WHITE)
        assert server.process.wait(60) == 2
        assert "error: The GPU reported an illegal address." in server.output()
