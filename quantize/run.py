"""From a checkpoint to an INT8 model whose cost in accuracy is known."""

import copy
import dataclasses
import datetime
import hashlib
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from edge.measures.metrics import psnr
from firmware_bridge.console import progress
from firmware_bridge.output import checked_output
from firmware_bridge.profile import Profile
from firmware_bridge.scale import check_window, suggesting_window
from quantize.export import export
from quantize.fake import Scales, calibrate, fake_quantized
from quantize.output import MODEL_KIND
from trainer.checkpoint import Checkpoint
from trainer.data.pairs import Data, Pair, Pairs, window_of
from trainer.data.split import Split, split_subjects
from trainer.data.targets import evenly
from trainer.networks import Network

READ_FRAMES, CALIBRATION_FRAMES, VALIDATION_FRAMES = 1024, 128, 32
LARGEST_PART = (512, 640)  # of a frame, so that time and memory do not follow its size
TUNING_RATE = 1e-4


def quantize(
    checkpoint: Checkpoint,
    data: Data,
    out: Path,
    profile: Profile | None,
    tolerance_db: float,
    steps: int,
    replace: bool = False,
) -> None:
    with scratch_beside(out) as scratch:
        with suggesting_window(checkpoint.info.window_db):
            store = Pairs(data, scratch, profile, READ_FRAMES)
        check_window(window_of(store.all), checkpoint.info.window_db)
        split = split_subjects(store.all, [checkpoint.info])
        print(split.describe())
        write_int8(checkpoint, store, split, out, tolerance_db, steps, replace)


@contextmanager
def scratch_beside(out: Path) -> Iterator[Path]:
    """A private folder on a disk that the user chose, since it will hold patients' frames."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as name:
        yield Path(name)


def write_int8(
    checkpoint: Checkpoint,
    store: Pairs,
    split: Split,
    out: Path,
    tolerance_db: float,
    steps: int,
    replace: bool,
) -> None:
    with checked_output(out, MODEL_KIND, replace=replace, private=False) as draft:
        scales = _find_scales(checkpoint, store, split, tolerance_db, steps)
        print("Exporting to ONNX.", flush=True)
        model, name = _exported(checkpoint, scales, split)
        draft.write_bytes(model.SerializeToString())
    print(f"Wrote {out}: model {name}, {model.ByteSize() / 1e6:.1f} MB")


def _find_scales(
    checkpoint: Checkpoint, store: Pairs, split: Split, tolerance_db: float, steps: int
) -> Scales:
    """Where they cost too much, the network's weights are tuned to them."""
    network = checkpoint.network
    learned, validated = split.for_training()
    sample = _sample(store, learned, CALIBRATION_FRAMES)
    scales = calibrate(network, progress((pair[:1] for pair in sample), len(sample), "Calibrating"))
    validation = _sample(store, validated, VALIDATION_FRAMES)
    float_db = _psnr_db(network, validation, "Scoring float")
    teacher = copy.deepcopy(network)

    def cost_db(label: str) -> float:
        int8_db = _psnr_db(network, validation, "Scoring INT8")
        figures = f"float {float_db:.3f} dB, INT8 {int8_db:.3f} dB, cost {float_db - int8_db:.3f} dB"
        print(f"{label}, on {len(validation)} validation frames: {figures}", flush=True)
        return float_db - int8_db

    with fake_quantized(network, scales):
        if cost_db("Calibrated") > tolerance_db:
            from trainer.loop import Training

            print(f"That is over {tolerance_db} dB, so tuning under INT8 for {steps} steps.")
            recipe = dataclasses.replace(
                checkpoint.recipe, steps=steps, minutes=None, cosine=True, learning_rate=TUNING_RATE
            )
            tuning = Training(network, store, split, recipe, None, teacher, fine_tuning=True)
            tuning.run(time.monotonic(), devices=1)
            if cost_db("Tuned") > tolerance_db:
                print("Still over. Try luswin-quantize with more --steps, or edge-build --precision fp16.")
    return scales


def _exported(checkpoint: Checkpoint, scales: Scales, split: Split) -> tuple[onnx.ModelProto, str]:
    """The model, and its ID."""
    network = checkpoint.network
    info = checkpoint.info
    seen, scans = split.record([info])
    name = f"{_hash(network, scales)}-{info.variant}-{info.id}-{datetime.date.today():%Y%m%d}"
    info = dataclasses.replace(info, id=name, precision="int8", seen=seen, split=scans, steps=network.steps())
    return export(network, scales, info), name


def _sample(store: Pairs, pairs: Sequence[Pair], most: int) -> list[Tensor]:
    """Evenly spread pairs, each (input and target, depth, A-line)."""
    rows, columns = LARGEST_PART
    sample = []
    for index in evenly(len(pairs), most):
        pair = pairs[index]
        top = max(0, pair.depth - rows) // 2
        left = max(0, pair.alines - columns) // 2
        sample.append(torch.tensor(store.read(pair, top, rows)[:, :, left : left + columns]))
    return sample


@torch.no_grad()
def _psnr_db(network: Network, pairs: Sequence[Tensor], label: str) -> float:
    scores = []
    for frame, target in progress(pairs, len(pairs), label):
        clean = network.eval()(frame[None])[0].clamp(0, 1)
        scores.append(psnr(clean.numpy(), target.numpy()))
    return float(np.mean(scores))


def _hash(network: Network, scales: Scales) -> str:
    digest = hashlib.sha256(repr(scales).encode())
    for _, weight in sorted(network.state_dict().items()):
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:8]
