"""The outputs, loss and training loop of `mlp` and `gcn`, which differ in their hidden layers alone."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pmubench.locators.interface import Examples, Predictions, Training
from pmubench.locators.learned.learner import Count, Learner, Proportion
from pmubench.locators.muon import Muon, rate_share
from pmubench.locators.processor import Processor, find_device, processor
from pmubench.progress import bar
from pmubench.seeds import stream
from pmubench.simulation import FAULT_TYPES, Faults

_CHUNK = 512  # records answered at once
_FEWEST_STEPS = 16  # an epoch: with few faults, batches are smaller


class HeadOutputs(NamedTuple):
    line: Tensor  # (records, lines) logits
    fault_type: Tensor  # (records, types) logits
    position: Tensor  # (records, lines) where on each line the fault would be
    log_spread: Tensor  # (records, lines) of that position


class Heads(nn.Module):
    """A network's last layer."""

    def __init__(self, width: int, lines: int) -> None:
        super().__init__()
        self.sizes = [lines, len(FAULT_TYPES), lines, lines]
        self.linear = nn.Linear(width, sum(self.sizes))

    def forward(self, hidden: Tensor) -> HeadOutputs:
        line, fault_type, position, log_spread = self.linear(hidden).float().split(self.sizes, dim=1)
        # An untrained network says "anywhere on the line".
        return HeadOutputs(line, fault_type, position + 0.5, (log_spread - 1.5).clamp(-6, 1))


def dense_layers(*widths: int) -> list[nn.Module]:
    """From the first width to each further one in turn."""
    return [
        nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.SiLU())
        for inputs, outputs in pairwise(widths)
    ]


