"""Figures and verdicts in words, shared by the terminal and the page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from edge.audit.baselines import BLUR
from edge.audit.gate import FAILED, NOT_MEASURED, PASSED
from edge.audit.scoring import MOST_WORTH

MISSING = "not available"


class Column(NamedTuple):
    title: str
    spec: str


COLUMNS = {
    "repeats_worth": Column("worth", ".1f"),
    "psnr_db": Column("PSNR", ".2f"),
    "ssim": Column("SSIM", ".3f"),
    "psnr_left_out_db": Column("left-out PSNR", ".2f"),
    "ssim_left_out": Column("left-out SSIM", ".3f"),
    "psnr_tissue_db": Column("tissue PSNR", ".2f"),
    "ssim_tissue": Column("tissue SSIM", ".3f"),
    "psnr_strict_db": Column("strict PSNR", ".2f"),
    "ssim_tissue_left_out": Column("left-out tissue SSIM", ".3f"),
    "cnr": Column("CNR", ".2f"),
    "enl": Column("ENL", ".1f"),
    "sharpness": Column("sharpness", ".2f"),
    "grain_kept": Column("grain", ".2f"),
    "invented_spots": Column("invented spots", ".1f"),
    "grid": Column("grid", ".2f"),
}


class Row(NamedTuple):
    """A figure on the first sheet."""

    title: str
    pattern: str  # takes the value and its decimals
    decimals: int
    better: str
    always: bool = True  # or only where it has a limit


ROWS = {
    "over_blur_db": Row("Lead in accuracy over the blur", "{:+.{}f} dB", 2, "higher"),
    "lesion_kept": Row("Contrast kept in a faint 12-pixel lesion", "{:.{}%}", 1, "higher"),
    "invented_spots": Row("Invented spots in a frame", "{:.{}f}", 1, "lower"),
    "grain_kept": Row("Speckle kept", "{:.{}%}", 1, "lower"),
    "repeats_worth": Row("Worth, in averaged repeats", "{:.{}f}", 1, "higher"),
    "sharpness": Row("Steepness kept at edges", "{:.{}%}", 0, "higher"),
    "false_share": Row("Plain places that seem to hold a feature", "{:.{}%}", 1, "lower"),
    "psnr_db": Row("PSNR", "{:.{}f} dB", 2, "higher", always=False),
    "ssim": Row("SSIM", "{:.{}f}", 3, "higher", always=False),
    "worst_float_db": Row("Worst agreement with the float model", "{:.{}f} dB", 1, "higher", always=False),
    "grid": Row("Steps at patch boundaries", "{:.{}f}", 2, "lower", always=False),
}
VERDICTS = {PASSED: "Passed", FAILED: "Failed", NOT_MEASURED: "Could not be measured"}


def number(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)


def interval(estimate: Mapping[str, Any], spec: str) -> str:
    return MISSING if estimate["low"] is None else f"{estimate['low']:{spec}} to {estimate['high']:{spec}}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def shown(figure: str, value: float | None, apart_from: float | None = None) -> str:
    """With more decimals where it would otherwise read the same as a limit."""
    if value is None:
        return "not measured"
    row = ROWS[figure]
    for decimals in range(row.decimals, row.decimals + 4):
        text = row.pattern.format(value, decimals)
        if apart_from is None or text != row.pattern.format(apart_from, decimals):
            break
    return text


def checked_value(check: Mapping[str, Any]) -> str:
    return shown(check["figure"], check["value"], check["limit"])


def limit(check: Mapping[str, Any]) -> str:
    return f"{check['needs']} {shown(check['figure'], check['limit'])}"


def deciding_sentence(engine: Mapping[str, Any]) -> str:
    """The figures that decided the verdict."""
    deciding = [check for check in engine["checks"] if check["verdict"] == engine["verdict"]]
    if engine["verdict"] == PASSED:
        gain = deciding[0]
        return (
            f"It meets every limit, and scores {checked_value(gain)} in accuracy against the best blur "
            f"that keeps lesions as well (limit: {limit(gain)})."
        )
    if engine["verdict"] == FAILED:
        return " ".join(
            f"{ROWS[check['figure']].title}: {checked_value(check)}, but it must be {limit(check)}."
            for check in deciding
        )
    if not engine["subjects"] and engine["seen_subjects"]:
        return "Every subject was seen in training. Audit scans of someone else."
    if engine["headline"]["over_blur_db"]["value"] is None:
        return "No frame has both tissue and a truth. Check the scans and their profile."
    return " ".join(f"{ROWS[check['figure']].title}: {_need(check['figure'])}." for check in deciding)


def _need(figure: str) -> str:
    needs = {
        "worst_float_db": "it needs this model's .onnx file (--reference)",
        "repeats_worth": "it needs repeats or neighbouring frames",
    }
    return needs.get(figure, "the frames hold too little tissue")


def worth_sentence(engine: Mapping[str, Any]) -> str:
    worth, blurs = engine["headline"]["repeats_worth"], engine["beside"][BLUR]["repeats_worth"]
    if worth["value"] is None:
        return ""
    at_least = "at least " * (worth["value"] > MOST_WORTH - 0.5)
    spread = "" if worth["low"] is None else f" (95% interval {interval(worth, '.1f')})"
    return (
        f"One denoised scan is worth {at_least}{worth['value']:.1f} averaged repeats{spread}; "
        f"a blurred one, {blurs['value']:.1f}."
    )


def subjects_sentence(engine: Mapping[str, Any]) -> str:
    subjects, seen = count(len(engine["subjects"]), "subject"), engine["seen_subjects"]
    if seen is None:
        return f"Judged on {subjects}. The model lists no training data: whether it saw them is unknown."
    left_out = f"Left out, as seen in training: {count(len(seen), 'subject')}." if seen else ""
    judged = f"Judged on {subjects} that no stage of training saw." if engine["subjects"] else ""
    return f"{judged} {left_out}".strip()


def blur_setting(blur: Mapping[str, float]) -> str:
    mixed = f", with {blur['input_share']:.0%} of the input mixed in" if blur["input_share"] >= 0.005 else ""
    shape = "box" if blur["flat"] else "Gaussian"
    return f"{shape}, sigma {blur['depth_px']:.2f} deep and {blur['sideways_px']:.2f} sideways{mixed}"


def smallest(headline: Mapping[str, Any], kind: str, pixel_um: tuple[float, float] | None) -> str:
    size = headline["smallest_kept_px"][kind]
    if size is None:
        return "not measured" if kind not in headline["kinds_planted"] else "none"
    if not pixel_um:
        return f"{size} pixels"
    deep, wide = (f"{size * um:.0f}" for um in pixel_um)
    return (
        f"{size} pixels ({deep} µm thick)"
        if kind == "layer"
        else f"{size} pixels ({deep} µm deep, {wide} wide)"
    )


def float_sentence(engine: Mapping[str, Any]) -> str:
    if not (cost := engine["against_float"]):
        return f"Against the float model: {MISSING}. It needs this model's .onnx file (--reference)."
    return (
        f"Against the float model, on {count(cost['frames'], 'frame')}: {cost['psnr_lost_db']:.3f} dB lost. "
        f"Outputs agree to {cost['psnr_db']:.1f} dB, "
        f"at worst {cost['worst_psnr_db']:.1f} ({cost['worst_frame']})."
    )


def check_sentence(check: Mapping[str, Any]) -> str:
    found = "" if check["value"] is None else f": {check['value']:.4g}"
    return f"{check['meaning']}{found}; must be {check['needs']} {check['limit']:g} ({check['option']})"
