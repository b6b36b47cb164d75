"""probe-import --inspect: takes the likeliest answer to each question that files raise, and shows it."""

import itertools
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from PIL import Image

from firmware_bridge.files.importing import describe, may_be_linear, refuse_doubtful_series
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.output import atomic_output, refuse_to_replace
from firmware_bridge.profile import FORMAT, Profile, parse_settings, toml_line
from firmware_bridge.readers import expand, open_sources, reader_for
from firmware_bridge.readers.guess import guess_raw
from firmware_bridge.scale import Clipping, Undeclared, window_lines, window_of
from firmware_bridge.source import Source

SAMPLED_FRAMES = 5
WIDE_MARGIN_DB = 60


def inspect(paths: list[Path], given: Profile, folder: Path) -> None:
    profile, other_readings = _settle(paths, given)
    if profile.window_db and not given.window_db:
        profile = _fit_window(paths, profile)
    profile = replace(profile, clipping=Clipping())
    with open_sources(paths, profile) as source:
        frames = _sample(source)
        print(f"{paths[0]}: {describe(source)}")
        profile.clipping.report()
        pictures = {f"frame-{index}.png": frame for index, frame in frames.items()}
        if source.repeat_count > 1:  # sharp if the repeats are grouped rightly, doubled or smeared if not
            looks = (to_unit(source.read(repeat, 0)) for repeat in range(source.repeat_count))
            pictures["frame-0-mean-of-repeats.png"] = (
                sum(looks, np.zeros(source.frame_shape)) / source.repeat_count
            )
        draft = _draft(profile, other_readings + _hints(source, frames[source.frame_count // 2]))
        for name in pictures:
            refuse_to_replace(folder / name, source.files)
    for name, picture in pictures.items():
        with atomic_output(folder / name) as path:
            Image.fromarray(from_unit(picture, np.uint8)).save(path)
    target = _free_name(folder, draft)
    with atomic_output(target) as path:
        path.write_text(draft, "utf-8")
    print(f"\n{draft}\nThis draft is in {target}, beside {len(pictures)} preview(s).")
    print(f"They should show grey speckle, with depth running down. If so, import with --profile {target}")


def _settle(paths: list[Path], profile: Profile) -> tuple[Profile, list[str]]:
    """A profile that reads the files, and the readings that were passed over."""
    other_readings, first = [], expand(paths)[0]
    if first.is_file() and (reader_for(first) or "raw") == "raw" and not profile.depth:
        profile = guess_raw(first, profile)
        other_readings.append("The layout of this headerless file is guessed from its pixels.")
    while True:
        try:
            with open_sources(paths, profile) as source:
                refuse_doubtful_series(source, profile)
                _sample(source)
            return profile, other_readings
        except Undeclared as question:
            settings = parse_settings(question.choices[0])
            if all(getattr(profile, key) == value for key, value in settings.items()):
                raise
            profile = replace(profile, **settings)
            other_readings += [f"Another reading:\n{choice}" for choice in question.choices[1:]]


def _fit_window(paths: list[Path], profile: Profile) -> Profile:
    """The first window came from one frame, which may have been a dull one."""
    black, white = np.add(profile.span, (-WIDE_MARGIN_DB, WIDE_MARGIN_DB)).tolist()
    with open_sources(paths, replace(profile, window_db=(black, white))) as source:
        levels = [black + unit[unit > 0] * (white - black) for unit in _sample(source).values() if unit.any()]
    blacks, whites = zip(*map(window_of, levels or [np.zeros(1)]), strict=True)
    return replace(profile, window_db=(min(blacks), max(whites)))


def _sample(source: Source) -> dict[int, np.ndarray]:
    indices = {source.frame_count * step // (SAMPLED_FRAMES - 1) for step in range(SAMPLED_FRAMES - 1)}
    return {index: to_unit(source.read(0, index)) for index in sorted({*indices, source.frame_count - 1})}


def _hints(source: Source, frame: np.ndarray) -> list[str]:
    """Readings that no rule demands, but that the picture suggests."""
    layout, hints = source.layout, []
    if frame.mean(0).std() > 2 * frame.mean(1).std() and not layout.is_scan:
        swapped = [{"depth": "aline", "aline": "depth"}.get(axis, axis) for axis in layout.axes]
        hints.append(
            f"The layers seem to run down the picture. If it is on its side:\n{toml_line('axes', swapped)}"
        )
    if may_be_linear(source):
        lines = window_lines(from_unit(frame, source.dtype), "intensity")
        hints.append(f"It is dark with a few bright spots. If it is linear:\n{lines}")
    elif layout.dtype.name == "uint16" and not layout.scale.converts and frame.max() < 0.25:
        hints.append("It is dark. If the scanner gives 14 bits:\nbits = 14")
    if source.repeat_count == 1 and source.frame_count > 1 and not layout.is_scan:
        hints.append(
            'If these frames include repeats:\nrepeats = 6\nrepeat_order = "volume"  # or "consecutive"'
        )
    if not source.info.pixel_um:
        hints.append("Pixel size in micrometres, (depth, A-line):\npixel_um = [5.0, 10.0]")
    return hints


def _draft(profile: Profile, comments: list[str]) -> str:
    declared = [field.name for field in fields(profile) if field.compare and getattr(profile, field.name)]
    lines = [toml_line("format", FORMAT), *(toml_line(name, getattr(profile, name)) for name in declared)]
    for comment in comments:
        lines += ["", *(f"# {line}" for line in comment.splitlines())]
    return "\n".join(lines) + "\n"


def _free_name(folder: Path, draft: str) -> Path:
    """An earlier draft may have been edited, so it is never replaced by a different one."""
    names = (folder / f"scanner{f'-{number}' if number > 1 else ''}.toml" for number in itertools.count(1))
    return next(path for path in names if not path.exists() or path.read_bytes() == draft.encode())
