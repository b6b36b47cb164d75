"""The installer's changes to the machine: packages, a user and the unit."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from edge.cart import places
from edge.gpu_setup import DLA_COMPILER, lacks_dla_compiler
from firmware_bridge.console import note
from firmware_bridge.errors import UserError

PROJECT = Path(__file__).parents[2]
PYTHON = places.VENV / "bin/python"
NUMPY = "numpy>=1.24,<2"
Word = str | Path


def prepare_process() -> None:
    os.umask(0o022)
    # pycuda finds CUDA through nvcc.
    os.environ["PATH"] = os.pathsep.join(map(str, (PYTHON.parent, places.CUDA_TOOLS, os.environ["PATH"])))


def succeeds(*words: Word) -> bool:
    sys.stdout.flush()
    return subprocess.run(words).returncode == 0


def run(*words: Word) -> None:
    if not succeeds(*words):
        raise UserError(f"This failed, for the reason above: {shlex.join(map(str, words))}")


def ask(*words: Word) -> subprocess.CompletedProcess[str]:
    sys.stdout.flush()
    return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def as_service(*words: Word) -> list[Word]:
    path = f"PATH={os.environ['PATH']}"
    return ["runuser", "-u", places.USER, "--", "env", "-C", places.STATE, path, *words]


def install_packages(engines: list[str]) -> None:
    """What only some engines need may fail: their trials then say so, and the others go on."""
    gpu = engines != ["cpu"]
    plans = bool({"int8", "fp16"}.intersection(engines))
    apt = ("apt-get", "install", "-y")
    run("apt-get", "update")
    run(*apt, "python3-venv", *(("nvidia-jetpack", "python3-dev", "build-essential") if gpu else ()))
    # TensorRT comes from apt, so the environment must see the system's packages.
    run(places.SYSTEM_PYTHON, "-m", "venv", "--system-site-packages", places.VENV)
    pip = (PYTHON, "-m", "pip", "install")
    run(*pip, "--upgrade", "pip", "setuptools", "wheel", "packaging", NUMPY)
    if gpu:
        # An isolated build would compile pycuda against a newer numpy than the one it runs with.
        run(*pip, "--no-build-isolation", "pycuda>=2024.1", NUMPY)
    run(*pip, f"{PROJECT}[gpu]" if gpu else PROJECT, NUMPY)
    if "fused" in engines:
        succeeds(*pip, f"{PROJECT}[gpu,fused]", NUMPY)
    if plans:
        succeeds(*apt, "python3-libnvinfer")
        if lacks_dla_compiler(ask(PYTHON, "-c", "import tensorrt").stderr) and succeeds(*apt, DLA_COMPILER):
            run("ldconfig")


def add_user() -> None:
    user = places.USER
    if ask("id", user).returncode:
        account = ("--system", "--user-group", "--shell", "/usr/sbin/nologin")
        run("useradd", *account, "--home-dir", places.STATE, user)
    for group in ("video", "render"):  # they own the GPU's device files
        if not ask("getent", "group", group).returncode:
            run("usermod", "--append", "--groups", group, user)
    run("install", "-d", "-o", user, "-g", user, "-m", "700", places.STATE)


def raise_clocks() -> None:
    if not succeeds("jetson_clocks"):
        note("jetson_clocks failed, so the engines are timed while the clocks vary.")


def install_unit() -> None:
    places.put(places.UNIT, (PROJECT / "deploy" / places.UNIT.name).read_bytes())
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", places.SERVICE)
