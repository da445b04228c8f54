"""`mlp`: a multilayer perceptron, the network that most papers on learned locators compare with."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from pmubench.locators.learned.discriminants import discriminant_axes
from pmubench.locators.learned.learner import Count
from pmubench.locators.learned.neural import Heads, NeuralLearner, dense_layers
from pmubench.simulation import Faults


@dataclass(kw_only=True, eq=False)
class MLP(NeuralLearner):
    """`depth` layers of `width` units, on the features and their projections on discriminant `axes`."""

    name = "mlp"

    epochs: Count = 16
    width: Count = 128
    depth: Annotated[int, Field(ge=1, le=16)] = 3
    axes: Count = 40

    def _layers(self) -> list[nn.Module]:
        features = len(self._scaling.feature_mean)
        projections = min(self.axes, features)
        self._inputs = _WithProjections(features, projections)
        hidden = dense_layers(features + projections, *[self.width] * self.depth)
        return [self._inputs, *hidden, Heads(self.width, len(self._feeder.lines))]

    def _prepare(self, features: np.ndarray, faults: Faults) -> None:
        axes = discriminant_axes(features, faults.line, faults.position, self.axes)
        # Halfway to unit size, so that the best axes stay the largest.
        axes /= np.sqrt((features @ axes).std(axis=0)).clip(1e-3)
        self._inputs.axes.copy_(torch.tensor(axes))


class _WithProjections(nn.Module):
    axes: Tensor  # (features, projections)

    def __init__(self, features: int, projections: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(features, projections))

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):  # the terms of a projection nearly cancel
            return torch.cat([features, features @ self.axes], dim=1)
