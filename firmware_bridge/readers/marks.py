"""The text by which a result, in any format, says how it was made."""

import json
from typing import Any

from firmware_bridge.source import ScanInfo

MARK = "denoised_by"  # the key that it is kept under


def mark_text(info: ScanInfo) -> str:
    facts = {"model": info.denoised_by, "grain": info.grain, "compound": info.compound, "merged": info.merged}
    return json.dumps(facts | {"pixel_um": info.pixel_um, "frame_um": info.frame_um})


def read_mark(text: str) -> ScanInfo:
    """The first release wrote the model's ID alone."""
    if not text.startswith("{"):
        return ScanInfo(denoised_by=text)
    facts: dict[str, Any] = json.loads(text)
    return ScanInfo(
        denoised_by=facts["model"],
        grain=facts["grain"],
        compound=facts["compound"],
        merged=facts["merged"],
        pixel_um=facts["pixel_um"] and tuple(facts["pixel_um"]),
        frame_um=facts["frame_um"],
    )
