"""Where the installer puts things."""

from pathlib import Path

from edge.jetson import ROOT
from firmware_bridge.output import NO_KIND, checked_output

SYSTEM_PYTHON = ROOT / "usr/bin/python3"
VENV = ROOT / "opt/luswin-edge"
STATE = ROOT / "var/lib/luswin-edge"  # the service's own
ENGINES = STATE / "engines"
KEYS = STATE / "keys"
RECORDINGS = STATE / "recordings"
CONFIG = ROOT / "etc/luswin-edge"  # copies of the model and profile, which the service can only read
PROFILE = CONFIG / "profile.toml"
RECORD = CONFIG / "install.json"
SETTINGS = ROOT / "etc/default/luswin-edge"
CUDA_TOOLS = ROOT / "usr/local/cuda/bin"
USER = "luswin"
SERVICE = "luswin-edge"
UNIT = ROOT / f"etc/systemd/system/{SERVICE}.service"
INSTALL = "sudo deploy/install.sh"


def put(path: Path, content: bytes, private: bool = False) -> None:
    """Writes one of the files above, which are the installer's own, whole or not at all."""
    with checked_output(path, NO_KIND, replace=True, private=private) as draft:
        draft.write_bytes(content)
