"""One line of the doctor's answer."""

import subprocess
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "none", "warn", "FAIL"]  # "none": an optional part is absent
    topic: str
    detail: str
    cure: str = ""  # a command


def consult(*command: str) -> tuple[bool, str]:
    """Whether it worked, and then its output, or else its complaint."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    if done.returncode:
        return False, done.stderr.strip() or f"ended with status {done.returncode}"
    return True, done.stdout.strip()
