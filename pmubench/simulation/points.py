"""Operating points: the loads, DER outputs and line impedances in force before a fault."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pmubench.feeder import Feeder
from pmubench.seeds import stream
from pmubench.simulation.conditions import Conditions

if TYPE_CHECKING:
    from pmubench.feeder.opendss.engine import Engine


@dataclass(frozen=True)
class Draw:
    """One set of events. With the seed, the part names its random streams."""

    conditions: Conditions
    seed: int
    part: str


@dataclass(frozen=True)
class OperatingPoint:
    hour: int | None  # None: the file's own snapshot
    number: int = 0  # tells apart the random points of one draw


class PointSetter:
    """Sets operating points on one engine context, relative to the snapshot that it holds when given."""

    def __init__(self, dss: "Engine", feeder: Feeder, draw: Draw) -> None:
        self._dss, self._feeder, self._draw = dss, feeder, draw
        self._loads = {f"load.{load.Name()}": (load.Idx(), load.kW(), load.kvar()) for load in dss.Loads}
        self._generators = {f"generator.{unit.Name()}": (unit.kW(), unit.kvar()) for unit in dss.Generators}
        self._panels = {f"pvsystem.{unit.Name()}": unit.Irradiance() for unit in dss.PVsystems}
        lengths = {line.Name(): (line.Idx(), line.Length()) for line in dss.Lines}
        self._lengths = [lengths[name] for name in feeder.lines]

    def set(self, point: OperatingPoint) -> np.ndarray:
        """Returns (lines,) multiples of the model's impedances. The circuit is left to be solved."""
        conditions, dss = self._draw.conditions, self._dss
        rng = stream(self._draw.seed, self._draw.part, "point", point.number)

        def hourly(element: str) -> float:
            profile = self._feeder.profiles.get(element)
            return 1.0 if profile is None or point.hour is None else profile[point.hour]

        def output(element: str) -> float:
            share = rng.random()
            peak = max(self._feeder.profiles.get(element, [1.0]))
            return share * peak if conditions.der_output == "random" else hourly(element)

        level = rng.uniform(*conditions.load_level)
        spread = 1 + conditions.load_spread * rng.uniform(-1, 1, len(self._loads))
        for (name, (index, kw, kvar)), own in zip(self._loads.items(), spread.tolist(), strict=True):
            multiple = level * own * hourly(name)
            dss.Loads.Idx(index)
            dss.Loads.kW(kw * multiple)
            dss.Loads.kvar(kvar * multiple)
        # Only the property interface makes the engine work out a DER's model again.
        for name, (kw, kvar) in self._generators.items():
            multiple = output(name)
            dss.Circuit.SetActiveElement(name)
            dss.Properties.Value("kw", repr(kw * multiple))
            dss.Properties.Value("kvar", repr(kvar * multiple))
        for name, irradiance in self._panels.items():
            dss.Circuit.SetActiveElement(name)
            dss.Properties.Value("irradiance", repr(irradiance * output(name)))

        stretch = 1 + conditions.impedance_error * rng.uniform(-1, 1, len(self._lengths))
        if conditions.impedance_error:
            for (index, length), multiple in zip(self._lengths, stretch.tolist(), strict=True):
                dss.Lines.Idx(index)
                dss.Lines.Length(length * multiple)
        return stretch
