"""A run's folder: whether it is this run's, and how far the run in it has come."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge.models import NAMED
from firmware_bridge.errors import UserError
from firmware_bridge.output import NO_KIND, check_replaceable, checked_output, json_kind
from trainer.data.pairs import RUN_RECORD
from trainer.loop import RESUME_FILE
from trainer.recipe import FIRST_RELEASE, Recipe
from trainer.report import HISTORY_FILE, REPORT_FILES, read_history

RECORD_KIND = json_kind("run", "model", "held_out", "files")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best = path / "best.ckpt"
        self.state = path / RESUME_FILE
        self.pairs = path / ".pairs"
        self.split = path / "split.json"
        self._record = path / RUN_RECORD

    def first_release_recipe(self) -> Recipe | None:
        """The recipe of a run that release 0.1 began, under other defaults than today's."""
        record = self._recorded()
        if not record or not self.best.exists() or FIRST_RELEASE.keys() <= record.keys():
            return None
        return _recipe_in(record)

    def claim(
        self, recipe: Recipe, held_out: Mapping[str, str], inputs: Sequence[Path], replace: bool
    ) -> None:
        """A folder with weights in it goes on only with the same settings and the same input files."""
        record = self._recorded()
        if record and _is_same_run(record, recipe, held_out, inputs):
            return
        if record and self.best.exists() and not replace:
            raise UserError(
                f"{self.path} holds a run with other settings or data. Give -o a new folder, or --replace."
            )
        outputs = [self.best, self.state, self.split, *(self.path / name for name in REPORT_FILES)]
        check_replaceable(self._record, RECORD_KIND, inputs, replace)
        for output in outputs:
            check_replaceable(output, NO_KIND, inputs, replace or bool(record))
        for output in outputs:
            output.unlink(missing_ok=True)
        if record or replace:
            shutil.rmtree(self.pairs, ignore_errors=True)
        elif (self.pairs / "pairs.json").exists():
            raise UserError(f"{self.path} holds part of an unknown run. Give -o a new folder, or --replace.")
        settings = {**asdict(recipe), "held_out": held_out, "files": [_stamp(path) for path in inputs]}
        with checked_output(self._record, RECORD_KIND, replace=replace) as draft:
            draft.write_text(json.dumps(settings))

    def is_finished(self, recipe: Recipe) -> bool:
        """Refuses a run that has trained weights but cannot go on, since a new start would lose them."""
        if not self.best.exists() or self.state.exists():
            return False
        if not (self.path / HISTORY_FILE).exists():
            return not self.pairs.exists()
        last = read_history(self.path)[-1]
        if last["step"] == 0:
            return False
        if last["progress"] >= 1 or (recipe.patience_epochs and not self.pairs.exists()):
            return True
        raise UserError(
            f"The run in {self.path} stopped at step {last['step']:.0f}, and its {RESUME_FILE} is gone, so "
            f"it cannot be resumed. To go on from its best weights, give --init {self.best} and a new folder."
        )

    def finish(self) -> None:
        shutil.rmtree(self.pairs, ignore_errors=True)
        self.state.unlink(missing_ok=True)

    def _recorded(self) -> dict[str, Any] | None:
        try:
            return json.loads(self._record.read_text()) if RECORD_KIND.proves(self._record) else None
        except (FileNotFoundError, ValueError):
            return None


def _recipe_in(record: Mapping[str, Any]) -> Recipe:
    return Recipe.from_record({name: record[name] for name in record.keys() & asdict(Recipe()).keys()})


def _stamp(path: Path) -> list[Any]:
    return [path.name, path.stat().st_size, path.stat().st_mtime_ns]


def _is_same_run(
    record: Mapping[str, Any], recipe: Recipe, held_out: Mapping[str, str], inputs: Sequence[Path]
) -> bool:
    if _recipe_in(record) != recipe or record["held_out"] != held_out or len(record["files"]) != len(inputs):
        return False
    # Every installation changes the shipped models' files, and must not cost a lab its run.
    return all(
        stamp[0] == path.name if path in NAMED.values() else stamp == _stamp(path)
        for stamp, path in zip(record["files"], inputs, strict=True)
    )
