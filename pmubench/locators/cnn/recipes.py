"""How the network is trained: as the paper does, or in a few epochs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import nn
from torch.optim import Adam, AdamW, Optimizer

from pmubench.locators.cnn.inputs import FramesInput, Inputs
from pmubench.locators.cnn.layers import ConvNet
from pmubench.locators.cnn.views import Views
from pmubench.locators.muon import Map, Muon, rate_share

_EXAMPLES_A_LINE = 3000  # that the fast recipe sees, within the next two and in whole epochs
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 160_000, 400_000
_RANDOM_SHARE = 0.2  # of the default weights that stays beside the identity
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 20


@dataclass(frozen=True)
class Recipe(ABC):
    inputs: type[Inputs]
    batch: int
    dropout: float
    type_weight: float  # of the type's cross-entropy in the loss; the line's is 1
    bfloat16: bool  # where the processor has it

    @abstractmethod
    def default_epochs(self, faults: int, lines: int) -> int: ...

    @abstractmethod
    def prepare(self, network: ConvNet) -> None:
        """Change the initial weights."""

    @abstractmethod
    def optimisers(self, network: ConvNet, precision: torch.dtype, each: Map) -> list[Optimizer]: ...

    @abstractmethod
    def rate(self, epoch: float, epochs: int) -> float:
        """The share of the initial learning rate, after this many epochs."""


class PaperRecipe(Recipe):
    """Section III-C."""

    def default_epochs(self, faults: int, lines: int) -> int:
        return 400

    def prepare(self, network: ConvNet) -> None:
        """torch's defaults stay."""

    def optimisers(self, network: ConvNet, precision: torch.dtype, each: Map) -> list[Optimizer]:
        return [Adam(network.parameters(), lr=5e-4, weight_decay=1e-6)]

    def rate(self, epoch: float, epochs: int) -> float:
        return 0.987 ** int(epoch)


class FastRecipe(Recipe):
    """Muon on the hidden matrices and AdamW on the rest; the rate warms up, then falls to zero."""

    def default_epochs(self, faults: int, lines: int) -> int:
        examples = max(_FEWEST_EXAMPLES, min(_EXAMPLES_A_LINE * lines, _MOST_EXAMPLES))
        return max(_FEWEST_EPOCHS, min(round(examples / faults), _MOST_EPOCHS))

    @torch.no_grad()
    def prepare(self, network: ConvNet) -> None:
        """Start the convolutions near the identity, so that the input reaches the dense layers intact."""
        layers = list(network.stages.modules())
        first, *inner = (layer.weight for layer in layers if isinstance(layer, nn.Conv2d))
        first[:, :, 0, ::2] *= _RANDOM_SHARE
        for kernel in inner:
            outputs, inputs = kernel.shape[:2]
            kernel.mul_(_RANDOM_SHARE)[:, :, 0, 1] += torch.eye(inputs).repeat(outputs // inputs, 1)
        for norm in [layer for layer in layers if isinstance(layer, nn.BatchNorm2d)][:-1]:
            norm.bias.fill_(1)  # where the activation is nearly linear

    def optimisers(self, network: ConvNet, precision: torch.dtype, each: Map) -> list[Optimizer]:
        kernels = [weights for weights in network.stages.parameters() if weights.ndim > 1]
        dense = [weights for weights in network.dense.parameters() if weights.ndim > 1]
        rest = [weights for weights in network.parameters() if weights not in {*kernels, *dense}]
        return [
            Muon(kernels, precision, each, lr=0.005, momentum=0.9, decay=0.1),
            Muon(dense, precision, each, lr=0.025, momentum=0.9, decay=0.1),
            AdamW(rest, lr=0.01, betas=(0.9, 0.99), weight_decay=0),
        ]

    def rate(self, epoch: float, epochs: int) -> float:
        return rate_share(epoch / epochs)


RECIPES = {
    "fast": FastRecipe(Views, batch=256, dropout=0, type_weight=8, bfloat16=True),
    "paper": PaperRecipe(FramesInput, batch=128, dropout=0.5, type_weight=1, bfloat16=False),
}
