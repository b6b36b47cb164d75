"""Networks in files. Loading one never unpickles code."""

import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from onnx import numpy_helper
from torch import nn

from edge.graph.edit import load_model
from edge.graph.metadata import ModelInfo
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.output import atomic_output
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
        with atomic_output(path) as draft:
            torch.save({"format": FORMAT, "weights": self.network.state_dict(), **fields}, draft)


def load_checkpoint(name: str | Path) -> Checkpoint:
    """From a .ckpt, from one of our ONNX models, or 'shipped'."""
    path = locate(name)
    if path.suffix.lower() == ".onnx":
        return _from_model(path)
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
    return Checkpoint(network, info, Recipe(**stored["recipe"]))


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
