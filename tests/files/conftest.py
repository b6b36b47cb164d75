import pytest

from edge.commands import denoise
from firmware_bridge.commands import import_scan
from tests.files.calling import call


@pytest.fixture(autouse=True)
def in_tmp_path(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def edge_denoise(negative):
    def run_command(*words, code=0):
        return call(denoise.main, *words, "--engine", negative, "--runtime", "onnxruntime", code=code)

    return run_command


@pytest.fixture
def probe_import():
    def run_command(*words, output="scan.h5", subject="p01", code=0):
        return call(import_scan.main, *words, "-o", output, "--subject", subject, code=code)

    return run_command
