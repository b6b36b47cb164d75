"""What to install: the options given now, over every earlier choice."""

import argparse
import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

from edge.cart import places
from edge.cart.record import Choices, load_record
from edge.cart.settings import Settings
from edge.models import NAMED
from firmware_bridge.errors import UserError

NONE = "none"  # takes back an earlier --bind or --profile


def choose(args: argparse.Namespace, settings: Settings) -> Choices:
    choices = _earlier_choices(settings.options["engine"], model_given=bool(args.model))
    choices.engine = args.engine or choices.engine
    choices.model = args.model or choices.model
    choices.frames = tuple(args.frame or choices.frames)
    model = Path(choices.model)
    if choices.model not in NAMED and not (model.is_file() and model.resolve().suffix.lower() == ".onnx"):
        raise UserError(f"There is no .onnx model at {model}. Give --model a file, or {' or '.join(NAMED)}.")
    if args.profile not in (None, NONE) and not Path(args.profile).is_file():
        raise UserError(f"There is no profile at {args.profile}. probe-import --inspect drafts one.")
    return choices


def apply_options(args: argparse.Namespace, settings: Settings) -> None:
    options = settings.options
    if args.record is not None:
        options["record"] = (options["record"] or str(places.RECORDINGS)) if args.record else None
    if args.profile == NONE:
        options["profile"] = None
    elif args.profile:
        options["profile"] = str(places.PROFILE)
    if args.bind:
        settings.other_words = [word for word in settings.other_words if word != "--insecure"]
    if args.bind == NONE:
        options.update(bind=None, keys=None)
    elif args.bind:
        options.update(bind=args.bind, keys=options["keys"] or str(places.KEYS / "server"))


def keep_model(model: str) -> str:
    """A copy that the service can read. It is named by its hash, so an earlier engine's model stays."""
    if model in NAMED:
        return model
    content = Path(model).read_bytes()
    copy = places.CONFIG / f"model-{hashlib.sha256(content).hexdigest()[:12]}.onnx"
    places.put(copy, content)
    return str(copy)


def read_manifest(engine: str) -> dict[str, Any]:
    with zipfile.ZipFile(engine) as archive:
        return json.loads(archive.read("manifest.json"))


def _earlier_choices(serving: str | None, model_given: bool) -> Choices:
    if serving is None:
        return Choices()
    record = load_record()
    if record and record.installed == serving:
        return record.choices
    # With no record of it, the engine was set by hand or by the installer of 0.1, and speaks for itself.
    if serving in NAMED:
        return Choices("cpu", serving)
    path = str(places.STATE / serving)  # the service's working folder
    if path.lower().endswith(".onnx"):
        return Choices("cpu", path)
    try:
        manifest = read_manifest(path)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        if model_given:
            return Choices()
        raise UserError(
            f"The service's engine, {path}, cannot be read ({error}), so its model is unknown. Give --model."
        ) from None
    if manifest["kind"] == ".fused":
        return Choices("fused", manifest["source"])
    frames = tuple(f"{depth}x{alines}" for depth, alines in manifest["shapes"])
    return Choices(manifest["precision"], manifest["source"], frames)
