"""The viewer's page in headless Chromium: the picture, and what can be done with it."""

import itertools
import re

import numpy as np
import pytest

from firmware_bridge.wire import Flag
from tests.bridge.servers import eventually
from tests.browser import browser, page  # noqa: F401
from tests.cart.rig import Rig, flat, numbered
from tests.cart.screen import Screen, expect

# Makes the next request hang, and tells the state half a second later by the page's own clock.
HANG = """() => new Promise((tell) => {
  const report = () => tell(document.getElementById("state").textContent);
  window.fetch = () => new Promise(() => setTimeout(report, 500));
})"""
CONTROLS = """[...document.querySelectorAll("button, input")].filter((one) => one.checkVisibility())
  .map((one) => ({ id: one.id, ...one.getBoundingClientRect().toJSON() }))"""
SIZES = {"depth_um": 7, "aline_um": 10}  # in tissue, 5 by 10


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with Rig(0, tmp_path_factory.mktemp("kept"), signal_range={"floor": [0, 0.7], "peak": [0, 0.95]}) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.sender += 1  # which leaves nothing of another test's frames
    with shared_rig.running():
        yield shared_rig


@pytest.fixture
def screen(page, rig):  # noqa: F811
    screen = Screen(page)
    screen.open(rig.url)
    return screen


def overlap(one, other):
    return all(one[a] < other[a] + other[b] and other[a] < one[a] + one[b] for a, b in ("xw", "yh"))


def test_grain_levels_and_the_wipe(rig, screen):
    rig.send(flat(257 * 80, np.uint16), flat(257 * 120, np.uint16), flags=Flag.SIMULATED | Flag.REPLAYED)
    screen.reads("RAW", "DENOISED", "SIMULATED · REPLAYED", "Model model-17", "No subject · not recorded")
    screen.press("freeze")
    screen.shows(80, 120)
    for grain, grey in ("0", 128), ("0.5", 104), ("1", 80):
        screen["grain"].fill(grain)
        assert [screen.grey(0.3, 0.7), screen.grey(0.7, 0.7)] == [80, grey]  # at once
    screen.page.get_by_label("Settings").click()
    for name, text in {"fps": "333 frames/s", "p50_ms": "1.2", "p99_ms": "2.6", "dropped": "1,234"}.items():
        expect(screen[name]).to_have_text(text)
    for name, value, greys in ("brightness", "0.2", (131, 171)), ("contrast", "1", (32, 112)):
        screen.page.get_by_text("Reset").click()
        screen[name].fill(value)
        screen.shows(*greys)
    screen.page.get_by_text("Reset").click()
    for end, grey, label, absent in (0, 120, "DENOISED", "RAW"), (1, 80, "RAW", "DENOISED"):
        screen.touch(screen.place(0.5, 0.5), screen.place(end, 0.5))
        screen.shows(grey, grey)
        assert label in screen.labels() and absent not in screen.labels()
    screen.press("both")
    screen.shows(80, 120)


def test_an_old_frame_never_passes_for_live(rig, screen):
    with rig.running(lambda: rig.send(flat(90), flat(120), age_s=2.0)):
        expect(screen["state"]).to_have_text("delayed")
    screen.shows(30, 40)
    screen.page.reload()
    screen.reads("STALE · No new frames")
    screen.warns("Check that the probe is on")
    raw = flat(250)
    with rig.running(lambda: rig.send(raw, raw)):
        screen.warns("(noise floor high, peak signal high)")
        screen.reads("OUTSIDE THE MODEL'S RANGE")
        raw[:] = 100
        expect(screen["troubles"]).to_have_text("")
        assert screen.page.evaluate(HANG) == "stale"


def test_freeze_opens_every_frame_of_the_last_seconds(rig, screen):
    for number in range(200):
        rig.send(flat(number), flat(number + 50), sequence=number)
    screen.reads("Frame 199")
    screen.page.keyboard.press("f")
    expect(screen["place"]).to_have_text("200 / 200")
    rig.send(flat(7), flat(7), sequence=200)
    screen.press("back")
    screen.page.keyboard.press("ArrowLeft")
    screen.shows(197, 247)
    screen["scrub"].fill("20")
    screen.press("forward")
    screen.shows(21, 71)
    screen.reads("Frame 21", "FROZEN")
    screen.press("play")
    expect(screen["place"]).not_to_have_text("22 / 200")
    screen.press("freeze")
    screen.reads("Frame 200")


