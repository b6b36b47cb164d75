"""The server behind the viewer's page."""

import json
import socket
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import h5py
import numpy as np
import psutil
import pytest

from edge.viewer import history
from edge.viewer.clips import HeldClip, RecordedClip
from edge.viewer.en_face import en_face
from edge.viewer.shot import Shot
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.wire import Flag
from tests.bridge.servers import eventually
from tests.cart.rig import Rig, ask, flat, numbered


def answer(url, *request):
    line, _, pixels = ask(url, *request)[2].partition(b"\n")
    return json.loads(line), pixels


def newest(url):
    news, pixels = answer(url)
    return news.get("frame", {}).get("sequence"), pixels


@pytest.fixture(scope="module")
def shared_rig():
    with Rig(view=0, compound=3) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    with shared_rig.running():
        yield shared_rig


def test_a_page_that_reads_nothing_holds_up_no_other(rig):
    address = urlsplit(rig.url)
    rig.send(*2 * [flat(1, shape=(1024, 2048))], sequence=7)
    eventually(lambda: newest(rig.url)[0] == "7")
    with socket.create_connection((address.hostname, address.port)) as stuck:
        stuck.sendall(8 * f"GET /news?{address.query} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        rig.send(flat(2), flat(3), sequence=8)
        eventually(lambda: newest(rig.url) == ("8", flat(2).tobytes() + flat(3).tobytes()))
    assert answer(rig.url)[0]["frame"]["compound"] == 3


def test_pages_slow_down_while_frames_wait(rig):
    with rig.running(lambda: rig.send(flat(1), flat(1), age_s=0.05, flags=Flag.LIVE)):
        eventually(lambda: answer(rig.url)[0]["pause_ms"] > 100)
    eventually(lambda: answer(rig.url)[0]["pause_ms"] < 40)


def test_a_stuck_viewer_costs_the_recorder_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.taps.slots.CAPACITY", 40 * 4096)
    monkeypatch.setattr("edge.taps.viewer.SHARE_BYTES", 10 * 4096)
    others = set(psutil.Process().children())
    with Rig(0, tmp_path) as rig:
        ask(rig.url, "/recorder/start", "POST", {"subject": "A"})
        rig.recorder_reaches(state="recording")
        next(p for p in set(psutil.Process().children()) - others if "edge.viewer" in p.cmdline()).suspend()
        for frames in (20, 40, 60):
            for number in range(20):
                rig.send(numbered(number), numbered(number))
            rig.recorder_reaches(frames=frames, missing=0)


def test_an_acquisition_of_the_released_version_plays():
    folder = Path(__file__).parents[1] / "released/files/0001"
    with h5py.File(folder / "0001-00001.h5") as file:
        row = np.flatnonzero(file["headers"]["denoised"])[0]
        pair = [from_unit(to_unit(one), np.uint8) for one in (file["repeats"][0, row], file["denoised"][row])]
        subject = file.attrs["subject"]
    shot = RecordedClip(folder).shot(0)
    np.testing.assert_array_equal(shot.pair, pair)
    assert (shot.facts["subject"], shot.facts["grain"]) == (subject, None)


def test_history_is_bounded_and_keeps_the_whole_of_a_long_sweep(monkeypatch):
    size = 2 * 16 * 16
    monkeypatch.setattr(history, "LOOP_BYTES", 50 * size)
    monkeypatch.setattr(history, "SWEEP_BYTES", 64 * size)
    past = history.History()
    for number in range(250):
        facts = {"serial": number, "time_ms": 3 * number, "position": number, "sweep": 0, "shape": (16, 16)}
        past.add(Shot(np.full((2, 16, 16), number, np.uint8), facts))
    clip = HeldClip(past.loop, past.sweep.shots)
    assert clip.positions[clip.first :].tolist() == list(range(200, 250)) and clip.nbytes <= 114 * size
    assert clip.summary()["fps"] == pytest.approx(333, abs=1)
    picture = en_face(clip, -1, 0.2, 0.4)
    assert picture.facts["low"] < 4 and picture.facts["room"] == 256
    np.testing.assert_allclose(picture.pair[1, :, 0], range(picture.facts["low"], 250), atol=2)


@pytest.mark.parametrize(
    "request_line, cause",
    [
        ("POST /freeze?shown=another-scene", "no longer held"),
        ("GET /clips/gone/frame", "no longer held"),
        ("GET /acquisitions?before=nan", "is a number"),
        ("POST /open?number=0001", "--record DIR"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(rig, request_line, cause):
    status, _, text = ask(rig.url, *reversed(request_line.split()))
    assert status == 400 and cause in text.decode()


def test_raw_and_denoised_are_of_one_instant(rig):
    counter, seen = iter(range(10**6, 10**7)), set()

    def burst():
        for _ in range(5):
            number = next(counter)
            rig.send(numbered(number), None if number % 3 == 0 else numbered(number + 1), sequence=number)

    with rig.running(burst):
        eventually(lambda: int(newest(rig.url)[0] or 0) >= 10**6)
        while len(seen) < 10:
            sequence, pixels = newest(rig.url)
            assert (
                int(sequence) % 3
                and pixels == np.stack([numbered(int(sequence) + n) for n in (0, 1)]).tobytes()
            )
            seen.add(sequence)


def test_any_size_type_and_order_in_little_memory(monkeypatch):
    monkeypatch.setattr("edge.taps.slots.CAPACITY", 1 << 16)
    with Rig(view=0) as rig:
        for number, shape in enumerate([(16, 17), (64, 100), (200, 31), (16, 500), (90, 90)]):
            frame = numbered(number, shape)
            sent = np.asfortranarray(frame / np.float32(255)) if number % 2 else frame
            with rig.running(partial(rig.send, sent, sent, sequence=number)):
                eventually(lambda: newest(rig.url) == (str(number), 2 * frame.tobytes()))  # noqa: B023


@pytest.mark.parametrize("route", ["GET /", "GET /news", "POST /recorder/stop"])
def test_the_guard(rig, route):
    method, path = route.split()
    own = f"http://{urlsplit(rig.url).netloc}"
    allowed = [{}, {"Origin": own}, {"Host": "localhost:9000"}]
    refused = [{"token": text} for text in ("", "token=", "token=wrong", "token=%ff%00")]
    refused += [{"Host": host} for host in ("clinic.example", "127.0.0.1.clinic.example")]
    refused += [{"Origin": origin} for origin in ("http://clinic.example", "null", "http://127.0.0.1:1")]
    for options in allowed + refused:
        status, headers, _ = ask(rig.url, path, method, **options)
        assert status in ((200, 202) if options in allowed else (403,)), options
        assert headers["Cache-Control"] == "no-store"


def test_the_pages_files_need_the_token_too(rig):
    token = urlsplit(rig.url).query.removeprefix("token=")
    assert [ask(rig.url, f"/page/{given}/main.js")[0] for given in (token, "wrong")] == [200, 403]


@pytest.mark.parametrize("subject", ["", "  ", "a\0b", "x" * 101])
def test_a_bad_subject_is_refused(rig, subject):
    assert ask(rig.url, "/recorder/start", "POST", {"subject": subject})[0] == 400


def test_port_and_token(rig, monkeypatch):
    with pytest.raises(UserError, match="Give --view another"):
        Rig(view=urlsplit(rig.url).port)
    with Rig(view=0) as other:
        assert urlsplit(other.url).query != urlsplit(rig.url).query
    monkeypatch.setenv("EDGE_VIEW_TOKEN", "short")
    with pytest.raises(UserError, match="16 or more"):
        Rig(view=0)
    monkeypatch.setenv("EDGE_VIEW_TOKEN", "0123456789abcdef")
    with Rig(view=0) as other:
        assert other.url.endswith("/?token=0123456789abcdef")
        viewer = max(psutil.Process().children(), key=lambda process: process.create_time())
        viewer.kill()
        eventually(lambda: other.tick() or other.status() == "VIEWER DEAD")
