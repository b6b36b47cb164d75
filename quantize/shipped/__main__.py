"""Makes both shipped models from nothing. Run it again to resume."""

import argparse
from dataclasses import replace
from pathlib import Path

from edge.models import NAMED
from firmware_bridge.console import command
from quantize.defaults import TOLERANCE_DB, TUNING_STEPS
from quantize.run import quantize
from quantize.shipped.data import VALIDATION_SUBJECTS, seen_frames, write_data
from trainer.checkpoint import load_checkpoint
from trainer.data.split import VALIDATION
from trainer.recipe import Recipe
from trainer.run import Run

# Each network first learns alone, with no planted lesions. The first of them then teaches both.
ALONE = Recipe(lesions=0, reviews=1, validation_crops=32)
FIRST_STAGES = {
    "shipped": replace(ALONE, model="c32b3", steps=10_000),
    "shipped-fast": replace(ALONE, model="c32-fast", steps=12_000),
}
TAUGHT = Recipe(learning_rate=1e-3, lesions=2, seams=0.6, reviews=1, validation_crops=32, seed=1)
LAST_STAGES = {
    "shipped": replace(TAUGHT, model="c32b3", steps=1500),
    "shipped-fast": replace(TAUGHT, model="c32-fast", steps=3000),
}


@command
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", metavar="OCT_DATA", type=Path, help="holds raw, repeats and skin/train")
    parser.add_argument("-o", "--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--no-teacher", action="store_true", help="to see what distillation gives")
    args = parser.parse_args()
    data = args.out / "data"
    write_data(args.public, data)

    def train(name: str, recipe: Recipe, teacher: Path | None = None, init: Path | None = None) -> Path:
        held_out = dict.fromkeys(VALIDATION_SUBJECTS, VALIDATION)
        run = Run(data, args.out / name, recipe, teacher, init, held_out=held_out, label="sim+skin")
        return run.train(devices=1)

    starts = {name: train(f"{name}-start", recipe) for name, recipe in FIRST_STAGES.items()}
    teacher, ending = (None, "-untaught") if args.no_teacher else (starts["shipped"], "")
    for name, recipe in LAST_STAGES.items():
        best = train(name + ending, recipe, teacher, starts[name])
        student = load_checkpoint(best)
        student = replace(student, info=replace(student.info, seen=seen_frames(args.public)))
        quantize(student, data, best.with_name(NAMED[name].name), None, TOLERANCE_DB, TUNING_STEPS)


if __name__ == "__main__":
    raise SystemExit(main())