def test_calipers_zoom_and_a_snapshot(rig, screen):
    frame = numbered(0, (200, 1200))
    rig.send(frame, frame, **SIZES)
    screen.press("measure")
    expect(screen["place"]).to_have_text("1 / 1")
    picture = screen.layout()["panes"][0]["picture"]
    assert picture["w"] / picture["h"] == pytest.approx(12, rel=0.01)  # 12 mm by 1

    def lengths():
        return [float(mm) for mm in re.findall(r"\d: ([\d.]+) mm", " ".join(screen.labels()))]

    screen.touch(screen.place(0.1, 0.1), screen.place(0.15, 0.9))  # 0.6 mm across and 0.8 down
    screen.touch(screen.place(0.4, 0.5))
    screen.touch(screen.place(0.9, 0.5))
    assert lengths() == pytest.approx([1, 6], abs=0.01)
    screen.touch(screen.place(0.9, 0.5), screen.place(0.65, 0.5))
    x, y = screen.place(0.25, 0.5)
    screen.touch([(x - 30, y), (x + 30, y)], [(x - 120, y), (x + 120, y)])
    assert screen.layout()["panes"][0]["picture"]["w"] == pytest.approx(4 * picture["w"], abs=4)
    assert screen.place(0.25, 0.5) == pytest.approx((x, y), abs=3)
    assert lengths() == pytest.approx([1, 3], abs=0.01)
    screen.press("measure")
    screen.touch((200, y), (300, y))
    assert screen.place(0.25, 0.5)[0] == pytest.approx(x + 100, abs=3)

    screen.press("denoised")
    pixels, words = screen.snapshot()
    assert {"n = 1.40", "2: 3.00 mm"} <= {*re.findall(r"n = 1.40|2: 3.00 mm", " ".join(words))}
    (top,) = [y for y, row in enumerate(pixels) if (row[40:2440:2, 0] == frame[0]).mean() > 0.9]
    saved = pixels[top : top + 200, 40:2440:2]
    assert (saved[..., 0] == frame).mean() > 0.98 and (saved[..., 2] < saved[..., 0]).any()  # yellow marks

    screen.page.get_by_label("Settings").click()
    screen["refraction"].fill("1")
    assert lengths() == pytest.approx([np.hypot(0.6, 1.12), 3], abs=0.01)
    screen.press("full-screen")
    screen.page.wait_for_function("() => document.fullscreenElement")


def test_lengths_are_in_pixels_where_sizes_are_unknown(rig, screen):
    rig.send(flat(1), flat(1))
    screen.press("measure")
    expect(screen["place"]).to_have_text("1 / 1")
    screen.touch(screen.place(0.25, 0.1), screen.place(0.5, 0.1 + 40 / 60))
    screen.reads("1: 50 px", "neither sender nor profile gave a pixel size")


def test_en_face_builds_up_over_the_band_and_leads_to_its_frames(rig, screen):
    def sweep(positions):
        for position in positions:
            frame = flat(100 + position)
            frame[36:] = 10 + position
            rig.send(frame, frame, position=position, sequence=position)

    sweep(range(16))
    screen.reads("Frame 15", "EN FACE")
    sweep(range(16, 32))
    screen.reads("Frame 31")
    screen.touch(screen.place(0.5, 5.5 / 32, "enFace"))
    eventually(lambda: "FROZEN" in " ".join(screen.labels()))
    screen.touch(screen.place(0.5, 5.5 / 32, "enFace"))
    eventually(lambda: "Frame 5" in screen.labels())
    eventually(lambda: screen.grey(0.5, 20.5 / 32, "enFace") == 120)
    x, y = screen.place(1, 0.375)
    screen.touch((x + 15, y), (x + 15, screen.place(1, 0.8)[1]))
    eventually(lambda: screen.grey(0.5, 20.5 / 32, "enFace") == 30)


@pytest.mark.parametrize("width, height", [(1024, 600), (360, 720), (1920, 1080)])
def test_everything_fits_and_suits_a_finger(rig, screen, width, height):
    screen.page.set_viewport_size({"width": width, "height": height})
    screen.page.reload()
    screen.start(f"Zoë Wolfeschlegelsteinhausen-Bergerdorff {width}", "behind the left ear")
    frame, positions = flat(100, shape=(300, 400)), itertools.cycle(range(8))
    with rig.running(lambda: rig.send(frame, frame, flags=Flag.SIMULATED, position=next(positions)), 0.1):
        screen.reads("EN FACE", "No. 0")
    screen.press("freeze")
    eventually(lambda: screen["picture"].bounding_box()["height"] > (0.7 if width > 400 else 0.55) * height)
    for comparison in ("wipe", "both"):
        screen.press(comparison)
        layout, labels = screen.layout(), screen.page.evaluate("labels.picture")
        tissue = [pane["seen"] for pane in layout["panes"]] + [layout["enFace"]]
        assert [pair for pair in itertools.combinations(labels + tissue, 2) if overlap(*pair)] == []
        assert all(box["x"] >= 0 and box["x"] + box["w"] <= width for box in labels + tissue)
        if comparison == "wipe" and width > 400:
            assert tissue[0]["h"] > 0.55 * height
    assert width > 400 or tissue[0]["x"] == tissue[1]["x"]  # stacked
    controls = screen.page.evaluate(CONTROLS)
    assert {"stop", "scrub", "grain"} <= {control["id"] for control in controls}
    for control in controls:
        assert min(control["width"], control["height"]) >= 44, control
        assert control["left"] >= 0 and control["right"] <= width and control["bottom"] <= height, control
    screen.press("stop")
    expect(screen["library-title"]).to_have_text("Saved")