@dataclass(kw_only=True, eq=False)
class NeuralLearner(Learner):
    """Muon trains the hidden matrices and AdamW the rest. Both rates warm up, and then fall to zero."""

    epochs: Count
    batch: Count = 512
    muon_rate: Proportion = 0.04
    adam_rate: Proportion = 0.01
    decay: Proportion = 0.2  # of the hidden matrices
    position_weight: Proportion = 0.2  # in the loss; the line's and the type's are 1
    lost_share: Proportion = 0.1  # of the training faults, which are shown again with one sensor missing
    device: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._device = find_device(self.device)

    @abstractmethod
    def _layers(self) -> list[nn.Module]:
        """From (records, features) to `Heads`, untrained."""

    def _prepare(self, features: np.ndarray, faults: Faults) -> None:
        """Set whatever part of the layers is fitted in closed form, before the training."""

    def _learn(self, training: Training, train: np.ndarray, validation: np.ndarray) -> None:
        """Leaves the network with the weights of the epoch that named most validation faults' lines."""
        shown, faults = self._with_lost_sensors(train, training.train)
        features, truth = torch.from_numpy(shown).to(self._device), self._truth(faults)
        steps = min(max(len(shown) // self.batch, _FEWEST_STEPS), len(shown))
        self.history = []
        with (
            processor(self._device, bfloat16=True) as on,
            bar(f"Training {self.name}", self.epochs) as advance,
        ):
            self._build(training.seed)
            self._prepare(train, training.train.faults)
            optimisers = self._optimisers(on)
            for epoch in range(self.epochs):
                order = torch.from_numpy(stream(training.seed, self.name, epoch).permutation(len(shown)))
                losses = []
                for step, rows in enumerate(order.to(self._device).tensor_split(steps)):
                    with on.autocast():
                        outputs = self._network(features[rows])
                    loss = self._loss(outputs, *(column[rows] for column in truth))
                    _descend(loss, optimisers, done=(epoch + step / steps) / self.epochs)
                    losses.append(loss.detach())
                with on.autocast():
                    validated = self._validate(validation, training.validation.faults)
                self.history.append(
                    {"epoch": epoch + 1, "loss": float(torch.stack(losses).mean())} | validated
                )
                if max(self.history, key=_merit) is self.history[-1]:
                    best = deepcopy(self._network.state_dict())
                advance(1)
        self._network.load_state_dict(best)

    def _answer(self, features: np.ndarray) -> Predictions:
        """In float32, so that a stored model gives the same answers on any processor."""
        with processor(self._device):
            outputs = self._outputs(features)
            return Predictions(
                line_probabilities=outputs.line.double().softmax(dim=1).cpu().numpy(),
                fault_type=outputs.fault_type.argmax(dim=1).cpu().numpy(),
                positions=outputs.position.clamp(0, 1).cpu().numpy(),
                position_spreads=outputs.log_spread.exp().cpu().numpy(),
            )

    def _learned(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self._network.state_dict().items()}

    def _recall(self, learned: Mapping[str, np.ndarray]) -> None:
        self._build(seed=0)
        self._network.load_state_dict({name: torch.tensor(array) for name, array in learned.items()})

    def _with_lost_sensors(self, features: np.ndarray, examples: Examples) -> tuple[np.ndarray, Faults]:
        """All the examples, and then some again without each sensor that is no substation or indicator."""
        sensors, every = self._layout.without_indicators.names[1:], np.arange(len(features))
        each = int(self.lost_share * len(features) / max(len(sensors), 1))
        rows = {sensor: every[index :: len(sensors)][:each] for index, sensor in enumerate(sensors)}
        again = [self._scaling.features(examples.measurements[own].without(it)) for it, own in rows.items()]
        return np.vstack([features, *again]), examples.faults[np.concatenate([every, *rows.values()])]

    def _build(self, seed: int) -> None:
        with torch.random.fork_rng(devices=[]):  # the caller's own random numbers stay as they were
            torch.default_generator.manual_seed(int(stream(seed, self.name, "weights").integers(2**62)))
            self._network = nn.Sequential(*self._layers()).to(self._device)

    def _optimisers(self, on: Processor) -> list[torch.optim.Optimizer]:
        hidden = [weights for weights in self._network[:-1].parameters() if weights.ndim == 2]
        rest = [weights for weights in self._network.parameters() if weights not in set(hidden)]
        return [
            Muon(hidden, on.precision, map, lr=self.muon_rate, momentum=0.9, decay=self.decay),
            torch.optim.AdamW(rest, lr=self.adam_rate, betas=(0.9, 0.99), fused=True),
        ]

    def _truth(self, faults: Faults) -> list[Tensor]:
        columns = (
            faults.line.astype(np.int64),
            faults.fault_type.astype(np.int64),
            faults.position.astype("f4"),
        )
        return [torch.from_numpy(column).to(self._device) for column in columns]

    def _loss(self, outputs: HeadOutputs, line: Tensor, fault_type: Tensor, position: Tensor) -> Tensor:
        """The position's part is the surprise at it under the bell by which a crew patrols the true line."""
        records = torch.arange(len(line), device=line.device)
        log_spread = outputs.log_spread[records, line]
        deviations = (position - outputs.position[records, line]) / log_spread.exp()
        of_position = (log_spread + 2.5 * torch.log1p(deviations**2 / 2)).mean()
        of_labels = cross_entropy(outputs.line, line) + cross_entropy(outputs.fault_type, fault_type)
        return of_labels + self.position_weight * of_position

    @torch.no_grad()
    def _outputs(self, features: np.ndarray) -> HeadOutputs:
        chunks = [self._network(chunk.to(self._device)) for chunk in torch.from_numpy(features).split(_CHUNK)]
        return HeadOutputs(*map(torch.cat, zip(*chunks, strict=True)))

    def _validate(self, features: np.ndarray, faults: Faults) -> dict[str, float]:
        outputs, (line, fault_type, position) = self._outputs(features), self._truth(faults)
        return {
            "validation_loss": float(self._loss(outputs, line, fault_type, position)),
            "validation_location": float((outputs.line.argmax(dim=1) == line).double().mean()),
            "validation_fault_type": float((outputs.fault_type.argmax(dim=1) == fault_type).double().mean()),
        }


def _descend(loss: Tensor, optimisers: list[torch.optim.Optimizer], done: float) -> None:
    """One step, when the share `done` of the training is over."""
    loss.backward()
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * rate_share(done)
        optimiser.step()
        optimiser.zero_grad()


def _merit(epoch: dict[str, float]) -> tuple[float, float]:
    return epoch["validation_location"], -epoch["validation_loss"]
