"""The Windows side, under Wine, against an edge-run on Linux. `.ci/windows` installs it and runs this."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from edge import Denoiser
from firmware_bridge.readers import open_source
from tests.bridge.peers import nobody
from tests.bridge.servers import serving
from tests.bridge.test_probe_send import buffer, octproz

WORK = Path(os.environ["WINDOWS_WORK"])
FRAMES = np.random.default_rng(0).integers(40, 200, (6, 64, 96), np.uint8)
NAME = "Müller 皮膚 1"  # more than any one of Windows' code pages holds


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def lab(tmp_path):
    """The folder in which Windows programs run."""
    folder = tmp_path / "Labor für OCT"
    folder.mkdir()
    tifffile.imwrite(folder / f"{NAME}.tif", FRAMES)
    return folder


@pytest.fixture
def windows(lab):
    def run_program(program, *words, code=0, venv="whole"):
        path = program if isinstance(program, Path) else WORK / f"venv-{venv}/Scripts/{program}.exe"
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        options = {"cwd": lab, "env": environment, "encoding": "cp1252", "timeout": 600}
        done = subprocess.run(["wine", path, *map(str, words)], input="", capture_output=True, **options)
        said = done.stdout + done.stderr
        assert done.returncode == code and "Traceback" not in said, said
        return said

    return run_program


@pytest.fixture
def keyed_server(windows, negative, lab):
    """Its keys are made on Windows, and so end their lines as Windows does."""
    windows("probe-keys", "keys")
    with serving(negative, "--keys", lab / "keys/server") as server:
        yield server


def frames_in(path):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["denoised"][:]
    with open_source(path) as source:
        return np.stack(list(source.inputs()))


def test_the_client_brings_numpy_and_pyzmq_alone(windows):
    listing = windows("python", "-m", "pip", "freeze", venv="client")
    assert [line.split()[0].split("=")[0] for line in listing.splitlines()] == [
        "luswin-client",
        "numpy",
        "pyzmq",
    ]


def test_the_python_client(windows, keyed_server, lab):
    np.save(lab / "frames.npy", FRAMES)
    script = f"""
import sys, numpy as np
from firmware_bridge import Client
frames = np.load("frames.npy")
with Client({keyed_server.address!r}, 60, r"keys\\probe") as client:
    print(sys.platform, np.array_equal(client.denoise(frames[0].T), ~frames[0].T))
    print(np.array_equal([reply.clean for reply in client.stream(frames)], ~frames))
    print(np.array_equal([*client.stream(frames, live=True, fps=333)][-1].clean, ~frames[-1]))
    print(client.describe()["counters"]["received"])
"""
    assert windows("python", "-c", script, venv="client").split() == ["win32", "True", "True", "True", "13"]


def test_probe_send(windows, keyed_server, lab):
    link = "--to", keyed_server.address, "--keys", "keys\\probe", "--timeout", 60
    for _ in "new", "in place of the earlier result":
        assert "6 denoised" in windows("probe-send", f"{NAME}.tif", *link, "--out", f"out\\{NAME}.h5")
    assert np.array_equal(frames_in(lab / f"out/{NAME}.h5"), ~FRAMES)
    windows("probe-send", "simulator", "--frame", "32x48", "--frames", 100, *link)
    assert keyed_server.counters(keys=lab / "keys/probe")["received"] == 112


def test_probe_send_from_octproz(windows, keyed_server, lab):
    link = "--to", keyed_server.address, "--keys", "keys\\probe", "--timeout", 60
    with octproz(buffer(FRAMES, 8)) as address:
        windows("probe-send", address, *link, "--out", "clean.h5")
    assert np.array_equal(frames_in(lab / "clean.h5"), ~FRAMES)


@pytest.mark.parametrize("name", ["SIGINT", "SIGBREAK"])
def test_a_signal_ends_probe_send_with_its_count(windows, keyed_server, name):
    """Raised from within, as Windows does for Ctrl-C and Ctrl-Break. Wine's console would not send them."""
    script = f"""
import signal, sys, threading, time
from firmware_bridge import Client
from firmware_bridge.commands.send import main
def interrupt():
    with Client({keyed_server.address!r}, 60, "keys/probe") as client:
        while client.describe()["counters"]["denoised"] < 20:
            time.sleep(0.2)
    signal.raise_signal(signal.{name})
threading.Thread(target=interrupt, daemon=True).start()
sys.exit(main())
"""
    link = "--to", keyed_server.address, "--keys", "keys/probe"
    assert "denoised" in windows("python", "-c", script, "simulator", "--frame", "32x32", "--fps", 30, *link)


def test_probe_send_with_no_server(windows):
    with nobody() as address:
        assert "edge-run" in windows("probe-send", f"{NAME}.tif", "--to", address, "--timeout", 1, code=2)


