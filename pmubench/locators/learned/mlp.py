"""`mlp`: a multilayer perceptron, the network that most papers on learned locators compare with."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import nn

from pmubench.locators.learned.learner import Count
from pmubench.locators.learned.neural import Heads, NeuralLearner, dense_layers


@dataclass(kw_only=True, eq=False)
class MLP(NeuralLearner):
    """`depth` hidden layers of `width` units each."""

    name = "mlp"

    epochs: Count = 16
    width: Count = 128
    depth: Annotated[int, Field(ge=1, le=16)] = 3

    def _layers(self) -> list[nn.Module]:
        hidden = dense_layers(len(self._scaling.feature_mean), *[self.width] * self.depth)
        return [*hidden, Heads(self.width, len(self._feeder.lines))]
