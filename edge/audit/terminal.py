"""The short report."""

from collections.abc import Iterator, Mapping
from typing import Any

from edge.audit import wording
from edge.audit.baselines import CLASSICAL
from edge.audit.gate import FAILED, NOT_MEASURED, PASSED
from edge.audit.wording import COLUMNS, count, number

SHOWN = ("psnr_db", "ssim", "psnr_left_out_db", "psnr_strict_db", "repeats_worth", "sharpness", "grid")
MARKS = {PASSED: "PASS", FAILED: "FAIL", NOT_MEASURED: "NOT MEASURED"}


def summary(results: Mapping[str, Any]) -> str:
    # Names come from users' files, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in _lines(results))


def _lines(results: Mapping[str, Any]) -> Iterator[str]:
    data = results["data"]
    counts = (
        count(data["frames"], "frame"),
        count(len(data["subjects"]), "subject"),
        count(len(data["sites"]), "site"),
    )
    yield "{} of {} at {}".format(*counts)
    yield from _table({name: method["overall"] for name, method in results["methods"].items()})
    yield "Left-out: the input is not in its truth. Strict: tissue only, and left out where possible."
    if CLASSICAL.keys() & results["sample"].keys():
        yield from ("", f"On a sample of {count(len(data['sample']), 'frame')}")
        yield from _table(results["sample"])
    for name, engine in results["engines"].items():
        yield from ("", f"{name}: model {engine['model_id']}, {engine['engine']} on {engine['device']}")
        yield from (f"  {line}" for line in _engine_lines(results, engine) if line)
    if results["notes"]:
        yield from ("", *results["notes"])


def _engine_lines(results: Mapping[str, Any], engine: Mapping[str, Any]) -> Iterator[str]:
    yield wording.subjects_sentence(engine)
    blur = wording.blur_setting(results["settings"][engine["blur"]])
    yield f"Its blur, matched in grain and lesions: {blur}."
    yield wording.worth_sentence(engine)
    smallest = wording.smallest(engine["headline"], "lesion", results["data"]["pixel_um"])
    yield f"Smallest lesion kept: {smallest}."
    yield wording.float_sentence(engine)
    for check in engine["checks"]:
        yield f"{MARKS[check['verdict']]}  {wording.check_sentence(check)}"
    yield f"{wording.VERDICTS[engine['verdict']]}. {wording.deciding_sentence(engine)}"


def _table(methods: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    rows = [["", *(COLUMNS[figure].title for figure in SHOWN)]]
    for name, scores in methods.items():
        if scores["psnr_db"]["value"] is None:
            continue
        cells = [number(scores[figure]["value"], COLUMNS[figure].spec) for figure in SHOWN]
        rows.append([name, *cells])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
