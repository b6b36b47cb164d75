import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import settings

import edge  # noqa: F401  (before any test imports onnxruntime, so that its usage reports are off)
from firmware_bridge.readers.scans import create_scan
from firmware_bridge.source import ScanInfo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def oct_data():
    folder = Path(os.environ.get("OCT_DATA", "no-data")).resolve()
    if not folder.is_dir():
        pytest.skip("OCT_DATA does not name the public OCT data")
    return folder


@pytest.fixture(scope="session")
def run():
    """Runs an installed command, checks its exit code, and never accepts a traceback."""

    def run_command(*words, code=0, timeout=180, **options):
        done = subprocess.run(
            list(map(str, words)), capture_output=True, text=True, timeout=timeout, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    return run_command


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Writes a foreign ONNX model from a body in ONNX text syntax that makes `clean` from `frames`."""

    def make(body):
        header = '<ir_version: 9, opset_import: ["" : 20]>'
        text = f"{header} model (float[B,D,A] frames) => (float[B,D,A] clean) {{ {body} }}"
        path = tmp_path_factory.mktemp("model") / "model.onnx"
        onnx.save(onnx.parser.parse_model(text), path)
        return path

    return make


@pytest.fixture(scope="session")
def passthrough(make_model):
    return make_model("clean = Identity(frames)")


@pytest.fixture(scope="session")
def negative(make_model):
    """A model whose output could never be mistaken for its input."""
    return make_model("one = Constant<value = float {1.0}>() clean = Sub(one, frames)")


@pytest.fixture(scope="session")
def write_scan():
    def write(path, repeats, truth=None, **info):
        repeats = np.asarray(repeats)
        size = *repeats.shape[:2], repeats.shape[2:]
        with create_scan(path, ScanInfo(**info), *size, repeats.dtype, replace=True) as file:
            file["repeats"][:] = repeats
            if truth is not None:
                file["truth"] = truth
        return path

    return write
