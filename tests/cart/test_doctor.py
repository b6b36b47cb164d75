"""edge-doctor, on this machine and on a stand-in for a Jetson."""

import json
import os
import sys

import pytest

from edge import gpu_setup, ort
from edge.doctor import checks
from edge.doctor.capacity import Load, disk, links
from edge.doctor.checks import board, next_command
from edge.doctor.finding import Finding
from firmware_bridge.errors import UserError
from tests.cart.stand_in import NANO, PROJECT, StandIn, plant, plant_jetson

PROBE = Load((300, 600), pixel_bytes=2, fps=333)


@pytest.fixture
def cart(tmp_path, monkeypatch):
    cart = StandIn(tmp_path)
    for name, value in cart.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("edge.jetson.ROOT", tmp_path)
    monkeypatch.setattr("edge.doctor.capacity.ROOT", tmp_path)
    monkeypatch.setattr("edge.cart.places.RECORD", tmp_path / "etc/luswin-edge/install.json")
    return cart


@pytest.mark.parametrize(
    ("modes", "current", "cure"),
    [
        (NANO, "15W", "sudo nvpmodel -m 2 && sudo jetson_clocks"),
        (NANO, "MAXN_SUPER", ""),
        ({0: "MAXN", 3: "MODE_50W"}, "MODE_50W", "sudo nvpmodel -m 0 && sudo jetson_clocks"),
        ({0: "15W", 1: "7W"}, "15W", ""),
        (NANO, "", "sudo nvpmodel -q"),
    ],
)
def test_power_mode(cart, modes, current, cure):
    plant_jetson(cart.root, modes=modes, mode=current)
    jetson, power = board()
    assert jetson.detail == "NVIDIA Jetson Orin, Jetson Linux 36.4.3"
    assert (power.verdict, power.cure) == ("warn" if cure else "ok", cure)


def test_offline_cores_are_found_before_onnxruntime_aborts(cart, monkeypatch):
    monkeypatch.setattr("importlib.metadata.packages_distributions", lambda: {"onnxruntime": ["ort-gpu"]})
    for version, online, aborts in (
        ("1.27.0", "0-3", False),
        ("1.23.2", "0-5", False),
        ("1.23.2", "0-3", True),
    ):
        monkeypatch.setattr("importlib.metadata.version", {"ort-gpu": version}.get)
        plant_jetson(cart.root, mode="15W", online=online)
        assert ort.would_abort() == aborts
    with pytest.raises(UserError, match="sudo nvpmodel -m 2"):
        ort.import_onnxruntime.__wrapped__()
    assert checks.model() == Finding("FAIL", "Model", ort.OFFLINE_CORES, "sudo nvpmodel -m 2")
    plant_jetson(cart.root, online="0-3")
    assert "tee /sys" in checks.model().cure, "the highest mode is set already"


@pytest.mark.parametrize(
    ("module", "verdict", "words"),
    [
        ("__version__ = '10.3.0'", "ok", "10.3.0"),
        ("__version__ = '8.6.2'", "none", "Use a .fused engine"),
        ("raise ImportError('libnvdla_compiler.so: cannot open')", "warn", "install nvidia-l4t-dla-compiler"),
    ],
)
def test_tensorrt(module, verdict, words, tmp_path, monkeypatch):
    plant(tmp_path, {"tensorrt.py": module})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    finding = checks.tensorrt()
    assert finding.verdict == verdict and words in finding.detail + finding.cure


def test_a_desktop_is_told_what_pycuda_needs(tmp_path, monkeypatch):
    plant(tmp_path, {"pycuda.py": "raise ImportError('not here')"})
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LUSWIN_ROOT", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, PROJECT))))
    finding = checks.gpu()
    assert "nvcc on PATH and a C++ compiler" in finding.detail and finding.cure == 'pip install ".[gpu]"'
    assert gpu_setup.advice_for_pycuda("libcuda.so.1: cannot open") == "Install NVIDIA's driver."


def test_link_speed_against_frame_rate(cart, tmp_path):
    for name, (speed, mtu) in {"eth0": (1000, 1500), "eth1": (2500, 1500), "eth2": (-1, 1500)}.items():
        plant(tmp_path / "sys/class/net" / name, {"device": "", "speed": f"{speed}\n", "mtu": f"{mtu}\n"})

    def verdicts(probe, interface):
        return [finding.verdict for finding in links(probe, interface)]

    assert "at most 329 frames/s" in next(links(PROBE, None)).detail
    assert verdicts(PROBE, None) == ["warn", "ok"]
    assert verdicts(Load((300, 600), 1, 333), "eth0") == ["ok"]
    assert [verdicts(PROBE, name) for name in ("eth0", "eth2", "eth9")] == [["FAIL"]] * 3


def test_disk(tmp_path):
    assert "minutes at 240 MB/s" in disk(tmp_path / "not/yet", PROBE).detail
    (tmp_path / "file").touch()
    assert disk(tmp_path / "file", PROBE).verdict == "FAIL"


def test_the_next_command_cures_the_worst_finding():
    gpu = [Finding("ok", "GPU", ""), Finding("ok", "TensorRT", "")]
    assert next_command(gpu, PROBE) == "edge-build shipped -o luswin_int8.plan --frame 300x600"
    assert (
        next_command([*gpu, Finding("warn", "", "", "later"), Finding("FAIL", "", "", "now")], PROBE) == "now"
    )


def test_the_command_finds_a_broken_library(run, tmp_path):
    (tmp_path / "aiohttp.py").write_text("raise ImportError('half installed')")
    report = run("edge-doctor", code=1, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout
    assert "FAIL  Libraries  ImportError: half installed" in report
    assert "ok    Model" in report and report.endswith("Next: pip install .\n")


def test_the_report_has_the_install_and_no_patient(cart, run, passthrough):
    patient = cart.root / "Jane Doe"
    plant(patient, {"Jane.toml": "# Jane\n", "scan.h5": "pixels"})
    (patient / "Jane.onnx").write_bytes(passthrough.read_bytes())
    cart.set_engines(int8="Could not find any implementation", fp16=0.7, fused=0.8)
    cart.install("--model", patient / "Jane.onnx", "--profile", patient / "Jane.toml")
    plant_jetson(cart.root, mode="15W")
    plant(cart.root, {"service": "ActiveState=failed\nNRestarts=0\nStatusText=It was built for 8.\n"})
    report = cart.root / "report.json"
    script = "import sys, edge.doctor.checks as c, edge.commands.doctor as d; "
    script += "c.TRY_MODEL = c.TRY_CART = c.TRY_GPU = c.TRY_TRITON = 'print(1)'; sys.exit(d.main())"

    def doctor(output, code):
        return run(
            sys.executable, "-c", script, "--record", patient, "--report", output, code=code, cwd=PROJECT
        )

    assert "--replace" in doctor(patient / "scan.h5", 2).stderr
    assert (patient / "scan.h5").read_text() == "pixels"
    doctor(report, 1)
    assert "built in mode MAXN_SUPER, and may not load in 15W" in doctor(report, 1).stdout
    text = report.read_text()
    assert "Jane" not in text and cart.settings.read_text().split("=")[-1].strip() not in text
    assert "Could not find any implementation" in text and "It was built for 8." in text
    assert [trial["frame_ms"] for trial in json.loads(text)["install"]["trials"]] == [None, 0.7, 0.8]
    assert json.loads(text)["packages"]["onnx"]
