"""Operating points: the loads, DER outputs, capacitors and impedances in force before a fault."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.batch import Batch
from pmubench.seeds import stream
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.faults import Faults
from pmubench.simulation.impedances import (
    LineSetter,
    is_in_series,
    read_numbers,
    upstream_impedances,
    write_numbers,
)
from pmubench.simulation.lines import LineArrays
from pmubench.simulation.prior import log_uniform

if TYPE_CHECKING:
    from pmubench.feeder.opendss.engine import Engine

_OFF_OHMS = 1e9
_LOAD_MODELS = {"power": 1, "impedance": 2, "current": 5}  # the engine's codes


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


class Visit(NamedTuple):
    """Faults that are solved together at one operating point."""

    point: OperatingPoint
    rows: np.ndarray  # (faults,) their places in the whole set
    faults: Faults


class Solved(NamedTuple):
    """The phasors of a visit, with the columns of `Events`."""

    before: np.ndarray  # (columns,)
    during: np.ndarray  # (faults, columns)
    converged: np.ndarray  # (faults,)


class PointSetter:
    """Sets operating points on one engine context, relative to the snapshot that it holds when given."""

    def __init__(self, dss: "Engine", feeder: Feeder, draw: Draw) -> None:
        self._dss, self._feeder, self._draw, self._conditions = dss, feeder, draw, draw.conditions
        if self._conditions.der_output == "random":  # a dispatcher would undo the draw
            dss.Text.Commands(
                "batchedit storagecontroller..* enabled=no\nbatchedit gendispatcher..* enabled=no"
            )
        self._loads = Batch(dss, dss.Loads)
        self._kw, self._kvar = self._loads.numbers("kw"), self._loads.numbers("kvar")
        flat = [1.0] * 24
        shapes = [feeder.profiles.get(f"load.{load.Name()}", flat) for load in dss.Loads]
        self._load_shapes = np.reshape(shapes, (-1, 24))
        self._generators = {
            f"generator.{unit.Name()}": (unit.kW(), unit.kvar(), read_numbers(dss, "maxkvar", "minkvar"))
            for unit in dss.Generators
        }
        self._panels = {f"pvsystem.{unit.Name()}": unit.Irradiance() for unit in dss.PVsystems}
        self._batteries = {
            f"storage.{unit.Name()}": float(dss.Properties.Value("kwrated")) for unit in dss.Storages
        }
        self._capacitors = {
            f"capacitor.{bank.Name()}": read_numbers(dss, "r", "kv")
            for bank in dss.Capacitors
            if not is_in_series(dss)
        }
        varied_source = self._conditions.source_impedance != (1, 1)
        self._upstream = upstream_impedances(dss, feeder) if varied_source else {}
        self._lines = LineSetter(dss, feeder, self._conditions)

    def set(self, point: OperatingPoint) -> LineArrays:
        """Returns the lines as they now are. The circuit is left to be solved."""
        conditions, rng = self._conditions, self.stream(point)
        self._set_loads(point, rng)
        self._set_ders(point, rng)
        if self._batteries and conditions.der_output == "random":
            self._set_storage(self.stream(point, "storage"))
        if conditions.capacitors_off:
            self._set_capacitors(self.stream(point, "capacitors"))
        if self._upstream:
            self._set_source(self.stream(point, "source"))
        return self._lines.set(rng)

    def stream(self, point: OperatingPoint, *purpose: str) -> np.random.Generator:
        return stream(self._draw.seed, self._draw.part, "point", point.number, *purpose)

    def _hourly(self, element: str, point: OperatingPoint) -> float:
        profile = self._feeder.profiles.get(element)
        return 1.0 if profile is None or point.hour is None else profile[point.hour]

    def _set_loads(self, point: OperatingPoint, rng: np.random.Generator) -> None:
        conditions, count = self._conditions, len(self._loads)
        level = rng.uniform(*conditions.load_level)
        multiple = level * (1 + conditions.load_spread * rng.uniform(-1, 1, count))
        if point.hour is not None:
            multiple *= self._load_shapes[:, point.hour]
        properties = {"kw": self._kw * multiple, "kvar": self._kvar * multiple}
        if codes := [_LOAD_MODELS[name] for name in conditions.load_models]:
            properties["model"] = self.stream(point, "load models").choice(codes, count)
        self._loads.write(properties)

    def _set_ders(self, point: OperatingPoint, rng: np.random.Generator) -> None:
        def output(element: str) -> float:
            share = rng.random()
            peak = max(self._feeder.profiles.get(element, [1.0]))
            return share * peak if self._conditions.der_output == "random" else self._hourly(element, point)

        for name, (kw, kvar, limits) in self._generators.items():
            multiple = output(name)
            # A new output makes the engine forget the limits.
            kept = {key: value.item() for key, value in limits.items()}
            self._edit(name, {"kw": kw * multiple, "kvar": kvar * multiple} | kept)
        for name, irradiance in self._panels.items():
            self._edit(name, {"irradiance": irradiance * output(name)})

    def _set_storage(self, rng: np.random.Generator) -> None:
        """Each unit is half full, and anywhere between charging and discharging at its rating."""
        for name, rated in self._batteries.items():
            free = {"dispmode": "external", "%reserve": 0, "%stored": 50}
            self._edit(name, free | {"kw": rated * rng.uniform(-1, 1)})

    def _set_capacitors(self, rng: np.random.Generator) -> None:
        """One that is off lies behind a vast resistance, which its control cannot undo."""
        for name, rated in self._capacitors.items():
            off = rng.random() < self._conditions.capacitors_off
            # The engine takes note of a new resistance only when it is given the kV again.
            write_numbers(self._dss, name, rated | {"r": rated["r"] + off * _OFF_OHMS})

    def _set_source(self, rng: np.random.Generator) -> None:
        multiple = log_uniform(self._conditions.source_impedance, rng.random(1)).item()
        for name, numbers in self._upstream.items():
            write_numbers(self._dss, name, numbers, multiple)

    def _edit(self, element: str, properties: Mapping[str, object]) -> None:
        """Only the property interface makes the engine work out a DER's model again."""
        self._dss.Circuit.SetActiveElement(element)
        for name, value in properties.items():
            self._dss.Properties.Value(name, str(value))
