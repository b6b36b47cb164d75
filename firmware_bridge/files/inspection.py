"""probe-import --inspect: takes the likeliest answer to each question that files raise, and shows it."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from firmware_bridge.console import printable
from firmware_bridge.files.importing import describe, refuse_doubtful_series
from firmware_bridge.files.writers import Destination
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.output import PICTURE_MARK, OutputKind, check_replaceable, checked_output, picture_kind
from firmware_bridge.profile import FORMAT, Profile, parse_settings, toml_line
from firmware_bridge.readers import expand, open_sources
from firmware_bridge.readers.doubts import doubts_about, sampled
from firmware_bridge.readers.formats import reader_with
from firmware_bridge.readers.guess import guess_raw
from firmware_bridge.readers.questions import FURTHER
from firmware_bridge.scale import Undeclared, window_of
from firmware_bridge.source import Source

WIDE_MARGIN_DB = 60
PREVIEW = picture_kind("preview")


def inspect(paths: list[Path], given: Profile, destination: Destination) -> None:
    profile, other_readings = _settle(paths, given)
    if profile.window_db and not given.window_db:
        profile = _fit_window(paths, profile)
    with open_sources(paths, profile) as source:
        pictures = {f"frame-{index}.png": frame for index, frame in _sample(source).items()}
        print(f"{paths[0]}: {describe(source)}")
        source.clipping.report()
        if source.repeat_count > 1:  # sharp if the repeats are grouped rightly, doubled or smeared if not
            looks = (to_unit(source.read(repeat, 0)) for repeat in range(source.repeat_count))
            pictures["frame-0-mean-of-repeats.png"] = (
                sum(looks, np.zeros(source.frame_shape)) / source.repeat_count
            )
        draft = _draft(profile, other_readings + _hints(source))
    for name in pictures:
        check_replaceable(destination.path / name, PREVIEW, source.files, destination.replace)
    mark = PngImagePlugin.PngInfo()
    mark.add_text(PICTURE_MARK, PREVIEW.name)
    for name, picture in pictures.items():
        with checked_output(destination.path / name, PREVIEW, replace=destination.replace) as path:
            Image.fromarray(from_unit(picture, np.uint8)).save(path, pnginfo=mark)
    target = _save_draft(destination.path, draft)
    print(f"\n{draft}\nThis draft is in {target}, beside {len(pictures)} preview(s).")
    print(f"They should show grey speckle, with depth running down. If so, import with --profile {target}")


def _settle(paths: list[Path], profile: Profile) -> tuple[Profile, list[str]]:
    """A profile that reads the files, and the readings that were passed over."""
    other_readings, first = [], expand(paths)[0]
    if first.is_file() and reader_with(first, profile) in (None, "raw") and not profile.depth:
        profile = guess_raw(first, profile)
        other_readings.append("The layout of this headerless file is guessed from its pixels.")
    while True:
        try:
            with open_sources(paths, profile) as source:
                refuse_doubtful_series(source, profile)
                _sample(source)
            return profile, other_readings
        except Undeclared as question:
            likeliest, *others = (choice.partition(FURTHER)[0].strip() for choice in question.choices)
            answered = replace(profile, **parse_settings(likeliest))
            if answered == profile:
                raise
            profile = answered
            other_readings += [f"Another reading:\n{choice}" for choice in others]


def _fit_window(paths: list[Path], profile: Profile) -> Profile:
    """The first window may have come from one frame, and a dull one."""
    black, white = np.add(profile.span, (-WIDE_MARGIN_DB, WIDE_MARGIN_DB)).tolist()
    with open_sources(paths, replace(profile, window_db=(black, white))) as source:
        levels = [black + unit[unit > 0] * (white - black) for unit in _sample(source).values() if unit.any()]
    blacks, whites = zip(*map(window_of, levels or [np.zeros(1)]), strict=True)
    return replace(profile, window_db=(min(blacks), max(whites)))


def _sample(source: Source) -> dict[int, np.ndarray]:
    return {index: to_unit(source.read(0, index)) for index in sampled(source)}


def _hints(source: Source) -> list[str]:
    """Readings that no rule demands."""
    hints = [f"{cause} If so:\n{lines}" for cause, lines in doubts_about(source).values()]
    if source.repeat_count == 1 and source.frame_count > 1 and not source.layout.is_scan:
        hints.append(
            'If these frames include repeats:\nrepeats = 6\nrepeat_order = "volume"  # or "consecutive"'
        )
    if not source.info.pixel_um:
        hints.append("Pixel size in micrometres, (depth, A-line):\npixel_um = [5.0, 10.0]")
    return hints


def _draft(profile: Profile, comments: list[str]) -> str:
    lines = [toml_line(key, value) for key, value in {"format": FORMAT, **profile.settings()}.items()]
    for comment in comments:
        lines += ["", *(f"# {printable(line)}" for line in comment.splitlines())]
    return "\n".join(lines) + "\n"


def _save_draft(folder: Path, draft: str) -> Path:
    """An earlier draft may have been edited, so it is never replaced by a different one."""
    content = draft.encode(errors="replace")
    same = OutputKind("copy of this draft", lambda path: path.read_bytes() == content)
    names = (folder / f"scanner{f'-{number}' if number > 1 else ''}.toml" for number in itertools.count(1))
    target = next(path for path in names if not path.exists() or same.proves(path))
    with checked_output(target, same) as path:
        path.write_bytes(content)
    return target
