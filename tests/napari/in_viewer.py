"""The plugin as installed, in a real napari window. `.ci/napari` installs it and runs this."""

import numpy as np
import pytest

from edge import Denoiser
from firmware_bridge import Client
from tests.bridge.servers import eventually, serving

REPEATS = np.random.default_rng(0).integers(60, 160, (2, 5, 32, 48), np.uint8)


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def panel(viewer):
    return viewer.window.add_plugin_dock_widget("luswin-edge", "Denoise")[1]


@pytest.fixture
def errors(monkeypatch):
    shown = []
    monkeypatch.setattr("edge.napari_plugin.widget.show_error", shown.append)
    return shown


def finish(qtbot, panel):
    qtbot.waitUntil(lambda: panel.button.text == "Denoise", timeout=120_000)


def test_a_scan_is_opened_and_denoised(viewer, panel, qtbot, write_scan, tmp_path):
    (raw,) = viewer.open(write_scan(tmp_path / "arm.h5", REPEATS, pixel_um=(5, 10)), plugin="luswin-edge")
    viewer.dims.set_current_step((0, 1), (1, 3))
    assert raw.get_value((1, 3, 50, 200), world=True) == REPEATS[1, 3, 10, 20]
    panel.model.value = "shipped-fast"
    panel.grain.value = 0
    panel.compound.value = 3
    panel.button.native.click()
    finish(qtbot, panel)
    clean = viewer.layers["arm denoised (shipped-fast, grain 0.00, 3 frames)"]
    with Denoiser("shipped-fast", grain=0, compound=3) as denoiser:
        assert np.array_equal(clean.data, [denoiser(volume) for volume in REPEATS])
    assert list(clean.scale) == [1, 1, 5, 10] and clean.units == raw.units

    viewer.dims.order = (0, 2, 1, 3)  # en face
    viewer.dims.set_current_step(2, 10)
    assert raw.get_value((1, 3, 50, 200), world=True) == REPEATS[1, 3, 10, 20]


def test_the_default_grain_is_the_models_own(viewer, panel, qtbot):
    viewer.add_image(REPEATS[0, 0])
    panel.button.native.click()
    finish(qtbot, panel)
    with Denoiser() as denoiser:
        assert np.array_equal(viewer.layers[1].data, denoiser(REPEATS[0, 0]))


def test_a_recording_opens(viewer, negative, tmp_path):
    options = "--record", tmp_path, "--subject", "s1"
    with serving(negative, *options) as server, Client(server.address, 60) as client:
        list(client.stream(REPEATS[0]))
        eventually(lambda: list(tmp_path.rglob("*.h5")))
    raw, clean = viewer.open(tmp_path, plugin="luswin-edge")
    assert np.array_equal(raw.data, REPEATS[0]) and np.array_equal(clean.data, ~REPEATS[0])


def test_stop_adds_nothing(viewer, panel, qtbot):
    viewer.add_image(np.zeros((5000, 32, 48), np.uint8))
    panel.button.native.click()
    qtbot.waitUntil(lambda: panel.progress.value > 0, timeout=120_000)
    panel.button.native.click()
    finish(qtbot, panel)
    assert len(viewer.layers) == 1


@pytest.mark.parametrize(
    "pixels, cure",
    [(None, "Open a scan"), (np.zeros((40, 40, 3), np.uint8), "Split RGB"), (REPEATS[0] / 2, "profile")],
)
def test_a_bad_layer_gets_a_message(viewer, panel, qtbot, errors, pixels, cure):
    if pixels is not None:
        viewer.add_image(pixels)
    panel.button.native.click()
    finish(qtbot, panel)
    assert len(errors) == 1 and cure in errors[0]
    assert len(viewer.layers) == (pixels is not None)
