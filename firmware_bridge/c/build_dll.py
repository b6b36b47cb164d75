"""Builds the C client for 64-bit Windows, in one folder with every library that it loads.

It needs micromamba, which fetches conda-forge's libzmq, and MinGW-w64's gcc.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent
COMPILER = "x86_64-w64-mingw32-gcc"
CURES = {
    "micromamba": "Get it from https://mamba.readthedocs.io.",
    COMPILER: "Install MinGW-w64: gcc-mingw-w64-x86-64 on Debian and Ubuntu, or MSYS2's gcc on Windows.",
}
PART_OF_WINDOWS = re.compile(r"api-ms-|ucrtbase", re.IGNORECASE)  # conda-forge carries copies for Windows 7


def run(*words: str | Path) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def fetch_libzmq(prefix: Path) -> None:
    channel = ["--override-channels", "--channel", "conda-forge", "--platform", "win-64"]
    run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, "zeromq>=4.3.5,<5")


def compile_client(library: Path, folder: Path) -> None:
    dll = folder / "luswin.dll"
    libzmq = ("-I", library / "include", library / "lib/libzmq.lib")
    import_library = ["-Xlinker", f"--out-implib={folder / 'luswin.lib'}"]
    run(COMPILER, "-O2", "-s", "-shared", SOURCES / "luswin.c", *libzmq, *import_library, "-o", dll)
    run(COMPILER, "-O2", "-s", SOURCES / "example.c", dll, "-o", folder / "example.exe")
    shutil.copy(SOURCES / "luswin.h", folder)


def needed_by(dll: Path, library: Path) -> set[Path]:
    """The fetched DLLs that `dll` loads, directly or not."""
    objdump = run(COMPILER, "-print-prog-name=objdump").strip()
    fetched = {path.name.lower(): path for path in (library / "bin").glob("*.dll")}
    needed: set[Path] = set()
    unread = [dll]
    while unread:
        for name in re.findall(r"DLL Name: (\S+)", run(objdump, "-p", unread.pop())):
            path = fetched.get(name.lower())
            if path and path not in needed and not PART_OF_WINDOWS.match(name):
                needed.add(path)
                unread.append(path)
    return needed


def credits_for(dlls: set[Path], prefix: Path) -> str:
    """Each DLL's package and licence, which whoever passes the folder on must honour."""
    lines = []
    for record in sorted((prefix / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if names := [Path(file).name for file in package["files"] if prefix / file in dlls]:
            origin = f"conda-forge's {package['name']} {package['version']}"
            lines.append(f"{', '.join(names)}: {origin}, licence {package['license']}\n")
    return "".join(lines)


def build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "libzmq")
        fetch_libzmq(prefix)
        compile_client(prefix / "Library", folder)
        dlls = needed_by(folder / "luswin.dll", prefix / "Library")
        for dll in dlls:
            shutil.copyfile(dll, folder / dll.name)
        (folder / "libraries.txt").write_text(credits_for(dlls, prefix), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where luswin.dll and its libraries go")
    folder = parser.parse_args().folder
    for program, cure in CURES.items():
        if not shutil.which(program):
            sys.exit(f"error: {program} is not on the path. {cure}")
    try:
        build(folder)
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {error.cmd[0]} failed, and says why above.")
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"Built {folder / 'luswin.dll'}. Keep the folder together; example.exe there tries a server.")


if __name__ == "__main__":
    main()
