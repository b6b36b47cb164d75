"""TIFF results, with the axes, calibration and tags of the lab's file."""

import math
import re
import uuid
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import tifffile

from firmware_bridge.files.stack import Stack
from firmware_bridge.readers.marks import mark_text
from firmware_bridge.readers.tiff import MARK_PREFIX, MARK_TAG, full_pages, only_series

DESCRIPTION, SOFTWARE = 270, 305
# Tags that tell how the input's pixels were stored, or what range they had
STALE_TAGS = {254, 255, 280, 281, 282, 283, 296, 301, 320, 340, 341, 347, 513, 514, 529, 530, 531, 532, 34675}
POINTER_TYPES = (tifffile.DATATYPE.IFD, tifffile.DATATYPE.IFD8)
LARGEST_CLASSIC_BYTES = 2**32 - 2**27
Options = dict[str, Any]


def save(path: Path, stack: Stack) -> None:
    with ExitStack() as files:
        own = files.enter_context(tifffile.TiffFile(stack.template)) if stack.template else None
        if own:  # older releases of tifffile leave the pixels of an iterator unswapped
            dtype = stack.dtype.newbyteorder(own.byteorder)
            stack = replace(
                stack, dtype=dtype, pages=(page.astype(dtype, copy=False) for page in stack.pages)
            )
        series = only_series(own) if own else None
        is_grey = own is not None and own.pages.first.samplesperpixel == 1
        is_described = (
            own is not None and series is not None and (own.is_imagej or own.is_ome or own.is_shaped)
        )
        if own and is_grey and is_described and series and _long(series.shape) == _long(stack.shape):
            options = _kept_options(own.pages.first, stack, whole=True)
            _writer(files, path, stack, own).write(
                stack.pages, shape=stack.shape, dtype=stack.dtype, **options
            )
        elif own and is_grey and not is_described and _has_a_page_for_each(own, stack):
            writer = _writer(files, path, stack, own)
            for pixels, page in zip(stack.pages, full_pages(own), strict=True):
                writer.write(pixels, **_kept_options(page.aspage(), stack))
        else:
            dialect, options = _new_options(stack, own)
            _writer(files, path, stack, own, dialect).write(
                stack.pages, shape=stack.shape, dtype=stack.dtype, **options
            )


def _long(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > 1]


def _has_a_page_for_each(own: tifffile.TiffFile, stack: Stack) -> bool:
    return _long((len(full_pages(own)), *own.pages.first.shape)) == _long(stack.shape)


def _writer(
    files: ExitStack, path: Path, stack: Stack, own: tifffile.TiffFile | None, dialect: str = ""
) -> tifffile.TiffWriter:
    """Copied tags hold numbers in their own file's byte order."""
    big = _is_large(stack) or bool(own and own.is_bigtiff)
    order = own.byteorder if own else None
    return files.enter_context(
        tifffile.TiffWriter(
            path, bigtiff=big, byteorder=order, imagej=dialect == "imagej", ome=dialect == "ome"
        )
    )


def _is_large(stack: Stack) -> bool:
    return math.prod(stack.shape) * stack.dtype.itemsize > LARGEST_CLASSIC_BYTES


def _common_options(page: tifffile.TiffPage | None, stack: Stack) -> Options:
    """The lab's own tags but for its descriptions, and our mark."""
    left_out = {*tifffile.TIFF.TAG_FILTERED, *STALE_TAGS, DESCRIPTION, MARK_TAG}
    tags = [tag for tag in page.tags if tag.code not in left_out] if page else []
    extra: list[tuple] = [tag.astuple() for tag in tags if tag.dtype not in POINTER_TYPES]
    if not page or page.index == 0:
        extra.append((MARK_TAG, "s", 0, MARK_PREFIX + mark_text(stack.info), True))
    software = False if any(tag.code == SOFTWARE for tag in tags) else "luswin-edge"
    return {"photometric": "minisblack", "software": software, "extratags": extra}


def _kept_options(page: tifffile.TiffPage, stack: Stack, whole: bool = False) -> Options:
    """For pixels that lie just as the input's did, so that all it says of them holds."""
    options = _common_options(page, stack)
    options["metadata"] = None
    for tag in page.tags.getall(DESCRIPTION) or ():
        text = tag.value.encode() if isinstance(tag.value, str) else tag.value
        if page.is_ome:
            text = _self_contained_ome(text, math.prod(stack.shape[:-2]) if whole else None)
        options["extratags"].append((DESCRIPTION, "s", 0, text.replace(b', "truncated": true', b""), True))
    resolution = [page.tags.valueof(name) for name in ("XResolution", "YResolution")]
    if all(isinstance(ratio, tuple) and all(ratio) for ratio in resolution):
        options |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
    return options


def _self_contained_ome(xml: bytes, planes: int | None) -> bytes:
    """OME names the file that holds each plane, and readers would go to the input for them."""
    xml = re.sub(rb"<(\w+:)?UUID\b[^>]*(/>|>[^<]*</(\w+:)?UUID>)", b"", xml)
    xml = re.sub(rb'\bUUID="[^"]*"', f'UUID="{uuid.uuid4().urn}"'.encode(), xml)
    if planes is None:
        return xml
    places = rb"(<(\w+:|)TiffData\b[^>]*(/>|>\s*</(\w+:)?TiffData>)\s*)+"
    return re.sub(places, rb'<\2TiffData IFD="0" PlaneCount="%d"/>' % planes, xml)


def _new_options(stack: Stack, own: tifffile.TiffFile | None) -> tuple[str, Options]:
    """ImageJ's calibration, which most programs read, or OME's for what ImageJ cannot hold."""
    page = own.pages.first if own else None
    options = _common_options(page, stack)
    options["extratags"] = [tag for tag in options["extratags"] if tag[0] not in (50838, 50839)]  # ImageJ's
    axes = "TZYX"[-len(stack.shape) :] if len(stack.shape) <= 4 else None
    *outer_um, rows_um, columns_um = stack.spacing_um
    frame_um = outer_um[-1] if outer_um else None
    if not (axes and rows_um and columns_um):
        is_own_text = page and not (page.is_imagej or page.is_ome or page.is_shaped)
        description = page.description.encode() if page and is_own_text else None
        return "", options | {"metadata": {"axes": axes} if axes else {}, "description": description or None}
    if stack.dtype.char in "BHhf" and not _is_large(stack) and not (own and own.is_bigtiff):
        facts = {"axes": axes, "unit": "um"} | ({"spacing": frame_um} if frame_um else {})
        return "imagej", options | {"metadata": facts, "resolution": (1 / columns_um, 1 / rows_um)}
    if stack.dtype.name in ("float16", "int64", "uint64"):  # nor can OME; our mark still has the sizes
        return "", options | {"metadata": {"axes": axes}}
    sizes = {"PhysicalSizeX": columns_um, "PhysicalSizeY": rows_um, "PhysicalSizeZ": frame_um}
    return "ome", options | {
        "metadata": {"axes": axes} | {name: size for name, size in sizes.items() if size}
    }
