"""Small files, written as each format's own library or vendor writes them."""

import zipfile

import h5py
import numpy as np
import pydicom

from firmware_bridge.profile import parse_profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.recordings import HEADER


def speckle(*shape, dtype=np.uint8, seed=0):
    unit = np.random.default_rng(seed).random(shape)
    return unit.astype(dtype) if np.dtype(dtype).kind == "f" else (unit * np.iinfo(dtype).max).astype(dtype)


def read_all(path, profile=None):
    """(repeat, frame, depth, A-line)"""
    with open_source(path, profile and parse_profile(profile)) as source:
        frames = np.array(
            [[source.read(r, f) for f in range(source.frame_count)] for r in range(source.repeat_count)]
        )
        assert (frames.dtype, frames.shape[2:]) == (source.dtype, source.frame_shape)
        return frames


def in_db(frames, black, white):
    return black + frames / 65535 * (white - black)


def save_npy(path, array):
    np.save(path, array)
    return path


def save_hdf5(path, attributes=(), **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update(attributes)
    return path


def save_matlab73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("volume", data=array.T, compression="gzip")


def save_thorlabs(path, frames_db, repeats=1, listed="all", member="data/Intensity.data"):
    count, depth, alines = frames_db.shape
    size_y = "" if listed is None else f'SizeY="{count if listed == "all" else listed}"'
    header = f"""<?xml version="1.0" encoding="utf-8"?><Ocity><DataFiles>
        <DataFile Type="Colored" SizeZ="4" SizeX="4" BytesPerPixel="4">data\\VideoImage.data</DataFile>
        <DataFile Type="Real" BytesPerPixel="4" SizeZ="{depth}" SizeX="{alines}" {size_y}
            RangeZ="{depth * 0.004}" RangeX="{alines * 0.01}">data\\Intensity.data</DataFile></DataFiles>
        <Acquisition><SpeckleAveraging><SlowAxis>{repeats}</SlowAxis></SpeckleAveraging></Acquisition>
        </Ocity>"""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Header.xml", header)
        archive.writestr(member, frames_db.transpose(0, 2, 1).astype("<f4").tobytes())
    return path


def save_dicom(path, frames, bits=None, photometric="MONOCHROME2", syntax=None):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicTomographyImageStorage
    dataset.PatientName, dataset.PixelSpacing = "Secret^Name", [0.004, 0.01]
    dataset.set_pixel_data(frames, photometric, bits or 8 * frames.itemsize)
    if syntax == pydicom.uid.RLELossless:
        dataset.compress(syntax)
    elif syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_segment(path, frames, profiled=False, valid=None, volumes=0):
    """As the recorder leaves it."""
    path.parent.mkdir(exist_ok=True)
    headers = np.zeros(len(frames), HEADER)
    headers["position"], headers["volume"] = np.arange(len(frames)), volumes
    marks = np.arange(len(frames)) < (valid or len(frames))
    facts = {
        "recording_format": 1,
        "repeats_sent": 1,
        "model_id": "m",
        "replayed": False,
        "profiled": profiled,
    }
    return save_hdf5(path, facts, repeats=frames[None], denoised=frames, headers=headers, valid=marks)
