"""What the last install was asked for, and how each engine fared. It names no file of the user's."""

import json
from dataclasses import asdict, dataclass, field

from edge.cart import places


@dataclass
class Choices:
    engine: str = "fastest"
    model: str = "shipped"  # a shipped model's name, or our copy of the user's
    frames: tuple[str, ...] = ("300x600",)


@dataclass
class EngineTrial:
    engine: str
    file: str
    frame_ms: float | None = None
    failure: str = ""

    @property
    def outcome(self) -> str:
        if self.failure:
            return self.failure
        return (
            "runs the model as it is" if self.frame_ms is None else f"passed, {self.frame_ms:.3f} ms a frame"
        )


@dataclass
class InstallRecord:
    choices: Choices
    trials: list[EngineTrial]
    power_mode: str | None
    installed: str | None  # the service's --engine; None if no engine passed
    failed_upgrade: list[EngineTrial] = field(default_factory=list)  # a later install, in which none did

    def save(self) -> None:
        places.put(places.RECORD, json.dumps(asdict(self), indent=1).encode())


def load_record() -> InstallRecord | None:
    if not places.RECORD.exists():
        return None
    fields = json.loads(places.RECORD.read_text(encoding="utf-8"))
    fields["choices"] = Choices(**fields["choices"])
    for name in ("trials", "failed_upgrade"):
        fields[name] = [EngineTrial(**trial) for trial in fields[name]]
    return InstallRecord(**fields)
