"""From a checkpoint to an INT8 model whose cost in accuracy is known."""

import copy
import datetime
import hashlib
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edge.measures.metrics import psnr
from firmware_bridge.output import atomic_output
from firmware_bridge.profile import Profile, check_window
from quantize.export import export
from quantize.fake import Scales, calibrate, fake_quantized
from trainer.checkpoint import Checkpoint
from trainer.data.pairs import Pair, Pairs, window_of
from trainer.data.split import TRAIN, VALIDATION, split_subjects
from trainer.networks import Network

READ_FRAMES, CALIBRATION_FRAMES, VALIDATION_FRAMES = 1024, 128, 32
LARGEST_PART = (512, 640)  # of a frame, so that time and memory do not follow its size
TUNING_RATE = 1e-4


def quantize(
    checkpoint: Checkpoint, data: Path, out: Path, profile: Profile | None, tolerance_db: float, steps: int
) -> None:
    network = checkpoint.network
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        store = Pairs(data, Path(scratch), profile, READ_FRAMES)
        check_window(window_of(store.all), checkpoint.info.window_db)
        split = split_subjects(store.all, [checkpoint.info])
        print(split.describe())
        scales = calibrate(
            network, (pair[:1] for pair in _sample(store, split.part(TRAIN), CALIBRATION_FRAMES))
        )
        validation = _sample(store, split.part(VALIDATION) or split.part(TRAIN), VALIDATION_FRAMES)
        float_db, teacher = _psnr_db(network, validation), copy.deepcopy(network)

        def cost_db(label: str) -> float:
            int8_db = _psnr_db(network, validation)
            figures = f"float {float_db:.3f} dB, INT8 {int8_db:.3f} dB, cost {float_db - int8_db:.3f} dB"
            print(f"{label}, on {len(validation)} validation frames: {figures}")
            return float_db - int8_db

        with fake_quantized(network, scales):
            if cost_db("Calibrated") > tolerance_db:
                from trainer.loop import Training

                print(f"That is over {tolerance_db} dB, so tuning under INT8 for {steps} steps.")
                recipe = replace(
                    checkpoint.recipe, steps=steps, minutes=None, cosine=True, learning_rate=TUNING_RATE
                )
                Training(network, store, split, recipe, Path(scratch), teacher).run(
                    time.monotonic(), devices=1
                )
                if cost_db("Tuned") > tolerance_db:
                    print("Still over. Try more --steps, or build engines with --precision fp16.")

    seen, scans = split.record([checkpoint.info])
    info = checkpoint.info
    name = f"{_hash(network, scales)}-{info.variant}-{info.id}-{datetime.date.today():%Y%m%d}"
    info = replace(info, id=name, precision="int8", seen=seen, split=scans, steps=network.steps())
    model = export(network, scales, info)
    with atomic_output(out, private=False) as draft:
        draft.write_bytes(model.SerializeToString())
    print(f"Wrote {out}: model {name}, {model.ByteSize() / 1e6:.1f} MB")


def _sample(store: Pairs, pairs: Sequence[Pair], most: int) -> list[Tensor]:
    """Evenly spread pairs, each (input and target, depth, A-line)."""
    rows, columns = LARGEST_PART
    sample = []
    for pair in pairs[:: -(-len(pairs) // most)]:
        top, left = max(0, pair.depth - rows) // 2, max(0, pair.alines - columns) // 2
        sample.append(torch.tensor(store.read(pair, top, rows)[:, :, left : left + columns]))
    return sample


@torch.no_grad()
def _psnr_db(network: Network, pairs: Sequence[Tensor]) -> float:
    results = ((network.eval()(pair[:1])[0].clamp(0, 1), pair[1]) for pair in pairs)
    return float(np.mean([psnr(clean.numpy(), target.numpy()) for clean, target in results]))


def _hash(network: Network, scales: Scales) -> str:
    digest = hashlib.sha256(repr(scales).encode())
    for _, weight in sorted(network.state_dict().items()):
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:8]
