"""Networks in files. Loading one never unpickles code."""

import io
import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from onnx import numpy_helper
from torch import nn

from edge.graph.edit import load_model
from edge.graph.metadata import ModelInfo
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.output import NO_KIND, checked_output
from trainer.networks import Network, build_network
from trainer.recipe import Recipe

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    info: ModelInfo  # its `id` names only the data; the quantizer adds hash, variant and date
    recipe: Recipe

    def save(self, path: Path) -> None:
        fields = {"info": self.info.to_json(), "recipe": asdict(self.recipe)}
        save_tensors({"format": FORMAT, "weights": self.network.state_dict(), **fields}, path)


def save_tensors(contents: dict[str, Any], path: Path) -> None:
    """Into a folder that the run has claimed. Through memory, since torch hides why a write failed."""
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    with checked_output(path, NO_KIND, replace=True) as draft:
        draft.write_bytes(buffer.getbuffer())


def load_checkpoint(name: str | Path) -> Checkpoint:
    """From a .ckpt, from one of our ONNX models, or 'shipped'."""
    path = locate(name)
    if path.suffix.lower() == ".onnx":
        return _from_model(path)
    path.open("rb").close()  # so that a file that may not be read is not called damaged
    try:
        stored = torch.load(path, "cpu", weights_only=True)
        if stored["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer release. Upgrade luswin-edge to use it.")
        info = ModelInfo.from_json(stored["info"])
        network = build_network(info.variant)
        network.load_state_dict(stored["weights"])
    except (pickle.UnpicklingError, RuntimeError, LookupError, EOFError, TypeError, OSError) as error:
        raise UserError(
            f"{path} is not a whole checkpoint of ours. Give a best.ckpt from luswin-train."
        ) from error
    return Checkpoint(network, info, Recipe.from_record(stored["recipe"]))


def _from_model(path: Path) -> Checkpoint:
    model, info = load_model(path)
    if not info.variant:
        raise UserError(
            f"{path} was not made by luswin-quantize, so its network is unknown. Give a best.ckpt."
        )
    network = build_network(info.variant)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    transposed = {f"{name}.weight" for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    for name, weight in network.state_dict().items():
        if weight.is_floating_point():  # batch counters are not exported
            array = numpy_helper.to_array(stored[name])
            weight.copy_(torch.tensor(array.T if name in transposed else array))
    data_name = info.id.removeprefix(f"{info.id[:9]}{info.variant}-").rpartition("-")[0]
    return Checkpoint(network, replace(info, id=data_name), Recipe(info.variant))
