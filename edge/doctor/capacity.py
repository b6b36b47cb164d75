"""Whether the network and the disk can take the probe's frames."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edge.doctor.finding import Finding
from edge.jetson import ROOT, system_text
from firmware_bridge.frames import Shape


@dataclass(frozen=True)
class Load:
    shape: Shape
    pixel_bytes: int
    fps: float

    @property
    def frame_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.pixel_bytes


def links(load: Load, interface: str | None) -> Iterator[Finding]:
    """Each wired link against the probe's data rate. Only the one that is named can fail."""
    folder = ROOT / "sys/class/net"
    ports = [folder / interface] if interface else sorted(path.parent for path in folder.glob("*/device"))
    speeds = {port: int(system_text(port / "speed") or 0) for port in ports}  # unknown: -1, or unreadable
    for port, mbit_s in speeds.items():
        if mbit_s <= 0:
            continue
        mtu = int(system_text(port / "mtu"))
        payload = (mtu - 40) / (mtu + 38)  # less IP and TCP headers, and Ethernet's framing and gap
        most = mbit_s * 1e6 * payload / (8 * load.frame_bytes)
        detail = f"{port.name} at {mbit_s} Mbit/s carries at most {int(most)} frames/s ({load.fps:g} needed)"
        if most >= load.fps:
            yield Finding("ok", "Link", detail)
        else:
            advice = "Use a faster link" + (", or send uint8" if load.pixel_bytes > 1 else "")
            yield Finding("FAIL" if interface else "warn", "Link", f"{detail}. {advice}")
    if max(speeds.values(), default=0) <= 0:
        if interface:
            yield Finding("FAIL", "Link", f"{interface} is absent, down or tells no speed", "ip link")
        else:
            yield Finding("none", "Link", "no wired link tells its speed")


def disk(folder: Path, load: Load) -> Finding:
    """It never names the folder, which may bear a patient's name."""
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Finding("FAIL", "Disk", "--record names no folder that this user can write in")
    free = shutil.disk_usage(existing).free
    rate = 2 * load.frame_bytes * load.fps  # raw and denoised
    detail = f"{free / 1e9:.1f} GB free: {free / rate / 60:.1f} minutes at {rate / 1e6:.0f} MB/s"
    return Finding("ok" if free > 10 * 60 * rate else "warn", "Disk", detail)
