"""Which reader a file needs."""

import importlib
import re
from contextlib import ExitStack
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import reading
from firmware_bridge.readers.stored import Stored

READERS = {
    suffix: reader
    for reader, suffixes in {
        "npy": ".npy .npz",
        "hdf5": ".h5 .hdf5 .hdf",
        "tiff": ".tif .tiff .btf",
        "image": ".png .jpg .jpeg .bmp .pgm",
        "matlab": ".mat",
        "nifti": ".nii .nii.gz",
        "nrrd": ".nrrd",
        "thorlabs": ".oct",
        "dicom": ".dcm .dicom",
        "raw": ".raw .bin .dat",
    }.items()
    for suffix in suffixes.split()
}
SCAN_SUFFIXES = (".h5", ".hdf5")
WRITTEN = (*SCAN_SUFFIXES, ".npy", ".tif", ".tiff", ".png", ".mat", ".nii", ".nii.gz", ".nrrd")
TEXT_SUFFIXES = (".dat", ".txt", ".csv", ".tsv")
NUMBER_AND_SEPARATOR = re.compile(rb"[-+]?\d[-+.\deE]*[,;\s]+")


def suffix_of(path: Path) -> str:
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def reader_for(path: Path) -> str | None:
    """For the files of a folder, where a table of numbers is more likely notes than a frame."""
    if reader := READERS.get(suffix_of(path)):
        return reader
    is_dicom = _start(path)[128:132] == b"DICM"  # which often has no suffix
    return "dicom" if is_dicom and path.name.upper() != "DICOMDIR" else None


def reader_with(path: Path, profile: Profile) -> str | None:
    """For a file that is to be read."""
    if profile.dtype:
        return reader_for(path) or "raw"
    if suffix_of(path) in TEXT_SUFFIXES and _is_mostly_numbers(_start(path)):
        return "text"
    return reader_for(path)


def open_stored(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    reader = reader_with(path, profile)
    if reader is None:
        raise UserError(
            f"{path} is of no format that can be read. Save it as one of {' '.join(READERS)}, or as text "
            "with only numbers in it. For a headerless file under another name, run probe-import --inspect."
        )
    with reading(path):
        return importlib.import_module(f"{__package__}.{reader}").read(path, profile, resources)


def _is_mostly_numbers(start: bytes) -> bool:
    return sum(map(len, NUMBER_AND_SEPARATOR.findall(start))) > 0.6 * len(start)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)
