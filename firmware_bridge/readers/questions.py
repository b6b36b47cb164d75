"""Turns the answers that a refusal offers into whole profiles, and tries them first."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile, parse_settings, toml_line
from firmware_bridge.scale import Undeclared

MOST_TRIED_BYTES = 1 << 30  # a trial may unpack the whole file, and a refusal should come quickly
FURTHER = "# The likeliest answer to a further doubt, which probe-import --inspect shows:"


def with_tried_answers(
    question: Undeclared, given: Profile, files: list[Path], try_profile: Callable[[Profile], None]
) -> UserError:
    """The question with those answers that work, or else the fault that no answer cures."""
    quick = len(question.choices) * sum(file.stat().st_size for file in files) <= MOST_TRIED_BYTES
    answers, faults = [], []
    for choice in question.choices:
        try:
            answers.append(_completed(choice, given, try_profile) if quick else choice)
        except UserError as fault:
            faults.append(fault)
    if not answers:
        return faults[0]
    return Undeclared(question.cause, *(_whole_profile(answer, given) for answer in answers))


def _completed(lines: str, given: Profile, try_profile: Callable[[Profile], None]) -> str:
    while True:
        settings = parse_settings(lines)
        try:
            try_profile(replace(given, **settings))
            return lines
        except Undeclared as further:
            if settings.keys() & parse_settings(further.choices[0]).keys():
                raise
            lines += f"\n{FURTHER}\n{further.choices[0]}"


def _whole_profile(lines: str, given: Profile) -> str:
    answered = parse_settings(lines)
    kept = [toml_line(key, value) for key, value in given.settings().items() if key not in answered]
    return "\n".join([*kept, lines])
