"""The service's settings file. Users edit it too, so all that the installer does not set is kept."""

import argparse
import re
import secrets
import shlex
from dataclasses import dataclass, field

from edge.cart import places
from firmware_bridge.errors import UserError

OPTIONS, TOKEN = "EDGE_RUN_OPTIONS", "EDGE_VIEW_TOKEN"
MANAGED = ("engine", "profile", "bind", "keys", "record")
VIEW_PORT = 8765


@dataclass
class Settings:
    options: dict[str, str | None] = field(default_factory=lambda: dict.fromkeys(MANAGED))
    other_words: list[str] = field(default_factory=lambda: ["--view", str(VIEW_PORT)])
    other_lines: list[str] = field(default_factory=list)
    token: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def view_port(self) -> str | None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--view", nargs="?", const=str(VIEW_PORT))
        return parser.parse_known_args(self.other_words)[0].view

    def save(self) -> None:
        words = [word for name, value in self.options.items() if value for word in (f"--{name}", value)]
        lines = [f"{OPTIONS}={shlex.join(words + self.other_words)}", f"{TOKEN}={self.token}"]
        places.put(places.SETTINGS, "\n".join([*self.other_lines, *lines, ""]).encode(), private=True)


def back_up_settings() -> None:
    if places.SETTINGS.exists():
        backup = places.SETTINGS.with_name(f"{places.SETTINGS.name}~")
        places.put(backup, places.SETTINGS.read_bytes(), private=True)


def load_settings() -> Settings:
    settings = Settings()
    if not places.SETTINGS.exists():
        return settings
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in MANAGED:
        parser.add_argument(f"--{name}")
    try:
        for line in places.SETTINGS.read_text(encoding="utf-8").replace("\\\n", "").splitlines():
            if found := re.match(rf"\s*{OPTIONS}\s*=\s*(.*)", line):
                known, settings.other_words = parser.parse_known_args(shlex.split(_unquoted(found[1])))
                settings.options = vars(known)
            elif found := re.match(rf"\s*{TOKEN}\s*=\s*(.*)", line):
                settings.token = _unquoted(found[1]).strip() or settings.token
            else:
                settings.other_lines.append(line)
    except (ValueError, argparse.ArgumentError) as error:
        raise UserError(f"{places.SETTINGS} cannot be read ({error}). Correct it first.") from None
    return settings


def _unquoted(value: str) -> str:
    """systemd takes off the quotes around a whole value, and keeps those inside one."""
    return " ".join(shlex.split(value)) if value.startswith(("'", '"')) else value
