"""Opens any file or folder of frames. Each format has a module here, imported when it is met."""

import importlib
import itertools
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import reading
from firmware_bridge.readers.series import Repeated, Series, group_repeats
from firmware_bridge.readers.stored import LabFile, Stored, refuse_doubtful_scale
from firmware_bridge.scale import Undeclared
from firmware_bridge.source import Source

READERS = {
    suffix: reader
    for reader, suffixes in {
        "npy": ".npy .npz",
        "hdf5": ".h5 .hdf5 .hdf",
        "tiff": ".tif .tiff .btf",
        "image": ".png .jpg .jpeg .bmp .pgm",
        "matlab": ".mat",
        "thorlabs": ".oct",
        "dicom": ".dcm .dicom",
        "raw": ".raw .bin .dat",
    }.items()
    for suffix in suffixes.split()
}


def open_source(path: str | Path, profile: Profile | None = None) -> Source:
    """The frames of a file, or of a folder's files in natural order."""
    return open_sources([Path(path)], profile)


def open_sources(paths: Sequence[Path], profile: Profile | None = None) -> Source:
    """Files and folders as one series of frames."""
    files = expand(paths)
    if len(files) == 1 and files[0] == paths[0]:
        source = open_file(files[0], profile)
    else:
        source = Series(paths[0], files, lambda file: open_file(file, profile))
    with ExitStack() as on_error:
        on_error.enter_context(source)
        if not source.layout.is_scan:
            refuse_doubtful_scale(source)
            source = group_repeats(source, profile)
        on_error.pop_all()
    return source


def open_file(path: Path, profile: Profile | None) -> Source:
    """One file or recording, with the repeats that it declares itself."""
    if not path.exists():
        raise UserError(f"There is no file or folder at {path}. Check the name.")
    if _is_recording(path):
        from firmware_bridge.readers.recordings import Recording

        return Recording(path, profile)
    if reader_for(path) == "hdf5":
        from firmware_bridge.readers.scans import open_scan

        if scan := open_scan(path, profile):
            return scan
    with ExitStack() as resources:
        source = LabFile(path, open_stored(path, profile or Profile(), resources), profile)
        grouped = Repeated(source, *source.grouping) if source.grouping[0] > 1 else source
        source.resources = resources.pop_all()
    return grouped


def open_stored(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    reader = reader_for(path) or ("raw" if profile.dtype else None)
    if reader is None:
        raise UserError(
            f"{path} is of no format that can be read. Save it as one of {' '.join(READERS)}; "
            "for a headerless file under another name, give dtype, depth, alines and axes in a profile."
        )
    with reading(path):
        return importlib.import_module(f"{__name__}.{reader}").read(path, profile, resources)


def reader_for(path: Path) -> str | None:
    if reader := READERS.get(path.suffix.lower()):
        return reader
    with path.open("rb") as file:  # DICOM files often have no suffix
        return "dicom" if file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR" else None


def expand(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder's files in its place. A recording stays whole."""
    folders = {path: frame_files(path) for path in paths if path.is_dir() and not _is_recording(path)}
    return [file for path in paths for file in folders.get(path, [path])]


def holds_raw_frames(path: Path) -> bool:
    """Whether replacing a file would lose pixels that no denoiser made."""
    if not path.is_file() or _is_recording(path):
        return path.is_file()
    is_hdf5 = reader_for(path) == "hdf5"
    with ExitStack() as resources:
        try:
            return not open_stored(
                path, Profile(dataset="denoised" if is_hdf5 else None), resources
            ).denoised_by
        except UserError as error:
            return isinstance(error, Undeclared)  # it has arrays, but none by that name


def _is_recording(path: Path) -> bool:
    if not path.is_dir() and path.suffix.lower() != ".h5":
        return False
    from firmware_bridge.readers.recordings import is_recording

    return is_recording(path)


def frame_files(folder: Path, recursive: bool = False) -> list[Path]:
    """A folder's files of frames in natural order, without notes, thumbnails and hidden files."""
    found = [
        path
        for path in (folder.rglob("*") if recursive else folder.iterdir())
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
        and reader_for(path)
    ]
    if not found:
        raise UserError(
            f"{folder} holds no files of frames ({' '.join(READERS)}). Name the folder that does."
        )
    return sorted(found, key=_natural)


def in_counting_order(paths: Iterable[Path]) -> list[Path]:
    """The order given, except that names which differ only in their numbers count up, as a shell's do not."""
    runs = itertools.groupby(paths, key=lambda path: _natural(path)[0][::2])
    return [path for _, run in runs for path in sorted(run, key=_natural)]


def _natural(path: Path) -> tuple[list[str | int], Path]:
    parts = re.split(
        r"(\d+)", str(path.parent / (path.stem if path.suffix.lower() in READERS else path.name)).casefold()
    )
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
