"""What a Jetson says about itself. It needs only the standard library, so the installer can ask first."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(os.environ.get("LUSWIN_ROOT", "/"))  # another folder stands in for a Jetson in tests


@dataclass(frozen=True)
class PowerMode:
    number: int
    name: str

    @property
    def rank(self) -> tuple[bool, bool, int]:
        watts = re.search(r"(\d+)W", self.name)
        return "MAXN" in self.name, "SUPER" in self.name, int(watts[1]) if watts else 0

    @property
    def command(self) -> str:
        return f"sudo nvpmodel -m {self.number}"


def release() -> str | None:
    """The version of Jetson Linux, such as 36.4.3; None on any other machine."""
    found = re.search(r"R(\d+).*?REVISION: ([\d.]+)", system_text("etc/nv_tegra_release"))
    return f"{found[1]}.{found[2]}" if found else None


def board() -> str:
    return system_text("proc/device-tree/model").rstrip("\0")


def power_modes() -> list[PowerMode]:
    listed = re.findall(r"^\s*< POWER_MODEL ID=(\d+) NAME=(\S+) >", system_text("etc/nvpmodel.conf"), re.M)
    return [PowerMode(int(number), name) for number, name in listed]


def top_power_mode() -> PowerMode | None:
    """It has every core and multiprocessor switched on."""
    return max(power_modes(), key=lambda mode: mode.rank, default=None)


def power_mode() -> PowerMode | None:
    modes = {mode.name: mode for mode in power_modes()}
    if not modes:
        return None
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    named = re.search(r"NV Power Mode: (\S+)", answer)
    return modes.get(named[1]) if named else None


def has_offline_cores() -> bool:
    return system_text("sys/devices/system/cpu/online") != system_text("sys/devices/system/cpu/present")


def system_text(name: str | Path) -> str:
    """Empty where this machine has no such file."""
    try:
        return (ROOT / name).read_text(encoding="utf-8").strip()
    except OSError:
        return ""
