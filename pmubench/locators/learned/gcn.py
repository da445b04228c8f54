"""`gcn`: the graph convolutional network of Chen, Hu, Zhang, Yu and He (2020).

Three layers of Chebyshev filters on a graph of the buses, and then two dense layers.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

import networkx as nx
import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from pmubench.errors import Declined
from pmubench.feeder import Feeder
from pmubench.feeder.topology import bus_graph
from pmubench.locators.interface import Training
from pmubench.locators.learned.learner import Count
from pmubench.locators.learned.neural import Heads, NeuralLearner, dense_layers

ORDERS = (3, 4, 5)
DENSE_WIDTHS = (512, 256)
MOST_BUSES = 500


@dataclass(kw_only=True, eq=False)
class GCN(NeuralLearner):
    """Each graph layer has `filters` outputs at each bus, and the graph joins a bus to its `neighbours`."""

    name = "gcn"

    epochs: Count = 7
    filters: Annotated[int, Field(ge=1, le=256)] = 32
    neighbours: Count = 20

    def _check(self, training: Training) -> None:
        if (buses := len(training.feeder.buses)) > MOST_BUSES:
            raise Declined(
                f"{training.feeder.name} is too large for gcn: it has {buses:,} buses, and the limit is "
                f"{MOST_BUSES}. Use the locator mlp or model-based."
            )
        super()._check(training)

    def _layers(self) -> list[nn.Module]:
        polynomials = chebyshev_polynomials(distance_weights(self._feeder, self.neighbours), max(ORDERS))
        onto_buses, (first, *others) = _OntoBuses(*self._places()), ORDERS
        # A bus without a sensor reads zero, so the first layer needs only the columns of the measured ones.
        layers = [
            Chebyshev(polynomials[: first + 1, :, onto_buses.measured], onto_buses.channels, self.filters)
        ]
        layers += [Chebyshev(polynomials[: order + 1], self.filters, self.filters) for order in others]
        return [
            onto_buses,
            *(nn.Sequential(layer, nn.ReLU()) for layer in layers),
            _SideBySide(),
            *dense_layers(len(self._feeder.buses) * self.filters, *DENSE_WIDTHS),
            Heads(DENSE_WIDTHS[-1], len(self._feeder.lines)),
        ]

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's bus and channel. A channel holds the same quantity at every bus that has it."""
        at_bus, counted = [], Counter[tuple[str, int]]()
        channels: dict[tuple[int, int], int] = {}
        for group, kind in zip(self._scaling.feature_group, self._scaling.feature_kind, strict=True):
            bus = self._layout.groups[group].bus
            counted[bus, kind] += 1  # a bus may have it twice, as for its voltage and a line's current
            channel = channels.setdefault((kind, counted[bus, kind]), len(channels))
            at_bus.append((self._feeder.buses.index(bus), channel))
        buses, places = np.transpose(at_bus)
        return buses, places


def distance_weights(feeder: Feeder, neighbours: int) -> np.ndarray:
    """(buses, buses) exp(-(distance / scale)^2) where one bus is among the other's nearest, and else 0.

    Distances run along the feeder. The scale is the mean distance to the last of a bus's neighbours.
    """
    graph = bus_graph(feeder)
    lengths = [line.metres for line in feeder.line_models.values() if line.metres] or [1.0]
    for *_, edge in graph.edges(data=True):
        edge["metres"] = np.nan_to_num(edge["metres"], nan=float(np.median(lengths)))
    metres = nx.floyd_warshall_numpy(graph, feeder.buses, weight="metres")
    np.fill_diagonal(metres, np.inf)
    reach = np.sort(metres, axis=1)[:, [min(neighbours, len(metres) - 1) - 1]]
    scale = max(np.mean(reach, where=np.isfinite(reach)), min(lengths))
    near = metres <= reach
    return np.where(near | near.T, np.exp(-((metres / scale) ** 2)), 0)


def chebyshev_polynomials(weights: np.ndarray, order: int) -> np.ndarray:
    """(order + 1, buses, buses) T_0 to T_order of the normalised Laplacian, its spectrum moved to -1..1."""
    roots = np.sqrt(weights.sum(axis=1)).clip(1e-100)
    eigenvalues, vectors = np.linalg.eigh(np.eye(len(weights)) - weights / np.outer(roots, roots))
    responses = np.polynomial.chebyshev.chebvander(2 * eigenvalues / eigenvalues[-1] - 1, order)
    return (vectors * responses.T[:, None]) @ vectors.T


class Chebyshev(nn.Module):
    """The sum over k of T_k x W_k, for x of shape (buses, records, inputs)."""

    polynomials: Tensor  # (buses out, terms x buses in), so that one product applies and adds them all

    def __init__(self, polynomials: np.ndarray, inputs: int, outputs: int) -> None:
        super().__init__()
        self.terms = len(polynomials)
        self.register_buffer(
            "polynomials", torch.tensor(np.hstack(list(polynomials))).float(), persistent=False
        )
        self.weight = nn.Parameter(
            torch.randn(self.terms * inputs, outputs) * (2 / self.terms / inputs) ** 0.5
        )
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, signal: Tensor) -> Tensor:
        _, records, inputs = signal.shape
        mixed = signal.reshape(1, -1, inputs) @ self.weight.view(self.terms, inputs, -1)
        filtered = self.polynomials @ mixed.reshape(self.polynomials.shape[1], -1)
        return filtered.view(len(filtered), records, -1) + self.bias.to(filtered.dtype)


class _OntoBuses(nn.Module):
    """(records, features) to (measured buses, records, channels)."""

    def __init__(self, buses: np.ndarray, channels: np.ndarray) -> None:
        super().__init__()
        self.measured, rows = np.unique(buses, return_inverse=True)
        self.channels = int(channels.max()) + 1
        self._places = torch.from_numpy(rows * self.channels + channels)

    def forward(self, features: Tensor) -> Tensor:
        signal = features.new_zeros(len(features), len(self.measured) * self.channels)
        signal[:, self._places] = features
        return signal.unflatten(1, (-1, self.channels)).transpose(0, 1)


class _SideBySide(nn.Module):
    """(buses, records, filters) to (records, buses x filters)."""

    def forward(self, signal: Tensor) -> Tensor:
        return signal.transpose(0, 1).flatten(1)
