"""The frame of the convolutional networks, which gives them LUSwin's scaling, borders and start."""

import torch
from torch import Tensor, nn

from edge.graph.weights import OVERLAP
from trainer.networks.base import Network
from trainer.networks.ends import CENTRE, GAIN, OverlappingEnds
from trainer.networks.geometry import cover, mirrored


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(layer.weight)
    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)  # trains faster
    return layer


def normalised_convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(Network):
    """The input, plus a linear filter that starts as a mild blur, plus a `head` that starts at zero."""

    float_layers: tuple[str, ...] = ("blur", "stem", "head")

    def __init__(self, multiple: int, head: nn.Conv2d) -> None:
        super().__init__()
        self.multiple, self.head = multiple, head
        for parameter in head.parameters():
            nn.init.zeros_(parameter)
        side = 2 * OVERLAP + 1
        self.blur = nn.Conv2d(1, 1, side, bias=False)
        self.blur.weight.data.copy_(OverlappingEnds(1).head_pixels.weight[:1, :, :side, :side])

    def correction(self, x: Tensor) -> Tensor:
        """From (batch, 1, depth, A-line), with sides that `multiple` divides, through `head` to the same."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        _, depth, alines = frames.shape
        bordered = frames[:, None] - CENTRE
        for axis, size in ((2, depth), (3, alines)):
            count = cover(size, self.multiple) * self.multiple + 2 * OVERLAP
            bordered = bordered.index_select(axis, mirrored(size, OVERLAP, count, frames.device))
        inner = bordered[..., OVERLAP:-OVERLAP, OVERLAP:-OVERLAP]
        change = self.correction(inner * GAIN) / GAIN**2 + self.blur(bordered)
        return frames + change[:, 0].narrow(1, 0, depth).narrow(2, 0, alines)
