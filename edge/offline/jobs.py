"""Which result goes where."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.console import note
from firmware_bridge.errors import UserError
from firmware_bridge.readers import check_present, is_result
from firmware_bridge.readers.folders import list_folder, no_frames
from firmware_bridge.readers.formats import READERS, WRITTEN, reader_for, suffix_of

# For inputs that cannot be written in their own format. A TIFF can say how large DICOM's pixels are.
NEAREST_SUFFIXES = {"hdf5": ".h5", "image": ".png", "tiff": ".tif", "dicom": ".tif"}


@dataclass(eq=False)
class Job:
    input: Path
    output: Path
    error: Exception | None = None


def plan_jobs(source: Path, output: str, file_format: str | None) -> list[Job]:
    target = Path(output)
    check_present(source)
    # A folder's name may have a dot in it, but a mistyped format must not make a folder.
    names_file = suffix_of(target) in READERS or (target.suffix and not source.is_dir())
    if names_file and not (target.is_dir() or output.endswith(("/", os.sep))):
        if file_format and not suffix_of(target).startswith(f".{file_format}"):
            raise UserError(
                f"--format {file_format} contradicts the name {target}. Drop it, or name a folder."
            )
        return [Job(source, target)]
    if target.is_file():
        raise UserError(
            f"{target} is a file of no known format. Name a folder, or end it in one of {' '.join(WRITTEN)}."
        )
    if not source.is_dir():
        return _mirrored(source.parent, [source], target, file_format)
    files, faults = _files_below(source, target)
    if sum(not file.is_dir() and reader_for(file) == "dicom" for file in files) > 1:
        note("each DICOM file gives its own result. For a series as one stack, in order, name a .tif as OUT.")
    failed = [Job(path, target, error) for path, error in faults.items()]
    return _mirrored(source, files, target, file_format) + failed


def _files_below(folder: Path, output: Path) -> tuple[list[Path], dict[Path, Exception]]:
    """And what is wrong with the entries that could not be listed."""
    from firmware_bridge.readers.recordings import whole_acquisitions

    listing = list_folder(folder)
    faults: dict[Path, Exception] = dict(listing.unreadable)
    for link in listing.broken_links:
        try:
            check_present(link)
        except (UserError, OSError) as error:
            faults[link] = error
    if not listing.files and not faults:
        raise no_frames(folder)
    files, results = listing.files, output.resolve()
    if not folder.resolve().is_relative_to(results):  # earlier results are no input
        inside = {
            parent for parent in {file.parent for file in files} if parent.resolve().is_relative_to(results)
        }
        files = [file for file in files if file.parent not in inside]
    if not files and not faults:
        raise UserError(f"{folder} holds no files of frames outside {output}. Choose another OUT.")
    return whole_acquisitions(files, is_result), faults


def _mirrored(root: Path, files: list[Path], target: Path, file_format: str | None) -> list[Job]:
    suffixes = {file: f".{file_format}" if file_format else _suffix_like(file) for file in files}
    names = {file: str(file.relative_to(root)) if file != root else file.resolve().name for file in files}
    short = {file: _without_suffix(file, names[file]) + suffixes[file] for file in files}
    uses = Counter(name.casefold() for name in short.values())
    jobs = []
    for file, name in short.items():  # a.jpg beside a.png gives a.jpg.png
        clashes = uses[name.casefold()] > 1 and name != names[file]
        jobs.append(Job(file, target / (names[file] + suffixes[file] if clashes else name)))
    inputs, outputs = {file.resolve() for file in files}, Counter(job.output.resolve() for job in jobs)
    if clash := next((path for path, count in outputs.items() if count > 1 or path in inputs), None):
        raise UserError(
            f"{clash} is an input or another file's result, and would be lost. Choose another OUT."
        )
    return jobs


def _suffix_like(file: Path) -> str:
    if file.is_dir():
        return ".h5"
    if suffix_of(file) in WRITTEN:
        return file.name[-len(suffix_of(file)) :]
    return NEAREST_SUFFIXES.get(reader_for(file) or "", ".npy")


def _without_suffix(file: Path, name: str) -> str:
    return name[: -len(suffix_of(file))] if suffix_of(file) in READERS else name
