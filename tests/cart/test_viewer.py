"""The page in headless Chromium, and the server behind it."""

import json
import socket
from functools import partial
from urllib.parse import urlencode, urlsplit

import h5py
import numpy as np
import psutil
import pytest
from PIL import Image

from firmware_bridge import Client
from firmware_bridge.errors import UserError
from firmware_bridge.wire import Flag
from tests.bridge.servers import eventually, serving
from tests.browser import browser, page  # noqa: F401
from tests.cart.rig import Rig, ask, numbered

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

# Notes the words on the canvas, which no selector can see.
WATCH_LABELS = """
const { fillText, scale } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  scale(...args) { window.labels = []; scale.apply(this, args); },
  fillText(...args) { labels.push(args[0]); fillText.apply(this, args); },
});"""
GREYS = """(places) => places.map((x) => {
  const canvas = document.querySelector("canvas");
  return canvas.getContext("2d").getImageData(x * canvas.width, 0.35 * canvas.height, 1, 1).data[0];
})"""
# Makes the next request hang, and tells the state half a second later by the page's own clock.
HANG = """() => new Promise((tell) => {
  const report = () => tell(document.getElementById("state").textContent);
  window.fetch = () => new Promise(() => setTimeout(report, 500));
})"""


def flat(grey, dtype=np.uint8):
    return np.full((60, 120), grey, dtype)


def newest(url):
    line, _, pixels = ask(url)[2].partition(b"\n")
    return json.loads(line).get("frame", {}).get("sequence"), pixels


@pytest.fixture(scope="module")
def rig():
    with Rig(view=0, signal_range={"floor": [0.1, 0.6], "peak": [0.1, 0.9]}) as rig:
        yield rig


@pytest.fixture
def screen(page):  # noqa: F811
    page.add_init_script(WATCH_LABELS)
    page.labels = lambda: " | ".join(page.evaluate("window.labels ?? []"))
    page.shows = lambda *greys: eventually(lambda: page.evaluate(GREYS, [0.4, 0.6]) == list(greys), 30)
    page.reaches = lambda state: expect(page.locator("#state")).to_have_text(state)
    return page


def test_pictures_controls_and_snapshot(rig, screen):
    greys = [80, 120]
    flags = Flag.SIMULATED | Flag.REPLAYED

    def step():
        rig.send(*(flat(257 * grey, np.uint16) for grey in greys), flags=flags, depth_um=5, aline_um=40)

    with rig.running(step):
        screen.goto(rig.url)
        screen.shows(80, 120)
        for label in ("RAW", "DENOISED", "SIMULATED · REPLAYED", "Model model-17", "100 µm", "1 mm"):
            assert label in screen.labels()
        for name, text in {"fps": "333", "p50_ms": "1.2", "p99_ms": "2.6", "dropped": "1,234"}.items():
            expect(screen.locator(f"#{name}")).to_have_text(text)
        expect(screen.locator("#recorder")).to_have_text("off")

        screen.get_by_label("Brightness").fill("0.2")
        screen.shows(131, 171)
        screen.get_by_text("Reset").click()
        screen.get_by_label("Contrast").fill("1")
        screen.shows(32, 112)
        screen.get_by_text("Reset").click()

        screen.get_by_text("Freeze").click()
        greys[:] = 90, 130
        eventually(lambda: newest(rig.url)[1][0] == 90)
        screen.get_by_role("radio", name="Wipe").check()
        screen.mouse.click(0.7 * 1280, 200)
        screen.shows(80, 80)
        screen.locator("#divider").fill("0.5")
        assert all(label in screen.labels() for label in ("FROZEN", "DENOISED", "SIMULATED"))
        with screen.expect_download() as download:
            screen.keyboard.press("s")
        snapshot = np.array(Image.open(download.value.path()).convert("RGB"))
        assert snapshot[150, [500, 780], 0].tolist() == [80, 120]
        assert (snapshot == (0xFF, 0xC2, 0x47)).all(axis=2).any()  # the amber of "SIMULATED"
        screen.get_by_text("Freeze").click()
        screen.shows(90, 130)


