"""LUSwin (Liao et al., Photonics 10(4):468, 2023), in every size."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from trainer.networks import geometry
from trainer.networks.base import Network
from trainer.networks.ends import CENTRE, FLAT, GAIN, ROUGH, OverlappingEnds, PaperEnds
from trainer.networks.geometry import SHIFTS
from trainer.networks.swin import Expand, Merge, SwinLayer


@dataclass(frozen=True)
class LUSwinConfig:
    dim: int
    levels: int
    heads: int = 2  # at the first level; doubled, like `dim`, at each one below
    mlp_ratio: int = 4
    activation: str = "gelu"
    paper_ends: bool = False
    bare_levels: int = 0  # the finest ones, which have no Swin layers


class LUSwin(Network):
    float_layers = ("ends.",)

    def __init__(self, config: LUSwinConfig) -> None:
        super().__init__()
        self.config = config
        self.ends = PaperEnds(config.dim) if config.paper_ends else OverlappingEnds(config.dim)
        self.body = nn.ModuleList()
        self._route: list[tuple[str, int, str]] = []  # for each of `body`: kind, level, its tables

        def add(kind: str, level: int, table: str, module: nn.Module) -> None:
            self.body.append(module)
            self._route.append((kind, level, table))

        def add_block(level: int) -> None:
            for shift in SHIFTS if level >= config.bare_levels else ():
                layer = SwinLayer(
                    config.dim << level, config.heads << level, config.mlp_ratio, config.activation
                )
                add("layer", level, f"window{level}_{shift}", layer)

        upper = range(config.levels - 1)
        for level in upper:
            add_block(level)
            add("merge", level, f"merge{level}", Merge(config.dim << level))
        add_block(config.levels - 1)
        for level in reversed(upper):
            add("expand", level, f"merge{level}", Expand(config.dim << level))
            add_block(level)

    def forward(self, frames: Tensor) -> Tensor:
        return self.forward_with_tables(frames)[0]

    def forward_with_tables(self, frames: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        _, depth, alines = frames.shape
        tables = geometry.tables(depth, alines, self.config.levels, frames.device)
        return self.denoise(frames, tables), tables

    def denoise(self, frames: Tensor, tables: dict[str, Tensor]) -> Tensor:
        _, depth, alines = frames.shape
        bordered = frames.index_select(1, tables["pixel_rows"]).index_select(2, tables["pixel_columns"])
        x = self.ends.embed(bordered[:, None]).contiguous()
        skips = []
        for (kind, _, table), module in zip(self._route, self.body, strict=True):
            tokens, slots = tables[f"{table}.tokens"], tables[f"{table}.slots"]
            if kind == "layer":
                x = module(x, tokens, slots)
            elif kind == "merge":
                skips.append(x)
                x = module(x, tokens)
            else:
                x = module(x, slots) + skips.pop()
        clean = self.ends.render(x, bordered[:, None], tables["ring"])
        return clean.narrow(1, 0, depth).narrow(2, 0, alines)

    def steps(self) -> list[dict[str, Any]]:
        """`name` is the prefix of a step's weights and scales; the other names are tables."""
        config = self.config
        if config.paper_ends:
            return []
        ends = {"name": "ends", "dim": config.dim, "centre": CENTRE, "gain": GAIN}
        ends |= {"rows": "pixel_rows", "columns": "pixel_columns"}
        body = []
        for index, (kind, level, table) in enumerate(self._route):
            step = {"kind": kind, "name": f"body.{index}", "dim": config.dim << level}
            step |= {"tokens": f"{table}.tokens", "slots": f"{table}.slots"}
            if kind == "layer":
                step |= {"heads": config.heads << level, "activation": config.activation}
                step |= {"relative": f"body.{index}.relative"}
            body.append(step)
        head = {"kind": "head", **ends, "ring": "ring", "flat": FLAT, "rough": ROUGH}
        return [{"kind": "embed", **ends}, *body, head]
