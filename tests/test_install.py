"""The two distributions, built as wheels and run outside the checkout."""

import os
import shutil
import sys
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest
import tomli

from tests.bridge.servers import serving

ROOT = Path(__file__).parents[1]


@pytest.fixture
def install(tmp_path, run):
    pytest.importorskip("build")  # it marks the development tools, whose setuptools can make wheels

    def install_part(part):
        source = tmp_path / "source"
        leftovers = shutil.ignore_patterns(
            ".*", "build", "dist", "node_modules", "runs", "*.egg-info", "__pycache__"
        )
        shutil.copytree(ROOT, source, ignore=leftovers)
        offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
        run(sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", source / part)
        return tmp_path / "site"

    return install_part


def only(site):
    return {"cwd": site.parent, "env": os.environ | {"PYTHONPATH": str(site)}}


def test_the_demo_runs_from_the_whole_product(install, run):
    site = install(".")
    found = run(sys.executable, "-c", "import edge; print(edge.__file__)", **only(site)).stdout
    assert found.startswith(str(site))
    for path in [*(ROOT / "edge").rglob("*"), *(ROOT / "firmware_bridge").rglob("*")]:
        if path.is_file() and path.suffix not in (".pyc", ".ts"):  # the latter serve only the linter
            assert (site / path.relative_to(ROOT)).exists()
    assert "dB" in run(site / "bin/edge-run", "--demo", "--seconds", 1, **only(site)).stdout


def test_the_client_runs_with_numpy_and_pyzmq_alone(install, run, negative):
    site = install("client")
    (client,) = distributions(path=[str(site)])
    whole = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert client.version == whole["version"]
    assert client.requires == [need for need in whole["dependencies"] if need.startswith(("numpy", "pyzmq"))]
    for library in map(distribution, ["numpy", "pyzmq"]):
        for folder in {file.parts[0] for file in library.files} - {".."}:
            (site / folder).symlink_to(library.locate_file(folder))
    with serving(negative) as server:
        script = f"""
import numpy, firmware_bridge.client.tally
print(firmware_bridge.Client({server.address!r}, 60).denoise(numpy.zeros((16, 16), "u1")).min())
"""
        assert run(sys.executable, "-S", "-c", script, **only(site)).stdout == "255\n"  # -S: no other package
