"""The FSNR paper's CNN as a locator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Self

import numpy as np
import torch
from torch import nn

from pmubench.errors import Declined, InputError, known, listed
from pmubench.feeder import Feeder
from pmubench.locators.cnn.imputation import Imputation
from pmubench.locators.cnn.layers import ConvNet, input_length
from pmubench.locators.cnn.recipes import RECIPES
from pmubench.locators.cnn.trainer import Labelled, Trainer, logits
from pmubench.locators.interface import Examples, Predictions, Training
from pmubench.locators.processor import find_device, processor
from pmubench.seeds import stream
from pmubench.sensors import Measurements

MOST_EPOCHS = 10_000
MOST_PMUS = 128


class CNN:
    """`recipe` is "fast" or "paper"; `epochs` replaces its count; `device` is "auto", "cpu" or "cuda"."""

    def __init__(self, *, recipe: str = "fast", epochs: int | None = None, device: str = "auto") -> None:
        whole = isinstance(epochs, Integral) and not isinstance(epochs, bool)
        if epochs is not None and not (whole and 1 <= epochs <= MOST_EPOCHS):
            raise InputError(
                f"The CNN's epochs must be a whole number from 1 to {MOST_EPOCHS}, not {epochs!r}."
            )
        self.recipe = known("CNN recipe", recipe, RECIPES)
        self.epochs = epochs
        self.device = find_device(device)
        self.history: list[dict[str, float]] = []
        self._buses: tuple[str, ...] = ()

    def fit(self, training: Training) -> Self:
        recipe, measurements = RECIPES[self.recipe], training.train.measurements
        _check(training)
        with processor(self.device, recipe.bfloat16) as on:
            self._build(training.feeder, measurements.buses, training.seed)
            recipe.prepare(self._network)
            train, validation = self._labelled(training.train), self._labelled(training.validation)
            self._inputs.fit(train.records, training.train.faults)
            self._gaps.fit(measurements)
            self._move()
            epochs = int(self.epochs or recipe.default_epochs(len(train), len(training.feeder.lines)))
            trainer = Trainer(self._inputs, self._network, recipe, epochs, training.seed, on)
            checkpoint = training.scratch and training.scratch / "cnn.safetensors"
            trainer.run(train.to(self.device), validation.to(self.device), checkpoint)
        self.history = trainer.history
        return self

    def predict(self, measurements: Measurements) -> Predictions:
        """In float32, so that a stored model gives the same answers on any processor."""
        if not self._buses:
            raise InputError("This CNN is not trained. Call fit first.")
        if measurements.buses != self._buses:
            raise InputError(
                f"This CNN was trained on PMUs at {listed(self._buses)}, not {listed(measurements.buses)}. "
                "Give those, in that order, with NaN for one that is missing."
            )
        if not len(measurements):
            return Predictions(np.empty((0, self._network.location.out_features)), np.empty(0, np.int64))
        with processor(self.device) as on:
            records = self._inputs.read(self._gaps.filled(measurements))
            line, fault_type = logits(self._inputs, self._network, records, on)
        return Predictions(line.double().softmax(1).cpu().numpy(), fault_type.argmax(1).cpu().numpy())

    def state(self) -> dict[str, np.ndarray]:
        arrays = {name: value.cpu().contiguous().numpy() for name, value in self._parts.state_dict().items()}
        return arrays | {"recipe": np.array(list(RECIPES).index(self.recipe)), "buses": self._bus_numbers}

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self:
        try:
            cnn = cls(recipe=list(RECIPES)[int(state["recipe"])])
            cnn._build(feeder, tuple(feeder.buses[number] for number in state["buses"]), seed=0)
            cnn._parts.load_state_dict({name: torch.tensor(state[name]) for name in cnn._parts.state_dict()})
        except (KeyError, IndexError, RuntimeError) as error:
            raise InputError(
                f"The stored CNN does not fit {feeder.name} or this version of pmubench. Train it again."
            ) from error
        cnn._move()
        return cnn

    def _build(self, feeder: Feeder, buses: tuple[str, ...], seed: int) -> None:
        self._buses = buses
        self._bus_numbers = np.array([feeder.buses.index(bus) for bus in buses])
        self._inputs = RECIPES[self.recipe].inputs(len(buses), len(feeder.lines))
        self._gaps = Imputation(len(buses))
        weights_seed = int(stream(seed, "cnn", "weights").integers(2**62))
        self._network = ConvNet(input_length(len(buses)), len(feeder.lines), weights_seed)
        self._parts = nn.ModuleDict({"inputs": self._inputs, "gaps": self._gaps, "network": self._network})

    def _move(self) -> None:
        self._inputs.to(self.device)
        self._network.to(self.device)

    def _labelled(self, examples: Examples) -> Labelled:
        line, fault_type = (
            torch.tensor(c).long() for c in (examples.faults.line, examples.faults.fault_type)
        )
        return Labelled(self._inputs.read(examples.measurements), line, fault_type)


def _check(training: Training) -> None:
    if others := [it.name for it in training.train.measurements.layout.sensors[1:] if it.kind != "pmu"]:
        raise Declined(f"The CNN takes PMUs only, and {others[0]} is none. Leave it out.")
    if (pmus := len(training.train.measurements.buses)) > MOST_PMUS:
        raise Declined(
            f"The CNN takes up to {MOST_PMUS} PMUs, not {pmus}. Use fewer, or the model-based locator."
        )
    for part, examples in (("training", training.train), ("validation", training.validation)):
        if len(examples.faults) < 2:
            raise InputError(
                f"The CNN needs at least 2 {part} faults, not {len(examples.faults)}. Simulate more."
            )
        if not np.isfinite(examples.measurements.phasors).all():
            raise InputError(
                f"The CNN's {part} faults have missing values. Leave out the PMU that lacks them."
            )
