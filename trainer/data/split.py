"""The one split by subject, which every later stage inherits."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge.graph.metadata import ModelInfo
from edge.truth import describe_neighbours
from firmware_bridge.errors import UserError
from trainer.data.pairs import Pair

PARTS = TRAIN, VALIDATION, TEST = "train", "validation", "test"  # from most seen to least
HELD_OUT_SHARE = 0.1
FEWEST_SUBJECTS = {VALIDATION: 2, TEST: 5}
# Where nobody can be spared, a strip of each frame validates. Whole frames could not: their neighbours
# have them in their targets.
STRIP_SHARE, NARROWEST_STRIP = 1 / 6, 32
NARROWEST_CUT = 4 * NARROWEST_STRIP


@dataclass(frozen=True)
class Split:
    pairs: Sequence[Pair]
    subjects: dict[str, str]  # the part that each is in

    def part(self, name: str) -> list[Pair]:
        return [pair for pair in self.pairs if self.subjects[pair.subject] == name]

    def for_training(self) -> tuple[list[Pair], list[Pair]]:
        """What to learn from, and what to validate on."""
        if held_out := self.part(VALIDATION):
            return self.part(TRAIN), held_out
        learned, strips = [], []
        for pair in self.part(TRAIN):
            if pair.alines < NARROWEST_CUT:
                learned.append(pair)
                continue
            rest, strip = pair.cut(pair.alines - max(NARROWEST_STRIP, int(STRIP_SHARE * pair.alines)))
            learned.append(rest)
            strips.append(strip)
        return learned, strips or learned

    def describe(self) -> str:
        names = {part: [name for name, its in self.subjects.items() if its == part] for part in PARTS}
        lines = ["Subjects: " + ", ".join(f"{len(names[part])} {part}" for part in PARTS)]
        if not names[TEST]:
            few = len(self.subjects) < FEWEST_SUBJECTS[TEST]
            lines.append(("Too few subjects, so no" if few else "No") + " test set is held out.")
        return "\n".join([*lines, *self.describe_evidence()])

    def describe_evidence(self) -> list[str]:
        """Where the truth and the validation come from, unless from repeats and from other subjects."""
        lines = [describe_neighbours(pair.neighbours for pair in self.pairs)]
        learned, validated = self.for_training()
        if validated is learned:
            lines.append("Validation uses training frames, so its figures flatter the model.")
        elif not self.part(VALIDATION):
            lines.append("Validation uses a strip at the side of each frame, which training leaves out.")
        return list(filter(None, lines))

    def record(self, parents: Sequence[ModelInfo]) -> tuple[list[str], dict[str, str]]:
        """A model's `seen` and `split`: hashes of content, never names."""
        seen = {pair.hash for pair in self.pairs if self.subjects[pair.subject] != TEST}
        seen.update(*(parent.seen or () for parent in parents))
        scans = {scan: part for parent in parents for scan, part in parent.split.items()}
        return sorted(seen), scans | {pair.scan: self.subjects[pair.subject] for pair in self.pairs}


def split_subjects(
    pairs: Sequence[Pair], parents: Sequence[ModelInfo], chosen: Mapping[str, str] | None = None
) -> Split:
    """Subjects stay where `parents` had them. New ones go where `chosen`, or else where their hash says."""
    first_scans: dict[str, str] = {}
    for pair in pairs:
        first_scans[pair.subject] = min(pair.scan, first_scans.get(pair.subject, pair.scan))
    parts = _inherited(pairs, parents)
    for name, part in (chosen or {}).items():
        subject = name.strip().casefold()
        if subject not in first_scans:
            raise UserError(f"No scan has the subject {name!r}. There are: {', '.join(sorted(first_scans))}.")
        if parts.setdefault(subject, part) != part:
            raise UserError(f"An earlier stage used {name!r} for {parts[subject]}. Hold out another subject.")

    new = sorted(
        set(first_scans) - set(parts), key=lambda s: hashlib.sha256(first_scans[s].encode()).digest()
    )
    for part, fewest in FEWEST_SUBJECTS.items():
        if not chosen and len(first_scans) >= fewest:
            wanted = max(1, round(HELD_OUT_SHARE * len(first_scans))) - list(parts.values()).count(part)
            for _ in range(min(wanted, len(new) - (TRAIN not in parts.values()))):
                parts[new.pop()] = part
    parts |= dict.fromkeys(new, TRAIN)
    if TRAIN not in parts.values():
        raise UserError("Every subject here is held out for validation or test. Add the training scans.")
    return Split(pairs, dict(sorted(parts.items())))


def _inherited(pairs: Sequence[Pair], parents: Sequence[ModelInfo]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for parent in parents:
        seen = set(parent.seen or ())
        for pair in pairs:
            part = parent.split.get(pair.scan) or (TRAIN if pair.hash in seen else None)
            if part:
                parts[pair.subject] = min(part, parts.get(pair.subject, part), key=PARTS.index)
    return parts
