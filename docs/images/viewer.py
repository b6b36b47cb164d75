"""Remakes viewer.png from simulated frames and shipped-fast: `python docs/images/viewer.py`."""

import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1024, "height": 600})
    command = ["edge-run", "--engine", "shipped-fast", "--demo", "--view", "0", "--record", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(next(line.split()[1] for line in server.stdout if line.startswith("viewer")))
            page.get_by_role("button", name="New patient").click()
            page.get_by_label("Subject").fill("phantom-01")
            page.get_by_label("Site").fill("forearm")
            page.get_by_role("button", name="Start recording").click()
            page.wait_for_timeout(3000)
            page.get_by_role("button", name="Measure").click()
            page.wait_for_timeout(500)
            for point in (660, 128), (660, 178):
                page.mouse.click(*point)
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        finally:
            server.terminate()
            server.communicate()
# A palette halves the file: every other grey for the scans, and the rest for the page's own colours.
pixels = np.array(shot)
coloured = Image.fromarray(pixels[np.ptp(pixels, axis=2) > 0][None])
palette = Image.new("P", (1, 1))
greys = [grey for grey in range(0, 256, 2) for _ in "rgb"]
palette.putpalette(greys + coloured.quantize(128, Image.Quantize.MAXCOVERAGE).getpalette())
shot.quantize(palette=palette, dither=Image.Dither.NONE).save(
    Path(__file__).with_suffix(".png"), optimize=True
)
