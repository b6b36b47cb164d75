"""What the installer did, and how its service fares."""

from collections.abc import Iterator

from edge import jetson
from edge.cart import places
from edge.cart.record import load_record
from edge.doctor.finding import Finding, consult


def installation() -> Iterator[Finding]:
    record = load_record()
    if record is None:
        return
    for trial in record.trials:
        if trial.file == record.installed:
            yield Finding("ok", "Engine", f"{trial.engine} is installed: {trial.outcome}")
        else:
            yield Finding("none", "Engine", f"{trial.engine}: {trial.outcome}")
    for trial in record.failed_upgrade:
        yield Finding("warn", "Upgrade", f"{trial.engine}: {trial.outcome}")
    mode = jetson.power_mode()
    if record.installed is None:
        yield Finding("FAIL", "Engine", "none passed at the last install", places.INSTALL)
    elif record.installed.endswith(".plan") and mode and mode.name != record.power_mode:
        detail = f"the plan was built in mode {record.power_mode}, and may not load in {mode.name}"
        yield Finding("warn", "Engine", detail, f"{places.INSTALL} --offline")


def service() -> Iterator[Finding]:
    if not places.UNIT.exists():
        return
    worked, said = consult("systemctl", "show", "-p", "ActiveState,NRestarts,StatusText", places.SERVICE)
    if not worked:
        yield Finding("warn", "Service", said)
        return
    facts = dict(line.split("=", 1) for line in said.splitlines())
    detail = f"{facts['ActiveState']}, after {facts['NRestarts']} restarts. {facts['StatusText']}".strip()
    if facts["ActiveState"] == "active":
        yield Finding("ok", "Service", detail)
    elif facts["ActiveState"] == "inactive":
        yield Finding("warn", "Service", detail, f"sudo systemctl start {places.SERVICE}")
    else:
        yield Finding("FAIL", "Service", detail, f"journalctl -u {places.SERVICE}")
