import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

ROOT = Path(__file__).parents[1]
ORDER = ["firmware_bridge", "edge", "trainer", "quantize"]


def modules_in(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert paths
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }


MODULES = modules_in(*ORDER)


def imports_of(path):
    """Also those inside functions, where a circle would otherwise hide."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


def offenders(modules, is_banned):
    return [(name, other) for name, path in modules.items() for other in imports_of(path) if is_banned(other)]


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    banned = {*ORDER[ORDER.index(package) + 1 :], "tests", "benchmarks"}
    if package in ORDER[:2]:
        banned |= {"torch", "lightning"}
    assert offenders(modules_in(package), lambda name: name.partition(".")[0] in banned) == []


def test_no_import_circles():
    graph = {name: set(imports_of(path)) & MODULES.keys() for name, path in MODULES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_only_entry_points_import_commands():
    def is_command(name):
        return ".commands" in name or name.endswith(("command", "__main__"))

    others = {name: path for name, path in MODULES.items() if not is_command(name)}
    assert offenders(others, is_command) == []


@pytest.mark.parametrize(("folder", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_tests_and_benchmarks_stay_apart(folder, other):
    assert offenders(modules_in(folder), lambda name: name.partition(".")[0] == other) == []


def test_help_imports_no_heavy_library():
    entries = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].values()
    script = f"""
import importlib, sys
sys.argv[1:] = ["--help"]
for entry in {list(entries)}:
    try:
        importlib.import_module(entry.partition(":")[0]).main()
    except SystemExit as exit:
        assert exit.code == 0, entry
    assert not {{"torch", "onnx", "onnxruntime", "cv2", "scipy", "h5py"}} & set(sys.modules), entry
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("usage:") == len(entries)