def test_probe_import(windows, lab):
    scan = lab / f"scans/{NAME}.h5"
    windows("probe-import", on_drive(lab / f"{NAME}.tif"), "-o", on_drive(scan), "--subject", NAME)
    windows("probe-import", f"{NAME}.tif", "-o", on_drive(scan), "--subject", "another", code=2)
    with open_source(scan) as source:
        assert source.info.subject == NAME
        assert np.array_equal(list(source.inputs()), FRAMES)
    assert list(scan.parent.iterdir()) == [scan]


def test_probe_import_drafts_a_profile_that_it_reads(windows, lab):
    np.save(lab / f"{NAME}.npy", FRAMES / 4 + 20)
    windows("probe-import", "--inspect", f"{NAME}.npy", "-o", "look")
    (profile,) = (lab / "look").glob("*.toml")
    windows("probe-import", f"{NAME}.npy", "--profile", on_drive(profile), "-o", "scan.h5", "--subject", "a")
    with open_source(lab / "scan.h5") as source:
        assert np.corrcoef(source.read(0, 5).ravel(), FRAMES[5].ravel())[0, 1] > 0.95


def test_probe_import_expands_a_wildcard_as_no_windows_shell_does(windows, lab):
    for number, frame in enumerate(FRAMES, start=7):
        tifffile.imwrite(lab / f"frame{number}.tif", frame)
    windows("probe-import", "frame*.tif", "-o", "scan.h5", "--subject", "a")
    with open_source(lab / "scan.h5") as source:
        assert np.array_equal(list(source.inputs()), FRAMES)


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_edge_denoise_agrees_with_linux(windows, lab, runtime):
    assert runtime in windows("edge-denoise", f"{NAME}.tif", "clean.tif", "--runtime", runtime).lower()
    with Denoiser(runtime=runtime) as denoiser:
        assert np.abs(frames_in(lab / "clean.tif") - denoiser(FRAMES).astype(int)).max() <= 1


@pytest.mark.parametrize("suffix", ["h5", "npy", "tif", "mat"])
def test_edge_denoise_writes_each_format_with_a_model_of_ones_own(windows, lab, negative, suffix):
    shutil.copy(negative, lab / f"{NAME}.onnx")
    windows("edge-denoise", f"{NAME}.tif", f"{NAME} clean.{suffix}", "--engine", f"{NAME}.onnx")
    assert np.array_equal(frames_in(lab / f"{NAME} clean.{suffix}"), ~FRAMES)


def test_edge_denoise_on_a_folder_twice(windows, lab, negative):
    (lab / f"in/{NAME}").mkdir(parents=True)
    tifffile.imwrite(lab / f"in/{NAME}/one.TIF", FRAMES[0])
    (lab / "in/Thumbs.db").write_bytes(bytes(200))
    for _ in "new", "in place of the earlier result":
        windows("edge-denoise", "in\\", "out\\", "--format", "png", "--engine", on_drive(negative))
    (result,) = (lab / f"out/{NAME}").iterdir()
    assert np.array_equal(frames_in(result), ~FRAMES[:1])


def test_edge_denoise_keeps_raw_data_under_another_spelling(windows, lab, negative):
    windows("edge-denoise", f"{NAME}.tif", f"{NAME.upper()}.TIF", "--engine", on_drive(negative), code=2)
    assert np.array_equal(frames_in(lab / f"{NAME}.tif"), FRAMES)


def test_edge_denoise_says_so_when_its_earlier_result_is_open(windows, lab, negative):
    words = f"{NAME}.tif", "clean.tif", "--engine", on_drive(negative)
    windows("edge-denoise", *words)
    script = """
import subprocess, sys
with open("clean.tif", "rb"):
    sys.exit(subprocess.call([sys.prefix + "/Scripts/edge-denoise.exe", *sys.argv[1:]]))
"""
    assert "open in another program" in windows("python", "-c", script, *words, code=2)
    assert sorted(path.name for path in lab.iterdir()) == [f"{NAME}.tif", "clean.tif"]


def test_every_public_file_reads_as_on_linux(windows, lab, oct_data):
    files = sorted([*(oct_data / "formats").iterdir(), *(oct_data / "reported").iterdir()])
    script = """
import sys
from firmware_bridge.errors import UserError
from firmware_bridge.readers import open_source
from firmware_bridge.source import content_hash
for path in sys.argv[1:]:
    try:
        with open_source(path) as source:
            print("read", source.frame_count, content_hash(source.read(0, 0)))
    except UserError:
        print("read nothing")
"""
    here = subprocess.check_output(["python", "-c", script, *files], text=True).splitlines()
    there = windows("python", "-c", script, *map(on_drive, files)).splitlines()
    assert [line for line in there if line.startswith("read ")] == here
    assert len(set(here)) > 5


@pytest.fixture
def no_other_libraries(monkeypatch):
    """Takes Python's own DLLs off the path, so that the built folder must hold all that it loads."""
    monkeypatch.delenv("WINEPATH")


def test_the_dll(windows, keyed_server, no_other_libraries):
    example = WORK / "dll/example.exe"
    assert windows(example, keyed_server.address, "keys\\probe") == "mean 125.5 raw, 129.5 clean\n"
    assert "No keys" in windows(example, keyed_server.address, "keys", code=1)
