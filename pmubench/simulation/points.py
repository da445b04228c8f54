"""Operating points: the loads, DER outputs, capacitors and impedances in force before a fault."""

from collections.abc import Iterator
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
    Numbers,
    VariedLines,
    as_texts,
    is_in_series,
    read_numbers,
    upstream_impedances,
)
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


Edit = tuple[str, dict[str, str]]  # an element, and the new texts of some of its properties


class DrawnPoint(NamedTuple):
    """What an operating point changes in the snapshot."""

    loads: dict[str, np.ndarray]  # properties, each with a value for every load
    edits: list[Edit]  # of DERs, capacitors, and all that lies upstream
    lines: VariedLines


class PointSetter:
    """Sets operating points on one engine context, relative to the snapshot that it holds when given."""

    def __init__(self, dss: "Engine", feeder: Feeder, draw: Draw) -> None:
        self._feeder, self._draw, self._conditions = feeder, draw, draw.conditions
        if self._conditions.der_output == "random":  # a dispatcher would undo the draw
            dss.Text.Commands(
                "batchedit storagecontroller..* enabled=no\nbatchedit gendispatcher..* enabled=no"
            )
        self.loads = Batch(dss, dss.Loads)
        self._kw, self._kvar = self.loads.numbers("kw"), self.loads.numbers("kvar")
        flat = [1.0] * 24
        shapes = [feeder.profiles.get(f"load.{load.Name()}", flat) for load in dss.Loads]
        self._load_shapes = np.reshape(shapes, (-1, 24))
        self._generators = {
            f"generator.{unit.Name()}": (
                unit.kW(),
                unit.kvar(),
                as_texts(read_numbers(dss, "maxkvar", "minkvar")),
            )
            for unit in dss.Generators
        }
        self._panels = {f"pvsystem.{unit.Name()}": unit.Irradiance() for unit in dss.PVsystems}
        self._batteries = {
            f"storage.{unit.Name()}": float(dss.Properties.Value("kwrated")) for unit in dss.Storages
        }
        self._capacitors = {
            f"capacitor.{bank.Name()}": _on_and_off(read_numbers(dss, "r", "kv"))
            for bank in dss.Capacitors
            if not is_in_series(dss)
        }
        varied_source = self._conditions.source_impedance != (1, 1)
        self.upstream = upstream_impedances(dss, feeder) if varied_source else {}
        self.lines = LineSetter(dss, feeder, self._conditions)
        edited = *self._generators, *self._panels, *self._batteries, *self._capacitors, *self.upstream
        self._edited = {name: Batch(dss, [dss.Circuit.SetActiveElement(name)]) for name in edited}

    def set(self, point: OperatingPoint) -> DrawnPoint:
        """The circuit is left to be solved."""
        drawn = self.draw(point)
        self.loads.write(drawn.loads)
        self.set_all_but_loads(drawn)
        return drawn

    def set_all_but_loads(self, drawn: DrawnPoint) -> None:
        for element, properties in drawn.edits:
            self._edited[element].write(properties)
        self.lines.write(drawn.lines)

    def draw(self, point: OperatingPoint) -> DrawnPoint:
        conditions, rng = self._conditions, self.stream(point)
        loads, edits = self.draw_loads(point, rng), list(self._draw_ders(point, rng))
        if self._batteries and conditions.der_output == "random":
            edits += self._draw_storage(self.stream(point, "storage"))
        if conditions.capacitors_off:
            edits += self._draw_capacitors(self.stream(point, "capacitors"))
        if self.upstream:
            multiple = log_uniform(conditions.source_impedance, self.stream(point, "source").random(1)).item()
            edits += [(name, as_texts(numbers, multiple)) for name, numbers in self.upstream.items()]
        return DrawnPoint(loads, edits, self.lines.draw(rng))

    def stream(self, point: OperatingPoint, *purpose: str) -> np.random.Generator:
        return stream(self._draw.seed, self._draw.part, "point", point.number, *purpose)

    def _hourly(self, element: str, point: OperatingPoint) -> float:
        profile = self._feeder.profiles.get(element)
        return 1.0 if profile is None or point.hour is None else profile[point.hour]

    def draw_loads(self, point: OperatingPoint, rng: np.random.Generator) -> dict[str, np.ndarray]:
        conditions, count = self._conditions, len(self.loads)
        level = rng.uniform(*conditions.load_level)
        multiple = level * (1 + conditions.load_spread * rng.uniform(-1, 1, count))
        if point.hour is not None:
            multiple *= self._load_shapes[:, point.hour]
        properties = {"kw": self._kw * multiple, "kvar": self._kvar * multiple}
        if codes := [_LOAD_MODELS[name] for name in conditions.load_models]:
            properties["model"] = self.stream(point, "load models").choice(codes, count)
        return properties

    def _draw_ders(self, point: OperatingPoint, rng: np.random.Generator) -> Iterator[Edit]:
        def output(element: str) -> float:
            share = rng.random()
            peak = max(self._feeder.profiles.get(element, [1.0]))
            return share * peak if self._conditions.der_output == "random" else self._hourly(element, point)

        for name, (kw, kvar, limits) in self._generators.items():
            multiple = output(name)
            # A new output makes the engine forget the limits.
            yield name, {"kw": str(kw * multiple), "kvar": str(kvar * multiple)} | limits
        for name, irradiance in self._panels.items():
            yield name, {"irradiance": str(irradiance * output(name))}

    def _draw_storage(self, rng: np.random.Generator) -> Iterator[Edit]:
        """Each unit is half full, and anywhere between charging and discharging at its rating."""
        free = {"dispmode": "external", "%reserve": "0", "%stored": "50"}
        for name, rated in self._batteries.items():
            yield name, free | {"kw": str(rated * rng.uniform(-1, 1))}

    def _draw_capacitors(self, rng: np.random.Generator) -> Iterator[Edit]:
        for name, (on, off) in self._capacitors.items():
            yield name, off if rng.random() < self._conditions.capacitors_off else on


def _on_and_off(rated: Numbers) -> tuple[dict[str, str], dict[str, str]]:
    """A capacitor that is off lies behind a vast resistance, which its control cannot undo.

    The engine takes note of a new resistance only when it is given the kV again.
    """
    return as_texts(rated), as_texts(rated | {"r": rated["r"] + _OFF_OHMS})
