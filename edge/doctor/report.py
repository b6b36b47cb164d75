"""A file for a bug report. It draws on no frame, recording, log, key or settings file."""

import importlib.metadata
import json
import platform
from dataclasses import asdict

from edge import jetson
from edge.cart.record import load_record
from edge.doctor.finding import Finding
from firmware_bridge.output import json_kind

REPORT = json_kind("doctor's report", "findings", "install", "packages")


def report_text(findings: list[Finding]) -> str:
    record = load_record()
    packages = {found.name: found.version for found in reversed(list(importlib.metadata.distributions()))}
    report = {
        "findings": [asdict(finding) for finding in findings],
        "install": asdict(record) if record else None,
        "system": platform.platform(),
        "cores": {
            name: jetson.system_text(f"sys/devices/system/cpu/{name}") for name in ("online", "present")
        },
        "packages": packages,
    }
    return json.dumps(report, indent=1) + "\n"
