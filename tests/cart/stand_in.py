"""A Jetson in a folder. Its PATH holds nothing that could change the machine that runs the tests."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]
NANO = {0: "15W", 1: "25W", 2: "MAXN_SUPER"}
HARMLESS = ("bash", "cat", "cp", "dirname", "env", "grep", "mkdir", "rm", "timeout", "touch")
# Each also logs its call, and fails if that holds a line of the file `failing`.
COMMANDS = {
    **dict.fromkeys(("getent", "jetson_clocks", "ldconfig", "useradd", "usermod", "edge-doctor"), ""),
    "apt-get": 'case "$*" in *dla-compiler*) rm "$LUSWIN_ROOT/no-dla";; esac',
    "id": 'echo "${STAND_IN_UID:-0}"',
    "install": 'for last; do :; done; mkdir -p "$last"',
    "nvpmodel": 'echo "NV Power Mode: $(cat "$LUSWIN_ROOT/mode")"; echo 0',
    "probe-keys": 'mkdir -p "$1/server" "$1/probe"',
    "runuser": 'shift 3; exec "$@"',
    "systemctl": """case $1 in
        restart) ! grep -qFf "$LUSWIN_ROOT/unstartable" "$LUSWIN_ROOT/etc/default/luswin-edge";;
        show) cat "$LUSWIN_ROOT/service";; esac""",
    "edge-build": f'exec {sys.executable} -I -S "$LUSWIN_ROOT/build.py" "$@"',
    "python": f"""case "$*" in
        *tensorrt) ! test -e "$LUSWIN_ROOT/no-dla" || echo ImportError: libnvdla_compiler.so >&2;;
        *.vet*) shift; test -z "$VET" || PYTHONPATH={PROJECT} exec {sys.executable} "$@";; esac""",
    # With -S it has the standard library alone, like a freshly flashed one.
    "python3": f"""case "$*" in
        "-m venv"*) mkdir -p "$4/bin"; cp "$LUSWIN_ROOT/bin/python" "$4/bin";;
        *) exec {sys.executable} -S "$@";; esac""",
}
# The file `engines` says what becomes of each: its milliseconds, or how it fails.
BUILD = """
import json, os, sys, zipfile
model, _, output, *options = sys.argv[1:]
name = options[-1] if output.endswith(".plan") else "fused"
fate = json.load(open(os.environ["LUSWIN_ROOT"] + "/engines"))[name]
if fate in ("crash", "hang"):
    print("double free or corruption", file=sys.stderr)
    sys.exit({"crash": 134, "hang": 124}[fate])
if isinstance(fate, str):
    print("error:", fate, file=sys.stderr)
    sys.exit(2)
os.makedirs(os.path.dirname(output), exist_ok=True)
with zipfile.ZipFile(output, "w") as archive:
    archive.writestr("manifest.json", json.dumps({"source": model, "frame_ms": fate}))
print("Wrote it.", "It was not run. There is no NVIDIA GPU to use." * (fate is None), sep="\\n")
"""


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def plant_jetson(root, revision="4.3", modes=NANO, mode="MAXN_SUPER", online="0-5"):
    listed = [f"< POWER_MODEL ID={number} NAME={name} >" for number, name in modes.items()]
    files = {
        "etc/nv_tegra_release": f"# R36 (release), REVISION: {revision}, GCID: 1, BOARD: generic",
        "etc/nvpmodel.conf": "\n".join(["# < POWER_MODEL ID=9 NAME=MAXN_SUPER >", *listed]),
        "proc/device-tree/model": "NVIDIA Jetson Orin\0",
        "sys/devices/system/cpu/present": "0-5\n",
        "sys/devices/system/cpu/online": f"{online}\n",
        "mode": mode,
    }
    plant(root, files)


class StandIn:
    def __init__(self, root):
        self.root = root
        self.env = {"LUSWIN_ROOT": str(root), "PATH": str(root / "bin")}
        plant_jetson(root)
        plant(root, {"build.py": BUILD, "failing": "", "unstartable": "", "calls": ""})
        self.set_engines(int8=0.9, fp16=0.7, fused=0.8)
        for name, body in COMMANDS.items():
            self.set_command(name, body)
        for name in HARMLESS:
            (root / "bin" / name).symlink_to(shutil.which(name))
        (root / "usr/bin").mkdir(parents=True)
        (root / "bin/python3").rename(root / "usr/bin/python3")

    def set_command(self, name, body):
        logged = f'echo "{name} $*" >> "$LUSWIN_ROOT/calls"'
        failing = f'while read -r line; do case "{name} $*" in *"$line"*) exit 1;; esac; done'
        plant(
            self.root, {f"bin/{name}": f'#!/bin/sh\n{logged}\n{failing} < "$LUSWIN_ROOT/failing"\n{body}\n'}
        )
        (self.root / "bin" / name).chmod(0o700)

    def set_engines(self, **fates):
        (self.root / "engines").write_text(json.dumps(fates))

    def install(self, *words, code=0, **env):
        """Returns all that it said."""
        (self.root / "calls").write_text("")
        command = [PROJECT / "deploy/install.sh", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, env=self.env | env, cwd=self.root)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def calls(self, start=""):
        return [line for line in (self.root / "calls").read_text().splitlines() if line.startswith(start)]

    @property
    def settings(self):
        return self.root / "etc/default/luswin-edge"

    @property
    def options(self):
        return next(line for line in self.settings.read_text().splitlines() if "EDGE_RUN_OPTIONS=" in line)

    @property
    def engine(self):
        return Path(self.options.split()[1])
