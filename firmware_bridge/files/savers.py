"""One function to each format of results. Each keeps what its kind of input said, and adds our mark."""

import gzip
import re
from pathlib import Path
from typing import Any

import numpy as np

from firmware_bridge.files.stack import Stack
from firmware_bridge.readers.marks import MARK, mark_text


def save_npy(path: Path, stack: Stack) -> None:
    from firmware_bridge.readers.npy import TRAILER

    header = {"descr": stack.dtype.str, "fortran_order": False, "shape": stack.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(page.data for page in stack.pages)
        file.write(TRAILER + mark_text(stack.info).encode())


def save_tiff(path: Path, stack: Stack) -> None:
    from firmware_bridge.files import tiff

    tiff.save(path, stack)


def save_png(path: Path, stack: Stack) -> None:
    from PIL import Image, PngImagePlugin

    texts, dpi = {}, None
    if stack.template:
        with Image.open(stack.template) as own:
            texts = {key: text for key, text in own.info.items() if isinstance(text, str)}
            dpi = own.info.get("dpi")
    chunks = PngImagePlugin.PngInfo()
    for key, text in (texts | {MARK: mark_text(stack.info)}).items():
        chunks.add_text(str(key), text)
    Image.fromarray(stack.whole().squeeze()).save(path, "PNG", pnginfo=chunks, dpi=dpi, compress_level=1)


def save_mat(path: Path, stack: Stack) -> None:
    import scipy.io

    name = stack.name.rpartition("/")[2]
    if name == MARK or not re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII):
        name = "frames"
    with path.open("wb") as file:
        scipy.io.savemat(file, {name: stack.whole(), MARK: mark_text(stack.info)})


def save_nifti(path: Path, stack: Stack) -> None:
    import nibabel

    from firmware_bridge.readers.nifti import MARK_PREFIX, is_mark

    own: Any = nibabel.load(stack.template, mmap=False) if stack.template else None
    pixels = stack.whole().T
    if own and own.shape == pixels.shape:
        image = type(own)(pixels, None, own.header, dtype=stack.dtype)
    else:
        steps_mm = [size / 1000 if size else 1 for size in stack.spacing_um[::-1]]
        image = nibabel.Nifti1Image(pixels, np.diag([*[*steps_mm, 1][:3], 1]), dtype=stack.dtype)
        image.header.set_xyzt_units("mm")
    extensions = image.header.extensions
    extensions[:] = [extension for extension in extensions if not is_mark(extension)]
    extensions.append(nibabel.nifti1.Nifti1Extension("comment", MARK_PREFIX + mark_text(stack.info).encode()))
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        image.to_stream(file)


def save_nrrd(path: Path, stack: Stack) -> None:
    import nrrd

    header = dict(nrrd.read_header(str(stack.template))) if stack.template else {}
    if tuple(header.get("sizes", ())) != stack.shape[::-1]:
        spacings = [size or np.nan for size in stack.spacing_um[::-1]]
        header = {"spacings": spacings, "units": ["um"] * len(spacings)} if stack.info.pixel_um else {}
    header = {key: value for key, value in header.items() if not key.endswith(("skip", "file"))}
    with path.open("wb") as file:
        nrrd.write(
            file, stack.whole(), header | {"encoding": "raw", MARK: mark_text(stack.info)}, index_order="C"
        )


SAVERS = {
    "npy": save_npy,
    "tiff": save_tiff,
    "image": save_png,
    "matlab": save_mat,
    "nifti": save_nifti,
    "nrrd": save_nrrd,
}
