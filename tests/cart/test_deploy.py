"""The systemd unit, and the installer on a stand-in for a Jetson."""

import shutil
import sys
from pathlib import Path

import pytest

from edge.models import NAMED
from tests.cart.stand_in import PROJECT, StandIn, plant, plant_jetson

UNIT = PROJECT / "deploy/luswin-edge.service"
RELEASED = PROJECT / "tests/released/engines"
REAL_BUILD = """
import sys
import edge.builders.engine
from edge.commands.build import main
from tests.gpu.driver import Machine
from tests.gpu.tensorrt_double import tensorrt_double
machine = Machine()
sys.modules.update(machine.modules, tensorrt=tensorrt_double(machine, "10.3.0"))
edge.builders.engine.TIMING_SECONDS = 0
sys.exit(main())
"""


@pytest.fixture
def cart(tmp_path):
    return StandIn(tmp_path)


def assert_untouched(cart):
    assert not [call for call in cart.calls() if call.startswith(("apt", "systemctl", "useradd", "python "))]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_verifies_and_is_hardened(run, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/luswin-edge/bin", str(Path(sys.executable).parent)))
    assert unit.name not in run("systemd-analyze", "verify", unit).stderr  # a mistyped key is only a warning
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_unit_follows_the_power_mode_and_raises_the_clocks():
    keys = dict(line.split("=", 1) for line in UNIT.read_text().splitlines() if "=" in line)
    assert "nvpmodel.service" in keys["After"].split()
    assert keys["ExecStartPre"] == "-+/usr/bin/jetson_clocks"


@pytest.mark.parametrize(
    "words", ["--engine int4", "--frame 300", "--bind 5555", "--fast", "--model a.onnx", "--profile a.toml"]
)
def test_bad_options_change_nothing(cart, words):
    assert words.split()[-1] in cart.install(*words.split(), code=2)
    assert_untouched(cart)


def test_what_cannot_work_is_refused_first(cart):
    assert "with sudo" in cart.install(code=2, STAND_IN_UID="1000")
    assert "Drop --offline" in cart.install("--offline", code=2)
    plant_jetson(cart.root, mode="15W", online="0-3")
    assert "sudo nvpmodel -m 2" in cart.install(code=2)
    assert_untouched(cart)
    (cart.root / "etc/nv_tegra_release").unlink()
    assert "Use --engine cpu" in cart.install(code=2)
    assert_untouched(cart)


def test_the_fastest_engine_that_passes_is_installed(cart):
    said = cart.install()
    assert cart.engine.name == "luswin_fp16.plan" and cart.engine.exists()
    assert "int8  passed, 0.900 ms a frame\nfp16  INSTALLED: passed, 0.700 ms a frame\nfused passed" in said
    order = [call.split()[0] for call in cart.calls(("systemctl stop", "jetson_clocks", "edge-build"))]
    assert order == ["systemctl", "jetson_clocks", *["edge-build"] * 3]
    assert (cart.root / "etc/systemd/system" / UNIT.name).read_text() == UNIT.read_text()
    assert cart.settings.stat().st_mode & 0o077 == 0


def test_no_failure_stops_the_other_engines(cart):
    cart.set_engines(int8="crash", fp16="hang", fused=2.0)
    plant(cart.root, {"failing": "python3-libnvinfer\njetson_clocks\n"})
    said = cart.install()
    assert cart.engine.suffix == ".fused"
    assert "int8  failed (status 134): double free" in said and "fp16  stopped: it was not built" in said


def test_an_engine_that_fails_as_a_service_gives_way(cart):
    plant(cart.root, {"unstartable": ".plan\n"})
    assert "fp16  passed, 0.700 ms a frame, but the service did not start" in cart.install()
    assert cart.engine.suffix == ".fused"
    plant(cart.root, {"unstartable": "--bind\n"})
    assert "journalctl" in cart.install("--bind", "tcp://192.0.2.1:5555", code=2)
    assert cart.engine.name == "luswin_fp16.plan"


def test_when_none_passes_the_service_stays_and_the_cpu_is_not_used(cart):
    cart.install("--engine", "fused")
    assert len(cart.calls("edge-build")) == 1
    before = cart.settings.read_text()
    cart.set_engines(int8="It gives wrong pictures.", fp16="crash", fused=None)
    said = cart.install("--engine", "fastest", "--model", "shipped-fast", code=2)
    assert "wrong pictures" in said and "fused: not checked: It was not run. There is no NVIDIA GPU" in said
    assert cart.settings.read_text() == before and cart.engine.exists()
    assert cart.calls("systemctl")[-1] == "systemctl start luswin-edge"
    assert "Model shipped, engine fused" in cart.install(code=2)


def test_jetpack_6_0_gets_the_fused_engine(cart):
    plant_jetson(cart.root, revision="3.0")
    assert "--engine fused" in cart.install("--engine", "int8", code=2)
    assert_untouched(cart)
    said = cart.install()
    assert said.index("TensorRT 8.6") < said.index("== Packages")
    assert cart.engine.suffix == ".fused" and len(cart.calls("edge-build")) == 1


def test_the_dla_compiler_is_fetched_where_tensorrt_lacks_it(cart):
    (cart.root / "no-dla").touch()
    for wanted in (1, 0):
        cart.install("--engine", "fp16")
        assert len(cart.calls("apt-get install -y nvidia-l4t-dla-compiler")) == wanted


def test_an_upgrade_keeps_every_choice(cart, passthrough):
    shutil.copy(passthrough, cart.root / "my model.onnx")
    plant(cart.root, {"my probe.toml": "bits = 12\n"})
    files = ["--model", "my model.onnx", "--profile", "my probe.toml"]
    cart.install(*files, "--engine", "int8", "--frame", "352X424", "--bind", "tcp://*:5555", "--record")
    for name in files[1::2]:
        (cart.root / name).unlink()
    edited = "# ours\nOTHER=1\n" + cart.settings.read_text().replace("--view 8765", "--view 9 --grain 0.3")
    cart.settings.write_text(edited)
    first = cart.engine

    assert ":9/?token=" in cart.install("--offline")
    assert not cart.calls(("apt", "python -m pip", "probe-keys"))
    assert cart.settings.read_text() == edited.replace(str(first), str(cart.engine)) and not first.exists()
    (build,) = cart.calls("edge-build")
    assert build.endswith("--frame 352x424 --precision int8")
    assert Path(build.split()[1]).read_bytes() == passthrough.read_bytes()
    profile = cart.root / "etc/luswin-edge/profile.toml"
    assert f"--profile {profile} --bind 'tcp://*:5555' --keys" in cart.options and "--record" in cart.options
    assert profile.read_text() == "bits = 12\n"

    cart.install(
        "--engine", "cpu", "--model", "shipped", "--profile", "none", "--bind", "none", "--no-record"
    )
    assert cart.options == "EDGE_RUN_OPTIONS=--engine shipped --view 9 --grain 0.3"


@pytest.mark.parametrize(
    ("engine", "line", "kept"),
    [
        ("toy.plan", "{}", "Model shipped, engine int8, 20x30 frames"),
        ("toy.fused", '"{}"', "Model shipped, engine fused"),
        ("toy.onnx", "{}", "toy.onnx, engine cpu"),
    ],
)
def test_an_upgrade_from_release_0_2_keeps_its_choices(cart, engine, line, kept):
    rest = "--bind tcp://192.0.2.1:5555 --keys /k/server --record /data"
    options = line.format(f"--engine {RELEASED / engine} --view 8765 {rest}")
    plant(cart.root, {"etc/default/luswin-edge": f"EDGE_RUN_OPTIONS={options}\nEDGE_VIEW_TOKEN=abc\n"})
    said = cart.install()
    assert kept in said and "token=abc" in said and cart.options.endswith(f"{rest} --view 8765")


def test_a_bad_profile_is_refused_before_any_build(cart):
    plant(cart.root, {"probe.toml": "bitz = 12\n"})
    assert "bitz" in cart.install(
        "--model", NAMED["shipped-fast"], "--profile", "probe.toml", code=2, VET="1"
    )
    assert not cart.calls(("edge-build", "systemctl"))


def test_with_the_real_builder(cart, passthrough):
    plant(cart.root, {"build.py": REAL_BUILD})
    cart.set_command("edge-build", f'PYTHONPATH={PROJECT} exec {sys.executable} "$LUSWIN_ROOT/build.py" "$@"')
    said = cart.install("--model", passthrough, "--frame", "20x30")
    assert "fp16  INSTALLED: passed" in said and "no INT8 scales" in said and "LUSwin only" in said
