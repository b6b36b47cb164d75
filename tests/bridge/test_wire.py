"""The protocol page against the code, and the rules of live mode on a made-up clock."""

import re
from pathlib import Path

import numpy as np
import pytest

from edge.server.backlog import Backlog, Streams
from firmware_bridge import wire
from firmware_bridge.wire import Flag, Header
from tests.bridge.peers import dealer

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"
MS = 1_000_000


def test_the_documented_example_byte_for_byte(server):
    block = re.search(r"```hex\n(.*?)```", PAGE.read_text(), re.S)[1]
    documented = bytes.fromhex("".join(line.split("#")[0] for line in block.splitlines()))
    place = {"volume": 2, "position": 300, "repeat": 1, "repeat_count": 6}
    layout = {"pixel_type": 2, "order": 1, "depth": 16, "alines": 32, "depth_um": 5.0, "aline_um": 10.0}
    history = {
        "stream": 0x1122334455667788,
        "sequence": 7,
        "captured_ns": 10**9,
        "flags": Flag.LIVE | Flag.TEST,
    }
    assert Header(**place, **layout, **history).pack() == documented
    request = documented + np.arange(512, dtype="<u2").tobytes()
    assert wire.read_pixels(wire.read_header(request), request)[3, 2] == 35
    with dealer(server.address) as peer:
        peer.send(request)
        reply = peer.recv()
    assert reply[:52] + reply[56:64] == documented[:52] + documented[56:]
    assert reply[64:] == (65535 - np.arange(512)).astype("<u2").tobytes()


def test_the_documented_layout():
    rows = re.findall(r"^\| (\d+) \| (\S+) \| `(\w+)` \|", PAGE.read_text(), re.M)
    assert [name for _, _, name in rows] == ["magic", "version", *Header._fields]
    codes = {"char[4]": "4s", "u8": "B", "u16": "H", "u32": "I", "u64": "Q", "f32": "f"}
    layout = "<"
    for offset, kind, _ in rows:
        assert int(offset) == wire.struct.calcsize(layout)
        layout += codes[kind]
    assert layout == wire.LAYOUT.format.replace(" ", "")


def kept(captures_ns, arrivals_ns, engine_ns):
    """The frames that an engine of this speed gets to denoise."""
    streams, backlog, served, now_ns = Streams(), Backlog(), [], 0
    coming = list(enumerate(zip(captures_ns, arrivals_ns, strict=True)))[::-1]
    while coming or backlog.frames:
        now_ns = now_ns if backlog.frames else max(now_ns, coming[-1][1][1])
        while coming and coming[-1][1][1] <= now_ns:
            sequence, (captured_ns, _) = coming.pop()
            header = Header(sequence=sequence, captured_ns=captured_ns, flags=Flag.LIVE)
            backlog.add(streams.arrive(b"", header, header.pack(), now_ns))
        while backlog.must_shed(now_ns, engine_ns):
            backlog.take()
        served.append(backlog.take().header.sequence)
        now_ns += engine_ns
    return served


BURSTS = [1 + 24 * MS * (number // 8) for number in range(8000)]


@pytest.mark.parametrize(
    "clock",
    [
        lambda ns: ns,
        lambda ns: ns + 10**18,
        lambda ns: 1 + round(ns * (1 - 9e-4)),
        lambda ns: ns + 10**13 * (ns < 10**9),
        lambda ns: 0,
    ],
    ids=["same", "another epoch", "slow", "set back", "none"],
)
def test_bursts_of_eight_are_kept_whatever_the_senders_clock(clock):
    assert len(kept(list(map(clock, BURSTS)), BURSTS, engine_ns=2 * MS)) == len(BURSTS)


def test_age_comes_from_capture_time_not_arrival():
    captures = [1 + 3 * MS * number for number in range(100)]
    held_up = [captures[0], *[captures[-1]] * 99]
    assert kept(captures, held_up, engine_ns=0) == [0, *range(66, 100)]


@pytest.mark.parametrize("stall_ms, lost", [(90, 0), (160, 20)])
def test_an_engine_that_keeps_up_makes_up_for_a_stall(stall_ms, lost):
    captures = [1 + 3 * MS * number for number in range(1000)]
    arrivals = [max(ns, (300 + stall_ms) * MS) if ns > 300 * MS else ns for ns in captures]
    assert len(kept(captures, arrivals, engine_ns=2_800_000)) == pytest.approx(1000 - lost, abs=lost / 10)


def test_an_engine_that_cannot_keep_up_serves_fresh_frames():
    captures = [1 + 3 * MS * number for number in range(1000)]
    served = kept(captures, captures, engine_ns=10 * MS)
    assert max(10 * turn - 3 * number for turn, number in enumerate(served[:-1])) <= 20


def test_the_newest_frame_is_never_dropped():
    assert kept([1, 2, 3], [1, 900 * MS, 900 * MS], engine_ns=MS) == [0, 2]
