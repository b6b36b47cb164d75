"""Thorlabs .oct: a ZIP of Header.xml and processed intensity in dB."""

import zipfile
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import blocks, flat_array, unpacked
from firmware_bridge.readers.stored import Stored, in_micrometres
from firmware_bridge.scale import Undeclared

INTENSITY = "data/intensity.data"
PIXEL = np.dtype("<f4")


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    with path.open("rb") as file:
        archive = resources.enter_context(zipfile.ZipFile(path)) if file.read(2) == b"PK" else None
    members = {_plain(member.filename): member for member in archive.infolist()} if archive else {}
    if not archive or "header.xml" not in members:
        raise UserError(
            f"{path} is not a Thorlabs .oct file. Bioptigen and Optovue use the same suffix, and are not "
            "read: export it as TIFF or DICOM, or convert it with the oct-converter package."
        )
    header = ElementTree.fromstring(archive.read(members["header.xml"]))
    entry = next(
        (e for e in header.iterfind("DataFiles/DataFile") if _plain(e.text or "") == INTENSITY), None
    )
    if entry is None or INTENSITY not in members:
        raise UserError(
            f"{path} holds only spectra. Save it again in ThorImage with the processed data included."
        )
    if (entry.get("Type"), entry.get("BytesPerPixel")) != ("Real", "4"):
        raise UserError(f"The intensity in {path} is not 4-byte real numbers. Export it as TIFF instead.")
    depth, alines, listed = int(entry.attrib["SizeZ"]), int(entry.attrib["SizeX"]), int(entry.get("SizeY", 1))
    frames, spare = divmod(members[INTENSITY].file_size, depth * alines * PIXEL.itemsize)
    if spare or frames % listed:
        raise EOFError(f"its intensity data does not fill the header's {listed} x {alines} x {depth} pixels")
    repeats = max(1, int(header.findtext("Acquisition/SpeckleAveraging/SlowAxis", "1")))
    surplus = frames // listed if listed > 1 else 1
    if not profile.repeats and (frames % repeats or surplus not in (1, repeats)):
        raise Undeclared(
            f"The header of {path} gives {repeats} as its count of repeats and {listed} as its count of "
            f"frames, but it holds {frames} frames. The true count of repeats is needed.",
            f'repeats = {surplus}\nrepeat_order = "consecutive"',
        )
    if not profile.repeats and repeats > 1 and frames == listed:
        raise Undeclared(
            f"The header of {path} gives {repeats} repeats, but it holds just one frame for each of its "
            f"{listed} positions. They may have been averaged already, or the header may count repeats too.",
            "repeats = 1  # each frame is another position",
            f'repeats = {repeats}\nrepeat_order = "consecutive"',
        )
    counts = {"RangeY": frames // (profile.repeats or repeats) or 1, "RangeX": alines, "RangeZ": depth}
    data = unpacked(blocks(archive.open(members[INTENSITY])), resources)
    return Stored(
        flat_array(data, 0, (frames, alines, depth), PIXEL),
        vendor_axes=("frame", "aline", "depth"),
        repeats=repeats,
        in_db=True,
        spacing_um=[
            in_micrometres(float(entry.get(name, 0)) / count, "mm") for name, count in counts.items()
        ],
    )


def _plain(name: str) -> str:
    return name.strip().replace("\\", "/").lower()
