"""The whole audit in one call: what `edge-eval` does."""

import json as json_text
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edge.audit.contenders import open_contenders
from edge.audit.dataset import survey
from edge.audit.measure import Measurements
from edge.audit.results import results
from edge.measures.regions import Patches
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.output import check_replaceable, checked_output, html_kind, json_kind
from firmware_bridge.profile import Profile
from firmware_bridge.scale import suggesting_window

FIGURES_KIND = json_kind("audit", "format", "engines", "methods")
PAGE_KIND = html_kind("audit", "<title>Denoiser audit</title>")


def check_outputs(
    inputs: Iterable[str | Path | None],
    *,
    html: Path | None = None,
    json: Path | None = None,
    replace: bool = False,
) -> None:
    """Refuses now what `audit` would refuse to replace."""
    if html and json and html.resolve() == json.resolve():
        raise UserError("--json and --html name the same file. Give each its own.")
    inputs = list(inputs)
    for path, kind in ((html, PAGE_KIND), (json, FIGURES_KIND)):
        if path:
            check_replaceable(path, kind, inputs, replace)


def audit(
    data: Sequence[Path],
    engines: Sequence[str | Path] = ("shipped",),
    *,
    profile: Profile | None = None,
    html: Path | None = None,
    json: Path | None = None,
    replace: bool = False,
    inputs: Iterable[Path | None] = (),
    limits: Mapping[str, float] | None = None,
    runtime: str | None = None,
    grain: float | None = None,
    reference: str | None = None,
    keys: Path | None = None,
    patches: Patches | None = None,
    baselines: Sequence[str] = (),
    sample: int = 16,
) -> dict[str, Any]:
    """Every figure, as `json` holds it. `inputs` are further files that no output may replace."""
    names = list(map(str, engines))
    patches = patches or Patches()
    with ExitStack() as stack:
        contenders = open_contenders(stack, names, runtime, grain, reference, keys)
        stack.enter_context(suggesting_window(contenders[0].model.window_db))
        scans = survey(data, profile, patches)
        models = [locate(name) for name in ("shipped", reference, *names) if name and "://" not in name]
        check_outputs([*scans.files, *models, *inputs], html=html, json=json, replace=replace)
        # Drafts come first, so that a folder that cannot be written is found before the work.
        page = html and stack.enter_context(checked_output(html, PAGE_KIND, replace=replace))
        figures = json and stack.enter_context(checked_output(json, FIGURES_KIND, replace=replace))
        measured = Measurements(scans.usable, contenders, patches, baselines, sample)
        found = results(measured, limits or {}, scans.refusals)
        if figures:
            figures.write_text(json_text.dumps(found, indent=1, allow_nan=False))
        if page:
            from edge.audit.page import render

            page.write_text(render(found, measured), encoding="utf-8")
    return found
