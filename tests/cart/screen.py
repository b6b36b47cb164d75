"""The viewer's page as a clinician meets it: the words and greys on its canvas, which no selector can see."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image

from tests.bridge.servers import eventually

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

WATCH_LABELS = """
window.labels = { picture: [] };
const { fillText, reset } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  reset() { labels.picture = []; reset.apply(this); },
  fillText(text, x, y) {
    const ink = this.measureText(text);
    const [left, above] = [ink.actualBoundingBoxLeft, ink.actualBoundingBoxAscent];
    const [w, h] = [left + ink.actualBoundingBoxRight, above + ink.actualBoundingBoxDescent];
    (labels[this.canvas.id || "snapshot"] ??= []).push({ text, x: x - left, y: y - above, w, h });
    fillText.call(this, text, x, y);
  },
});"""
LAYOUT = "async (token) => (await import(`/page/${token}/screen.js`)).layout"
GREY = """([x, y]) => document.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data[0]"""


class Screen:
    def __init__(self, page):
        self.page = page
        page.set_default_timeout(60_000)
        page.set_viewport_size({"width": 1024, "height": 600})
        page.add_init_script(WATCH_LABELS)

    def open(self, url):
        self.page.goto(url)
        self._token = parse_qs(urlsplit(url).query)["token"][0]

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def press(self, *names):
        for name in names:
            self[name].click()

    def start(self, subject, site=""):
        self.press("new")
        self["subject"].fill(subject)
        self["site"].fill(site)
        self.press("start")
        expect(self["who"]).to_contain_text(subject)

    def labels(self, canvas="picture"):
        return [label["text"] for label in self.page.evaluate(f"labels.{canvas}")]

    def reads(self, *texts):
        eventually(lambda: all(text in " | ".join(self.labels()) for text in texts))

    def warns(self, text):
        expect(self["troubles"]).to_contain_text(text)

    def stops_warning(self, text):
        expect(self["troubles"]).not_to_contain_text(text)

    def layout(self):
        return self.page.evaluate(LAYOUT, self._token)

    def place(self, right, down, pane=-1):
        """On the canvas, from shares of the way across a whole picture."""
        layout = eventually(lambda: (now := self.layout())["enFace" if pane == "enFace" else "panes"] and now)
        box = layout[pane] if pane == "enFace" else layout["panes"][pane]["picture"]
        return box["x"] + right * box["w"], box["y"] + down * box["h"]

    def grey(self, *place):
        return self.page.evaluate(GREY, self.place(*place))

    def shows(self, left, right):
        eventually(lambda: [self.grey(0.3, 0.7, 0), self.grey(0.7, 0.7)] == [left, right])

    def touch(self, *steps):
        """Each step is the place on the canvas of one finger, or a list for several."""
        corner, touch = self["picture"].bounding_box(), self.page.context.new_cdp_session(self.page)
        for number, step in enumerate(steps):
            fingers = step if isinstance(step, list) else [step]
            points = [{"x": corner["x"] + x, "y": corner["y"] + y} for x, y in fingers]
            kind = "touchMove" if number else "touchStart"
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def snapshot(self):
        """Its pixels and its words."""
        self.page.evaluate("labels.snapshot = []")
        with self.page.expect_download() as download:
            self.press("snapshot")
        return np.array(Image.open(download.value.path()).convert("RGB")), self.labels("snapshot")
