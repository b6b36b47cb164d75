"""Each gets a true message and no traceback, and leaves no draft."""

import resource
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest

from firmware_bridge.console import command
from firmware_bridge.files import writers
from tests.files.calling import call
from tests.files.samples import save_dicom, save_hdf5, save_npy, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGTERM"])
def test_a_signal_ends_an_import(tmp_path, name):
    lab = save_npy(tmp_path / "lab.npy", np.broadcast_to(speckle(16, 16), (20_000, 16, 16)))
    words = [sys.executable, "-c", "from firmware_bridge.commands.import_scan import main; exit(main())"]
    with subprocess.Popen(
        [*words, lab, "-o", tmp_path / "scan.h5", "--subject", "p01"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.Signals[name], signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 1e5 for path in tmp_path.glob(".scan*")
        ):
            time.sleep(0.005)
        process.send_signal(signal.Signals[name])
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [lab])


def test_an_interrupt_inside_a_finalizer_is_not_lost():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    @command
    def main():
        Interrupted()
        for _ in range(3000):
            time.sleep(0.01)

    call(main, code=130)


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["out.h5", "out.npy", "out.tif", "out.mat", "out.nii", "out.nrrd"])
@pytest.mark.parametrize("room", [0.5, 1.001], ids=["for-the-frames", "for-the-result"])
def test_a_full_disk(tmp_path, edge_denoise, name, room, monkeypatch):
    monkeypatch.setattr(writers, "HELD_PIXELS", 0)
    stack = speckle(4, 128, 128)
    lab = save_npy(tmp_path / "in.npy", stack)
    with files_of_at_most(int(room * stack.nbytes)):
        printed = edge_denoise(lab, name, code=2)
    assert printed.startswith(f"error: {name}: ") and "Make room on that disk" in printed
    assert list(tmp_path.iterdir()) == [lab]


@pytest.mark.parametrize("name", ["a.npz", "a.dcm", "a.npy"])
def test_a_full_temporary_folder(tmp_path, probe_import, name):
    stack = speckle(8, 64, 64)
    np.savez_compressed("a.npz", stack)
    np.save("a.npy", np.asfortranarray(stack))
    save_dicom("a.dcm", stack)
    with files_of_at_most(5000):
        printed = probe_import(name, code=2)
    assert "set TMPDIR" in printed and "damaged" not in printed


def test_a_subject_in_latin_1(tmp_path, probe_import):
    lab = save_npy(tmp_path / "a.npy", STACK)
    assert "is not UTF-8" in probe_import(lab, subject="M\udcfcller", code=2)
    for subject in (np.bytes_(b"M\xfcller"), b"M\xfcller"):
        scan = save_hdf5(tmp_path / "theirs.h5", {"subject": subject}, repeats=STACK[None])
        assert "subject in" in probe_import(scan, code=2)
    assert not Path("scan.h5").exists()


def test_a_loop_of_links(tmp_path, probe_import, edge_denoise):
    lab = save_npy(tmp_path / "a.npy", STACK)
    for name in ("loop", "loop.h5"):
        Path(name).symlink_to(name)
    for printed in (
        probe_import("loop.h5", code=2),
        probe_import(lab, "--profile", "loop", code=2),
        probe_import(lab, output="loop/scan.h5", code=2),
        edge_denoise("loop", "out", code=2),
        edge_denoise(lab, "loop.h5", code=2),
        edge_denoise(lab, "loop/", code=2),
    ):
        assert "leads back to itself" in printed


@pytest.mark.parametrize("name", ["repeats", "volume"])
@pytest.mark.parametrize("shape", [(1, 2, 20, 24), (1, 10**7, 400, 400)])
def test_a_tiny_hdf5_file_with_huge_sizes(probe_import, name, shape):
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (1, 10_000, 400, 400), "maxshape": (None,) * 4, "compression": "gzip"}
        file.create_dataset(name, shape, np.uint8, **options)
    assert "but declares 1,600,000,000" in probe_import("a.h5", code=2)


def test_a_tiny_matlab_file_with_huge_sizes(probe_import):
    Path("a.mat").write_bytes(struct.pack("<5i", 0, 60_000, 60_000, 0, 2) + b"a\0" + bytes(800))
    assert "more numbers than it has bytes" in probe_import("a.mat", code=2)


def test_names_cannot_steer_the_terminal(tmp_path, edge_denoise, probe_import):
    name = "a\x1b]0;owned\x07\x9b2J\u202e\udcfc"
    (tmp_path / "in").mkdir()
    good = save_npy(tmp_path / "in" / f"{name}.npy", STACK)
    (tmp_path / "in" / f"{name}.tif").write_text("no picture")
    for printed in (edge_denoise("in", "out", code=2), probe_import(good, output=f"{name}.h5")):
        assert r"a\x1b]0;owned\x07\x9b2J\u202e" in printed
        assert printed.replace("\n", "").isprintable()
