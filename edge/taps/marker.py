"""The note in a folder of recordings that an exam was started and not stopped, which outlasts a restart."""

import json
from dataclasses import asdict
from pathlib import Path

from edge.taps.lent import Exam
from firmware_bridge.output import checked_output, json_kind

NAME = ".unfinished.json"


def read_marker(folder: Path) -> tuple[Exam | None, list[str]]:
    """The exam, and the acquisitions that it has so far."""
    try:
        note = json.loads((folder / NAME).read_bytes())
        return Exam(**note["exam"]), note["acquisitions"]
    except (OSError, ValueError, KeyError, TypeError):  # none, or cut short by a loss of power
        return None, []


def write_marker(folder: Path, exam: Exam, acquisitions: list[str]) -> None:
    if folder.is_dir():  # a missing one may be a disk that is not mounted, and is never made anew
        with checked_output(folder / NAME, json_kind("note of an exam", "exam"), replace=True) as draft:
            draft.write_text(json.dumps({"exam": asdict(exam), "acquisitions": acquisitions}))


def remove_marker(folder: Path) -> None:
    (folder / NAME).unlink(missing_ok=True)
