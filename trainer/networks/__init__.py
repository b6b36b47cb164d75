"""Every network, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from firmware_bridge.errors import UserError
from trainer.networks.base import Network
from trainer.networks.dncnn import DnCNN
from trainer.networks.luswin import LUSwin, LUSwinConfig
from trainer.networks.swin_unet import SwinUNet
from trainer.networks.tear import TEAR
from trainer.networks.unet import UNet

PUBLISHED = {
    "c64": LUSwinConfig(64, 4),
    "c48": LUSwinConfig(48, 4),
    "c32": LUSwinConfig(32, 4),
    "b3": LUSwinConfig(64, 3),
}
LUSWINS = {
    # Half the heads, half the MLP and ReLU: on a GPU the elementwise work costs more than the products.
    "c32b3": LUSwinConfig(32, 3, heads=1, mlp_ratio=2, activation="relu"),
    # Attention over the finest tokens is half of c32b3's cost, and adds little.
    "c32-fast": LUSwinConfig(32, 2, heads=1, mlp_ratio=2, activation="relu", bare_levels=1),
    **PUBLISHED,
    **{f"{name}-paper": replace(config, paper_ends=True) for name, config in PUBLISHED.items()},
}
NETWORKS: dict[str, Callable[[], Network]] = {
    **{name: partial(LUSwin, config) for name, config in LUSWINS.items()},
    "tear": TEAR,
    "tear-ungated": partial(TEAR, gated=False),
    "dncnn": DnCNN,
    "unet": UNet,
    "swin-unet": SwinUNet,
}


def build_network(name: str) -> Network:
    if name not in NETWORKS:
        raise UserError(f"There is no network called {name!r}. Choose from {', '.join(NETWORKS)}.")
    return NETWORKS[name]()
