"""Limits for a deployment, and the verdict. Light, so that the command's options can be made from it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

PASSED, FAILED, NOT_MEASURED = "passed", "failed", "not measured"


class Rule(NamedTuple):
    figure: str  # of an engine's headline
    metavar: str
    meaning: str
    default: float | None = None


RULES = {
    # Ten times what tuning the blur on a sample gives away, so that no mere blur passes.
    "--min-gain": Rule("over_blur_db", "DB", "strict PSNR over the matched blur's, in dB", 0.02),
    # Half of the lesion's power, the usual mark of what a filter passes.
    "--min-contrast": Rule(
        "lesion_kept", "SHARE", "share of a 12-pixel lesion's contrast kept, from 0 to 1", 0.7
    ),
    "--max-spots": Rule("invented_spots", "N", "invented spots in a 300 x 600 frame", 1),
    # The blur is given the engine's grain, so doing nearly nothing must be ruled out: two repeats keep half.
    "--max-grain": Rule("grain_kept", "SHARE", "share of the speckle kept, from 0 to 1", 0.5),
    "--min-repeats": Rule("repeats_worth", "N", "averaged repeats that one denoised scan is worth"),
    "--min-psnr": Rule("psnr_db", "DB", "PSNR against the average of all repeats, in dB"),
    "--min-ssim": Rule("ssim", "SSIM", "SSIM against the average of all repeats"),
    "--min-float-psnr": Rule(
        "worst_float_db", "DB", "PSNR against the float model on the worst frame, in dB"
    ),
    "--max-false": Rule("false_share", "SHARE", "share of plain places that show a feature, from 0 to 1"),
    "--max-grid": Rule("grid", "RATIO", "steps across patch boundaries over steps elsewhere"),
}


def check(headline: Mapping[str, Any], limits: Mapping[str, float]) -> list[dict[str, Any]]:
    """`limits`, by option, add to the defaults or replace them. A figure must beat its limit: a tie fails."""
    checks = []
    for option, rule in RULES.items():
        limit = limits.get(option, rule.default)
        if limit is None:
            continue
        value = headline[rule.figure]["value"]
        needs = "above" if option.startswith("--min") else "below"
        if value is None:
            verdict = NOT_MEASURED
        else:
            verdict = PASSED if (value > limit if needs == "above" else value < limit) else FAILED
        facts = {"option": option, "figure": rule.figure, "meaning": rule.meaning, "needs": needs}
        checks.append(facts | {"limit": limit, "value": value} | outcome([verdict]))
    return checks


def outcome(verdicts: Iterable[str]) -> dict[str, Any]:
    """The worst of them. What was not measured has not passed."""
    worst = max(verdicts, key=[PASSED, NOT_MEASURED, FAILED].index)
    return {"verdict": worst, "passed": worst == PASSED}
