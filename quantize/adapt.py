"""From a lab's files to an audited INT8 model."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge.audit.dataset import Entry, survey
from edge.audit.gate import FAILED, NOT_MEASURED, PASSED
from edge.audit.run import audit, check_outputs
from edge.audit.terminal import summary
from edge.graph.metadata import ModelInfo
from edge.measures.regions import Patches
from edge.models import locate
from firmware_bridge.console import note
from firmware_bridge.profile import load_profile
from firmware_bridge.scale import suggesting_window
from quantize.defaults import TOLERANCE_DB, TUNING_STEPS
from quantize.output import check_model_output
from quantize.run import scratch_beside, write_int8
from trainer.checkpoint import Checkpoint, load_checkpoint
from trainer.data.pairs import Pairs, scans_of
from trainer.data.split import HELD_OUT_SHARE, TRAIN, Split
from trainer.loop import Training
from trainer.recipe import FINE_TUNING, Recipe
from trainer.run import describe_model

READ_FRAMES = 256  # a few minutes of training on a CPU see each of them about twice
ENDINGS = {
    PASSED: "{model} passed its audit: {page}",
    FAILED: "{model} failed its audit, so do not use it on patients: {page}",
    NOT_MEASURED: "{model} is written, but its audit could not reach a verdict: {page}",
}


def adapt(
    data: Sequence[Path],
    out: Path,
    init: str,
    settings: Mapping[str, Any],
    profile_file: Path | None = None,
    replace: bool = False,
) -> str:
    """Writes the model, and its audit beside it. `settings` change the recipe. Returns the verdict."""
    start = load_checkpoint(init)
    recipe = Recipe(start.info.variant, **{**FINE_TUNING, **settings})
    profile = load_profile(profile_file)
    page = out.with_suffix(".html")
    with suggesting_window(start.info.window_db):
        scans = survey(scans_of(data, profile), profile, Patches())
    inputs = [*scans.files, locate(init), profile_file]
    check_model_output(out, inputs, replace)
    check_outputs(inputs, html=page, replace=replace)
    for refusal in scans.refusals:
        note(f"Left out: {refusal}")
    aside = _set_aside(scans.usable)
    print(_describe_aside(aside))

    with scratch_beside(out) as scratch:
        taught = [scan.path for scan in scans.usable if scan not in aside]
        store = Pairs(taught, scratch, profile, READ_FRAMES)
        split = Split(store.all, {pair.subject: TRAIN for pair in store.all})
        print(*split.describe_evidence(), sep="\n")
        training = Training(start.network, store, split, recipe, None, fine_tuning=True)
        training.run(time.monotonic(), devices=1)
        print(training.compared_with_start())
        info = describe_model(recipe.model, split, [start.info], "adapted")
        tuned = Checkpoint(start.network, info, recipe)
        write_int8(tuned, store, split, out, TOLERANCE_DB, TUNING_STEPS, replace)

    audited = [scan.path for scan in aside or scans.usable]
    found = audit(
        audited, [out, *_rivals(init, start.info, info)], profile=profile, html=page, replace=replace
    )
    verdict: str = next(iter(found["engines"].values()))["verdict"]
    print("", summary(found), "", ENDINGS[verdict].format(model=out, page=page), sep="\n")
    return verdict


def _set_aside(scans: Sequence[Entry]) -> list[Entry]:
    """A tenth of the subjects, at least one, but never the only one. Only their names decide who."""
    subjects = sorted({_subject(scan) for scan in scans}, key=lambda name: hashlib.sha256(name).digest())
    count = min(max(1, round(HELD_OUT_SHARE * len(subjects))), len(subjects) - 1)
    return [scan for scan in scans if _subject(scan) in subjects[:count]]


def _subject(scan: Entry) -> bytes:
    """As the split spells it. To the audit, a file that names nobody is a subject of its own."""
    return scan.group.subject.strip().casefold().encode(errors="replace")


def _describe_aside(aside: Sequence[Entry]) -> str:
    if not aside:
        return "With one subject or file, nothing can be kept aside, so the audit will give no verdict."
    text = f"Kept aside for the audit: {', '.join(scan.name for scan in aside)}."
    if not all(scan.info.subject for scan in aside):
        text += " Files that name no subject count as different people; probe-import --subject names them."
    return text


def _rivals(init: str, start: ModelInfo, adapted: ModelInfo) -> list[str]:
    """The starting model, where the audit can run it on these frames."""
    other_window = start.window_db and adapted.window_db and start.window_db != adapted.window_db
    return [init] if locate(init).suffix.lower() == ".onnx" and not other_window else []
