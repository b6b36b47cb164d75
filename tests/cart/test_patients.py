"""A real server and a real page: no picture is put under the wrong patient, and no trouble goes unsaid."""

import os
import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from firmware_bridge import Client
from firmware_bridge.readers import open_source
from tests.bridge.servers import eventually, serving
from tests.browser import browser, page  # noqa: F401
from tests.cart.rig import ask, flat
from tests.cart.screen import Screen, expect

ZOE = "<img src=x onerror=alert(1)> ../Zoë"


class Cart:
    """As the service runs it: at the same addresses after a restart."""

    def __init__(self, stack, model, folder):
        self._stack, self._model, self._options = stack, model, ("--record", folder)
        self.address, self._port = "tcp://127.0.0.1:*", 0

    def start(self, token="0123456789abcdef"):
        options, environment = (*self._options, "--view", self._port), os.environ | {"EDGE_VIEW_TOKEN": token}
        self.server = self._stack.enter_context(
            serving(self._model, *options, bind=self.address, env=environment)
        )
        self.address, self.url = self.server.address, self.server.wait_for(r"viewer +(\S+)")[1]
        self._port = urlsplit(self.url).port

    def crash(self):
        children = psutil.Process(self.server.process.pid).children()
        self.server.kill()
        eventually(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children))

    def client(self):
        return self._stack.enter_context(Client(self.address, 60))


@pytest.fixture
def cart(negative, tmp_path):
    with ExitStack() as stack:
        cart = Cart(stack, negative, tmp_path / "kept")
        cart.start()
        yield cart


@pytest.fixture
def screen(page, cart):  # noqa: F811
    screen = Screen(page)
    screen.open(cart.url)
    return screen


def recorded(folder):
    found = []
    for acquisition in sorted(folder.glob("0*")):
        with open_source(acquisition) as source:
            found.append((source.info.subject, source.info.site, [frame[0, 0] for frame in source.inputs()]))
    return found


def test_one_patient_after_another(cart, screen, tmp_path):
    probe = cart.client()
    probe.denoise(flat(1))
    screen.reads("No subject · not recorded")
    screen.start(ZOE, "forearm")
    assert (
        ask(cart.url, "/recorder/start", "POST", {"subject": ZOE, "site": "forearm"})[0] == 202
    )  # a second tap
    probe.denoise(flat(2))
    ask(cart.url, "/recorder/start", "POST", {"subject": ZOE, "site": "forearm"})
    probe.denoise(flat(3))
    screen.reads(f"{ZOE} · forearm · No. 0001", "Frame 2")
    screen.press("freeze")
    expect(screen["place"]).to_have_text("2 / 2")
    screen.press("stop")
    expect(screen["entries"]).to_contain_text(f"No. 0001 · {ZOE} · forearm")
    expect(screen["entries"]).to_contain_text("2 frames")
    screen.press("close-library")
    probe.denoise(flat(4))
    assert f"{ZOE} · forearm · No. 0001" in screen.snapshot()[1]

    ask(cart.url, "/recorder/start", "POST", {"subject": "Bo"})  # on another screen
    expect(screen["who"]).to_have_text("Bo")
    screen.reads("Waiting for frames")
    assert (
        "Zoë" not in screen.page.content()
        and screen["subject"].input_value() == screen["site"].input_value() == ""
    )
    probe.denoise(flat(5))
    screen.reads("Bo · No. 0002")

    screen.press("review")
    screen.page.get_by_role("button", name="No. 0001").click()
    screen.reads(f"{ZOE} · forearm · No. 0001", "REVIEW", "Frame 2")  # it plays, from frame 1
    screen.press("play")
    screen["scrub"].fill("0")
    screen.shows(2, 253)
    expect(screen["who"]).to_have_text("Bo · No. 0002")
    screen.press("freeze")

    other = cart.client()

    def is_turned_away():
        other.denoise(flat(99))
        return "second sender" in screen["troubles"].text_content()

    eventually(is_turned_away)
    probe.close()
    eventually(lambda: other.denoise(flat(98)).any() and screen["resume"].is_visible())
    screen.warns("another sender took over")
    screen.reads("No subject · not recorded")
    screen.press("resume")
    expect(screen["recorder"]).to_have_text("recording")
    other.denoise(flat(6))
    screen.reads("Bo · No. 0003")
    assert recorded(tmp_path / "kept") == [(ZOE, "forearm", [2, 3]), ("Bo", "", [5]), ("Bo", "", [6])]


def test_restarts(cart, screen, tmp_path):
    screen.start("Ada", "cheek")
    cart.client().denoise(flat(1))
    screen.reads("Ada · cheek · No. 0001")
    screen.press("freeze")
    expect(screen["place"]).to_have_text("1 / 1")
    cart.crash()
    screen.warns("The server is not answering")
    cart.start()
    screen.warns("interrupted: the server was restarted. If the probe is still on Ada, press Resume")
    screen.warns("no longer held")
    screen.reads("Ada · cheek · No. 0001", "FROZEN")
    probe = cart.client()
    probe.denoise(flat(2))
    screen.press("freeze", "resume")
    expect(screen["recorder"]).to_have_text("recording")
    probe.denoise(flat(3))
    screen.press("stop")
    expect(screen["entries"].get_by_role("button")).to_have_count(2)

    cart.crash()
    cart.start(token="another-token-0123")
    screen.warns("restarted with a new address")
    screen.open(cart.url)
    cart.client().denoise(flat(4))
    screen.reads("No subject · not recorded")
    expect(screen["recorder"]).to_have_text("not recording")
    assert "Ada" not in screen.page.content()
    assert recorded(tmp_path / "kept") == [("Ada", "cheek", [1]), ("Ada", "cheek", [3])]


def test_troubles_are_told_until_their_cause_has_gone(cart, screen, tmp_path):
    probe = cart.client()
    with pytest.raises(ValueError, match="NaN"):
        probe.denoise(flat(np.nan, np.float32))
    screen.warns("refusing frames. The frame has NaN")
    probe.denoise(flat(1))
    shutil.rmtree(tmp_path / "kept")
    screen.warns(f"The folder {tmp_path / 'kept'} is missing")
    (tmp_path / "kept").mkdir()
    screen.stops_warning("is missing")
    screen.stops_warning("refusing")
    children = psutil.Process(cart.server.process.pid).children()
    next(child for child in children if "edge.recorder" in child.cmdline()).kill()
    screen.warns("The recorder has died")
    expect(screen["new"]).to_be_disabled()
