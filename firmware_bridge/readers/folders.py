"""The files in and below a folder."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.readers.formats import READERS, reader_for, suffix_of
from firmware_bridge.readers.ordering import in_natural_order

# Wastebaskets and the like, beside those whose names begin with a dot
SYSTEM_FOLDERS = {"$recycle.bin", "#recycle", "system volume information", "lost+found", "__macosx", "@eadir"}


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    broken_links: list[Path] = field(default_factory=list)  # each may have been frames, or a folder of them
    unreadable: dict[Path, OSError] = field(default_factory=dict)


def list_folder(
    folder: Path, wanted: Callable[[Path], object] = reader_for, recursive: bool = True
) -> Listing:
    """Links are followed, and no folder is entered twice. Hidden files and folders are left out."""
    listing, entered, waiting = Listing(), set(), deque([folder])
    while waiting:
        current = waiting.popleft()
        try:
            if current.resolve() in entered:
                continue
            entered.add(current.resolve())
            subfolders = _list_one(current, wanted, listing)
        except OSError as error:
            listing.unreadable[current] = error
            continue
        for subfolder in subfolders if recursive else ():
            if subfolder.is_symlink():  # last, so that a folder is found under its own name
                waiting.append(subfolder)
            else:
                waiting.appendleft(subfolder)
    listing.files = in_natural_order(listing.files)
    return listing


def _list_one(folder: Path, wanted: Callable[[Path], object], listing: Listing) -> list[Path]:
    subfolders = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in SYSTEM_FOLDERS:
            continue
        try:
            if path.is_file():
                listing.files += [path] if wanted(path) else []
            elif path.is_dir():
                subfolders.append(path)
            elif path.is_symlink() and suffix_of(path) in ("", *READERS):
                listing.broken_links.append(path)
        except OSError as error:
            listing.unreadable[path] = error
    return subfolders


def frame_files(folder: Path) -> list[Path]:
    """A folder's own files of frames. A link to a missing frame stays among them, to be refused."""
    listing = list_folder(folder, recursive=False)
    for error in listing.unreadable.values():
        raise error
    files = listing.files + [link for link in listing.broken_links if link.suffix]
    if not files:
        raise no_frames(folder)
    return files


def no_frames(folder: Path) -> UserError:
    return UserError(f"{folder} holds no files of frames ({' '.join(READERS)}). Name the folder that does.")
