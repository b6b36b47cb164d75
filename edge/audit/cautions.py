"""What a reader must know before relying on the verdict."""

from collections.abc import Iterator, Mapping
from typing import Any

from edge.audit.baselines import BLUR
from edge.audit.wording import count

NOTABLE_CORRELATION = 0.03
NOTABLE_SHORTFALL = 0.05  # of a feature's contrast
FEW_SUBJECTS, FEW_FRAMES = 5, 20
MOST_REFUSALS = 2  # spelled out; --json has all


def about_evidence(data: Mapping[str, Any]) -> Iterator[str]:
    frames, subjects = data["judged"]["frames"], len(data["judged"]["subjects"])
    only = "only " * (frames < FEW_FRAMES)
    if subjects == 1:
        yield (
            f"The evidence is {only}{count(frames, 'frame')} of one person. It says little about other "
            "people, and gives no confidence intervals."
        )
    elif 1 < subjects < FEW_SUBJECTS:
        yield (
            f"The evidence is {only}{count(frames, 'frame')} of {subjects} subjects, so the confidence "
            "intervals are too narrow."
        )
    if (unnamed := data["judged"]["unnamed_scans"]) and subjects > 1:
        yield f"Scans that name no subject ({unnamed}) count as one each, though they may be of one person."
    if data["simulated"]:
        yield "These frames include simulated ones, which say nothing about patients."
    if data["neighbours"]:
        yield f"{data['neighbours']} Their anatomy differs a little, so worth is likely understated."
    if (correlation := data["repeat_correlation"] or 0) > NOTABLE_CORRELATION:
        yield (
            f"The repeats share part of their speckle (correlation {correlation:.2f}). That part counts as "
            "anatomy here, so the worth, which is in independent repeats, is likely understated."
        )
    if skipped := data["skipped_frames"]:
        yield f"Frames left out because no repeat or neighbour could serve as their truth: {skipped}."
    yield from (f"Left out: {reason}" for reason in data["refused"][:MOST_REFUSALS])
    if more := len(data["refused"][MOST_REFUSALS:]):
        yield f"Further scans left out for want of a truth: {more}."


def about_small_features(engines: Mapping[str, Any]) -> Iterator[str]:
    """For each engine, the feature in which it falls furthest short of its blur."""
    for name, engine in engines.items():
        own, blurs = engine["headline"], engine["beside"][BLUR]
        shortfalls = [
            (theirs - ours, kind, size, theirs, ours)
            for kind, shares in own["kept_by_size"].items()
            for (size, ours), (_, theirs) in zip(shares, blurs["kept_by_size"][kind], strict=True)
            if theirs - ours > NOTABLE_SHORTFALL or size == _kept_by_the_blur_alone(own, blurs, kind)
        ]
        if shortfalls:
            _, kind, size, theirs, ours = max(shortfalls)
            yield (
                f"The blur keeps smaller features than {name} does: in a {size}-pixel {kind}, "
                f"{theirs:.0%} of the contrast against {ours:.0%}."
            )


def _kept_by_the_blur_alone(own: Mapping[str, Any], blurs: Mapping[str, Any], kind: str) -> int | None:
    ours, theirs = own["smallest_kept_px"][kind], blurs["smallest_kept_px"][kind]
    return theirs if theirs and (ours is None or theirs < ours) else None
