"""Time and peak memory of probe-import and edge-denoise, with a pass-through model.

python -m benchmarks.files FOLDER [CASE...]   (inputs are made in FOLDER once, about 650 MB each)
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

VOLUME = (3600, 300, 600)  # six repeats of 600 frames
LAST = 'axes = ["depth", "aline", "frame"]'
RAW = 'dtype = "uint16"\nbyte_order = "big"\nbits = 12\ndepth = 300\nalines = 600\naxes = ["aline", "depth"]'
CASES = {  # name: shape, type, profile
    "volume.npy": (VOLUME, "u1", ""),
    "fortran.npy": (VOLUME, "u1", 'axes = ["frame", "depth", "aline"]'),
    "db.npy": ((900, 300, 600), "f4", 'values = "db"\nwindow_db = [0, 255]'),
    "12-bit.raw": ((1800, 300, 600), ">u2", RAW),
    "volume.tif": (VOLUME, "u1", ""),
    "gzip.h5": (VOLUME, "u1", ""),
    "v5.mat": (VOLUME, "u1", LAST),
    "v73.mat": (VOLUME, "u1", LAST),
    "volume.dcm": (VOLUME, "u1", ""),
    "pictures": (VOLUME, "u1", ""),
    "one-small.npy": ((64, 64), "u1", ""),
    "many-small.tif": ((6000, 64, 64), "u2", ""),
    "large.npy": ((20, 1024, 4096), "f8", ""),
}


def make(path: Path) -> None:
    import h5py
    import numpy as np
    import pydicom
    import scipy.io
    import tifffile
    from PIL import Image

    from benchmarks.bridge import passthrough_model

    with passthrough_model() as model:
        shutil.copy(model, path.with_name("passthrough.onnx"))
    shape, dtype, _ = CASES[path.name]
    white = {"u2": 65535, "f8": 1}.get(dtype, 255)
    frame = white * np.random.default_rng(0).random(shape[-2:])
    frame[32:] = frame.mean()  # flat, so that the compressed files are quick to make
    stack = np.broadcast_to(frame.astype(dtype), shape)
    match path.name.partition("."):
        case (name, _, "npy"):
            np.save(path, stack.copy("F" if name == "fortran" else "C"))
        case (_, _, "raw"):
            stack.swapaxes(1, 2).copy().tofile(path)
        case (_, _, "tif"):
            tifffile.imwrite(path, stack)
        case (_, _, "h5"):
            with h5py.File(path, "w") as file:
                file.create_dataset("volume", data=stack, compression="gzip", compression_opts=1)
        case ("v5", _, _):
            scipy.io.savemat(path, {"volume": stack.transpose(1, 2, 0)}, do_compression=True)
        case ("v73", _, _):
            with h5py.File(path, "w", userblock_size=512) as file:
                file.create_dataset("volume", data=stack.swapaxes(1, 2), compression="gzip")
        case (_, _, "dcm"):
            dataset = pydicom.Dataset()
            dataset.SOPClassUID = pydicom.uid.OphthalmicTomographyImageStorage
            dataset.set_pixel_data(stack, "MONOCHROME2", 8)
            dataset.save_as(path, enforce_file_format=True)
        case _:
            path.mkdir()
            Image.fromarray(stack[0]).save(path / "0.png")
            for index in range(1, len(stack)):
                (path / f"{index}.png").write_bytes((path / "0.png").read_bytes())


def measure(command: str, source: Path, output: Path, *options: str | Path) -> str:
    started = time.perf_counter()
    words = [Path(sys.executable).with_name(command), source, *options, output]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, env=os.environ | {"TQDM_DISABLE": "1"})
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"This failed: {' '.join(map(str, words))}")
    output.unlink()
    return f"{seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" ".join(CASES))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Input | Frames | probe-import | edge-denoise to .npy |\n|---|---|---|---|")
    for name in args.cases:
        (shape, dtype, lines), path, profile = CASES[name], args.folder / name, args.folder / "scanner.toml"
        if not path.exists():  # in another process, since a child's peak memory counts its parent's
            maker = multiprocessing.Process(target=make, args=(path,))
            maker.start()
            maker.join()
        profile.write_text(lines)
        imported = measure(
            "probe-import", path, args.folder / "out.h5", "--profile", profile, "--subject=x", "-o"
        )
        engine = f"--engine={args.folder}/passthrough.onnx"
        denoised = measure("edge-denoise", path, args.folder / "out.npy", "--profile", profile, engine)
        print(f"| `{name}` | {' x '.join(map(str, shape))} {dtype} | {imported} | {denoised} |", flush=True)


if __name__ == "__main__":
    main()
