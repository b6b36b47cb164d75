import signal
import sys

import pytest
import tifffile

from firmware_bridge.console import ENDING_SIGNALS
from firmware_bridge.frames import from_unit
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.simulator.sweep import handheld_sweep


@pytest.fixture(scope="session")
def lab(tmp_path_factory, write_scan):
    """Six people with two small scans each."""
    folder = tmp_path_factory.mktemp("lab")
    for seed in range(12):
        repeats = from_unit(SimulatedSkin((64, 80), seed).scan().repeats, "uint8")[:, None]
        write_scan(
            folder / f"{seed}.h5",
            repeats,
            repeats.mean(0),
            subject=f"Patient {seed // 2}",
            window_db=(-9, 46),
        )
    return folder


@pytest.fixture(scope="session")
def volumes(tmp_path_factory):
    """Two hand-held sweeps with one repeat, as a lab would save them."""
    folder = tmp_path_factory.mktemp("volumes")
    for seed in range(2):
        frames, _ = handheld_sweep(3, shape=(128, 192), seed=seed)
        tifffile.imwrite(folder / f"arm{seed}.tif", frames, photometric="minisblack")
    return folder


@pytest.fixture
def call(monkeypatch, capsys):
    """Runs a command in this process, checks its exit code, and returns all that it said."""
    handlers = {number: signal.getsignal(number) for number in ENDING_SIGNALS}
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    def call_main(main, *words, code=0):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, words)])
        result = main()
        said = "".join(capsys.readouterr())
        assert code is None or result == code, said
        return said

    yield call_main
    for number, handler in handlers.items():
        signal.signal(number, handler)
