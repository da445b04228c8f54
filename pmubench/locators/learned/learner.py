"""What the learned baselines have in common: their options, their features, their limits and their state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError
from threadpoolctl import threadpool_limits

from pmubench.errors import Declined, InputError, listed
from pmubench.feeder import Feeder
from pmubench.locators.interface import Predictions, Training
from pmubench.locators.learned.ratios import verdicts
from pmubench.locators.learned.scaling import Scaling
from pmubench.sensors import Layout, Measurements
from pmubench.settings import objections

MOST_PHASOR_SENSORS = 150
MOST_INDICATORS = 1000
FEWEST_FAULTS = 10

# The values that options take
Count = Annotated[int, Field(ge=1, le=4096)]
Proportion = Annotated[float, Field(ge=0, le=1)]


@dataclass(kw_only=True, eq=False)
class Learner(ABC):
    """A subclass's fields are its options. Libraries run on one thread, so that they add up in one order."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for option in fields(self):
            given = getattr(self, option.name)
            allowed: Any = option.type
            try:
                setattr(self, option.name, TypeAdapter(allowed).validate_python(given))
            except ValidationError as error:
                raise InputError(
                    f"{self.name} cannot take {option.name}={given!r}. {objections(error)}"
                ) from None
        self.history: list[dict[str, float]] = []

    def fit(self, training: Training) -> Self:
        self._check(training)
        self._feeder, self._layout = training.feeder, training.train.measurements.layout
        with threadpool_limits(1):
            self._scaling = Scaling.fitted(training.train.measurements)
            parts = training.train, training.validation
            self._learn(training, *(self._scaling.features(part.measurements) for part in parts))
        return self

    def predict(self, measurements: Measurements) -> Predictions:
        if not hasattr(self, "_scaling"):
            raise InputError(f"This {self.name} is not trained. Call fit first.")
        if measurements.buses != self._layout.names:
            raise InputError(
                f"This {self.name} was trained on the sensors {listed(self._layout.names)}, not "
                f"{listed(measurements.buses)}. Give those, with NaN for one that is missing."
            )
        if not len(measurements):
            return Predictions(np.empty((0, len(self._feeder.lines))), np.empty(0, np.int64))
        with threadpool_limits(1):
            answers = self._answer(self._scaling.features(measurements))
        return replace(answers, verdicts=verdicts(measurements))

    def state(self) -> dict[str, np.ndarray]:
        """The device is left out, since the file may be opened on another machine."""
        options = {name: np.array(value) for name, value in asdict(self).items() if name != "device"}
        parts = {
            "option": options,
            "scaling": vars(self._scaling),
            "learned": self._learned(),
        }
        arrays = {f"{part}/{key}": array for part, own in parts.items() for key, array in own.items()}
        return arrays | {"sensors": np.frombuffer("\n".join(self._layout.names).encode(), np.uint8)}

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self:
        def part(prefix: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)}

        try:
            locator = cls(**{option: value.item() for option, value in part("option/").items()})
            sensors = state["sensors"].tobytes().decode().split("\n")
            locator._feeder, locator._layout = feeder, Layout.of(feeder, sensors)
            locator._scaling = Scaling(**part("scaling/"))
            locator._recall(part("learned/"))
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError(
                f"The stored {cls.name} does not fit {feeder.name} or this version. Train it again."
            ) from error
        return locator

    @abstractmethod
    def _learn(self, training: Training, train: np.ndarray, validation: np.ndarray) -> None:
        """The arrays are the (records, features) of the training's two parts."""

    @abstractmethod
    def _answer(self, features: np.ndarray) -> Predictions: ...

    @abstractmethod
    def _learned(self) -> dict[str, np.ndarray]:
        """What `_learn` found, for a model file."""

    @abstractmethod
    def _recall(self, learned: Mapping[str, np.ndarray]) -> None: ...

    def _check(self, training: Training) -> None:
        layout = training.train.measurements.layout
        others = len(layout.without_indicators.sensors)
        if others > MOST_PHASOR_SENSORS or len(layout.sensors) - others > MOST_INDICATORS:
            raise Declined(
                f"{self.name} takes up to {MOST_INDICATORS:,} indicators and {MOST_PHASOR_SENSORS} other "
                f"sensors, not {len(layout.sensors) - others:,} and {others:,}. Use fewer, or model-based."
            )
        for part, examples in (("training", training.train), ("validation", training.validation)):
            if len(examples.faults) < FEWEST_FAULTS:
                raise InputError(
                    f"{self.name} needs at least {FEWEST_FAULTS} {part} faults, not {len(examples.faults)}. "
                    "Simulate more."
                )
