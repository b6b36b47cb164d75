"""Makes the shipped model from nothing. Run it again to resume."""

import argparse
from dataclasses import replace
from pathlib import Path

from firmware_bridge.console import command
from firmware_bridge.source import content_hash
from quantize.command import TOLERANCE_DB, TUNING_STEPS
from quantize.run import quantize
from quantize.shipped.data import REAL, VALIDATION_SUBJECTS, whole_frames, write_data
from trainer.checkpoint import load_checkpoint
from trainer.data.split import VALIDATION
from trainer.recipe import Recipe
from trainer.run import Run

# The frames are mirrored as they are cut, before their targets are made.
TEACHER = Recipe("c64", steps=3000, learning_rate=1e-3, flips=False, validation_crops=128)
# One review keeps the fully annealed weights: the only real validation data, a phantom, ranks runs poorly.
STUDENT = Recipe("c32b3", steps=7000, teacher_share=0.2, flips=False, reviews=1, validation_crops=128)


@command
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", metavar="OCT_DATA", type=Path, help="holds skin/train, raw and repeats")
    parser.add_argument("-o", "--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--alone", action="store_true", help="train the same student with no teacher")
    args = parser.parse_args()
    data = args.out / "data"
    write_data(args.public, data)

    def train(name: str, recipe: Recipe, teacher: Path | None = None) -> Path:
        held_out = dict.fromkeys(VALIDATION_SUBJECTS, VALIDATION)
        return Run(data, args.out / name, recipe, teacher, held_out=held_out, label="sim+skin").train(
            devices=1
        )

    best = train("alone", STUDENT) if args.alone else train("student", STUDENT, train("teacher", TEACHER))
    student = load_checkpoint(best)
    # It saw only cuts of these frames, but an audit of the whole ones must still count them as seen.
    wholes = {content_hash(frame) for subject in REAL for frame in whole_frames(args.public, subject)}
    student = replace(student, info=replace(student.info, seen=[*(student.info.seen or ()), *wholes]))
    quantize(student, data, best.with_name("luswin_int8.onnx"), None, TOLERANCE_DB, TUNING_STEPS)


if __name__ == "__main__":
    raise SystemExit(main())
