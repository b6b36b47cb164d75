"""The scans of a data set."""

import itertools
from collections.abc import Callable
from pathlib import Path

from firmware_bridge.console import note_once
from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers import check_present, is_result, open_file
from firmware_bridge.readers.folders import list_folder, no_frames
from firmware_bridge.readers.formats import SCAN_SUFFIXES, reader_for, suffix_of
from firmware_bridge.readers.recordings import whole_acquisitions


def find_scans(data: Path, profile: Profile | None = None) -> list[Path]:
    """One file, or the scan files and acquisitions below a folder.

    Where it has none, a lab's files serve: each stack is one scan, and so is each folder of single frames.
    """
    check_present(data)
    if data.is_file():
        return [data]
    scans = _listed(data, lambda path: suffix_of(path) in SCAN_SUFFIXES)
    if all(map(is_result, scans)):
        raw = [file for file in _listed(data, reader_for) if not is_result(file)]
        folders = itertools.groupby(sorted(raw, key=lambda file: file.parent), key=lambda file: file.parent)
        if raw:
            return [scan for folder, files in folders for scan in _lab_scans(folder, list(files), profile)]
    if not scans:
        raise no_frames(data)
    return whole_acquisitions(sorted(scans), is_result)


def _listed(folder: Path, wanted: Callable[[Path], object]) -> list[Path]:
    listing = list_folder(folder, wanted)
    for path, error in listing.unreadable.items():
        raise UserError(f"{path} cannot be read: {error.strerror}. Allow that, or move it out of {folder}.")
    for link in listing.broken_links:
        note_once(f"{link} is a link that leads nowhere, and is left out.")
    return listing.files


def _lab_scans(folder: Path, files: list[Path], profile: Profile | None) -> list[Path]:
    stacks = [file for file in files if not _is_one_frame(file, profile)]
    if not stacks:
        return [folder] if len(files) > 1 else files
    if len(stacks) < len(files):
        note_once(f"{len(files) - len(stacks)} single picture(s) among the stacks in {folder} are left out.")
    return stacks


def _is_one_frame(file: Path, profile: Profile | None) -> bool:
    try:
        with open_file(file, profile) as source:
            return source.frame_count * source.repeat_count == 1
    except UserError:
        return False  # so that it is opened by itself, and says what it needs