def test_an_old_frame_never_passes_for_live(rig, screen):
    with rig.running(lambda: rig.send(flat(90), flat(120), age_s=2.0)):
        screen.goto(rig.url)
        screen.reaches("delayed")
    with rig.running():  # frames stop, but the server answers
        screen.reaches("stale")
        screen.shows(30, 40)
        screen.reload()
        eventually(lambda: "STALE · No new frames" in screen.labels())
    with rig.running(lambda: rig.send(flat(90), flat(120))):
        screen.reaches("live")
        assert screen.evaluate(HANG) == "stale"


def test_signal_outside_the_training_range(rig, screen):
    raw = flat(250)
    with rig.running(lambda: rig.send(raw, raw)):
        screen.goto(rig.url)
        expect(screen.locator("#signal")).to_contain_text("noise floor high, peak signal high")
        assert "OUTSIDE THE MODEL'S RANGE" in screen.labels()
        raw[:] = 100
        expect(screen.locator("#signal")).to_be_hidden()
        expect(screen.locator("#origin")).to_be_hidden()
        assert "µm" not in screen.labels()


def test_the_page_stops_and_starts_the_recorder(screen, tmp_path):
    subject = "<img src=x onerror=alert(1)> ../Zoë"
    with Rig(view=0, record=tmp_path) as rig, rig.running():
        rig.send(flat(1))
        screen.goto(rig.url)
        expect(screen.locator("#recorder")).to_have_text("stopped")
        rig.send(flat(2))
        screen.get_by_label("Subject").fill(subject)
        screen.get_by_label("Site").fill("forearm")
        screen.get_by_text("New acquisition").click()
        expect(screen.locator("#recorder")).to_have_text("recording")
        rig.send(flat(3), sequence=4)
        expect(screen.locator("#acquisition")).to_have_text(f"No. 0001 · {subject} · forearm")
        next(p for p in psutil.Process().children() if "edge.recorder" in p.cmdline()).kill()
        expect(screen.locator("#recorder")).to_have_text("dead")
    recorded = []
    for path in sorted(tmp_path.glob("*/*.h5")):
        with h5py.File(path) as file:
            greys = file["repeats"][0, : file["valid"][:].sum(), 0, 0].tolist()
            recorded.append((file.attrs["subject"], file.attrs["site"], greys))
    assert recorded == [(subject, "forearm", [3])]


def test_two_viewers(passthrough, screen):
    """Both get each frame whole, while a third reads nothing; then they see the server die."""
    with serving(passthrough, "--view", 0) as server, Client(server.address) as client:
        url = server.wait_for(r"viewer +(\S+)")[1]
        address, other = urlsplit(url), screen.context.new_page()
        client.denoise(numbered(0, (1024, 2048)))
        eventually(lambda: newest(url)[0] == "0")
        with socket.create_connection((address.hostname, address.port)) as stuck:
            stuck.sendall(
                8 * f"GET /news?{address.query} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode()
            )
            for sequence, grey in enumerate((60, 180), start=1):
                client.denoise(flat(grey))
                for viewer in (screen, other):
                    if sequence == 1:
                        viewer.add_init_script(WATCH_LABELS)
                        viewer.goto(url)
                    viewer.wait_for_function(
                        "(n) => window.labels?.join().includes(`Frame ${n} `)", arg=sequence
                    )
                    assert viewer.evaluate(GREYS, [0.4, 0.6]) in ([grey] * 2, [grey // 3] * 2)  # dim if stale
        server.process.kill()
        eventually(lambda: "STALE · Server lost" in screen.labels())
        expect(screen.locator("#dropped")).to_have_text("–")  # noqa: RUF001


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


@pytest.mark.parametrize("route", ["GET /", "GET /news", "GET /page/viewer.js", "POST /recorder/stop"])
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


@pytest.mark.parametrize("subject", ["", "  ", "a\0b", "x" * 101])
def test_a_bad_subject_is_refused(rig, subject):
    assert ask(rig.url, "/recorder/start", "POST", urlencode({"subject": subject}))[0] == 400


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
