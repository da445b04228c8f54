"""The eleven fault types, one fault, and many faults as columns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder, Line

FAULT_TYPES = ("AG", "BG", "CG", "AB", "BC", "AC", "ABG", "BCG", "ACG", "ABC", "ABCG")
FAULTED_PHASES = np.array([[phase in name for phase in "ABC"] for name in FAULT_TYPES])  # (types, ABC)
GROUNDED = np.array([name.endswith("G") for name in FAULT_TYPES])  # (types,)


@dataclass(frozen=True)
class Fault:
    """Each faulted phase reaches a common point through `r_fault` ohms.

    A grounded type joins that point to ground through `r_ground`. `position` runs from 0 at the line's
    bus1 to 1 at its bus2. `hour` (0 to 23) picks the feeder's load and DER curves; None is its snapshot.
    """

    line: str
    fault_type: str
    position: float = 0.5
    r_fault: float = 0.001
    r_ground: float = 1.0
    hour: int | None = None

    def __post_init__(self) -> None:
        name = "".join(sorted(str(self.fault_type).strip().upper()))  # CA and cag are AC and ACG
        if name not in FAULT_TYPES:
            raise InputError(f"Unknown fault type {self.fault_type!r}. Choose from: {listed(FAULT_TYPES)}.")
        object.__setattr__(self, "fault_type", name)
        object.__setattr__(self, "line", str(self.line).strip().lower())
        if not (isinstance(self.position, Real) and 0 <= self.position <= 1):
            raise InputError(f"A fault's position runs from 0 (bus1) to 1 (bus2), not {self.position!r}.")
        for key, ohms in (("r_fault", self.r_fault), ("r_ground", self.r_ground)):
            if not (isinstance(ohms, Real) and 0 <= ohms < math.inf):
                raise InputError(f"{key} must be a finite number of ohms, 0 or more, not {ohms!r}.")
        if self.hour is not None and not (isinstance(self.hour, Integral) and 0 <= self.hour < 24):
            raise InputError(f"The hour must be a whole number from 0 to 23, not {self.hour!r}.")


@dataclass(frozen=True, eq=False)
class Faults:
    """Many faults. Every array is (faults,)."""

    line: np.ndarray  # index into `Feeder.lines`
    fault_type: np.ndarray  # index into FAULT_TYPES
    position: np.ndarray
    r_fault: np.ndarray
    r_ground: np.ndarray  # has no effect on an ungrounded type

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: np.ndarray | slice) -> "Faults":
        return Faults(*(column[rows] for column in self.columns().values()))

    def columns(self) -> dict[str, np.ndarray]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    @classmethod
    def on(cls, feeder: Feeder, faults: Iterable[Fault]) -> "Faults":
        """Check that each fault is possible on the feeder, and turn them into columns."""
        label = {name: index for index, name in enumerate(feeder.lines)}
        rows = []
        for fault in faults:
            line = feeder.line(fault.line)
            if fault.fault_type not in (possible := possible_types(line)):
                raise InputError(
                    f"Line {line.name} carries phase {line.conductors.replace('N', '')} only, so its fault "
                    f"cannot be {fault.fault_type}. Choose from: {listed(possible)}."
                )
            kind = FAULT_TYPES.index(fault.fault_type)
            rows.append((label[line.name], kind, fault.position, fault.r_fault, fault.r_ground))
        labels, kinds, *numbers = np.array(rows, dtype=float).reshape(-1, 5).T.copy()
        return cls(labels.astype(np.int64), kinds.astype(np.int64), *numbers)


def possible_types(line: Line) -> list[str]:
    return [name for name in FAULT_TYPES if set(name) <= {*line.conductors, "G"}]


def possible_pairs(feeder: Feeder) -> np.ndarray:
    """(pairs, line/type) indices of every fault type that each line's phases allow."""
    return np.array(
        [
            (label, FAULT_TYPES.index(name))
            for label, line in enumerate(feeder.line_models.values())
            for name in possible_types(line)
        ],
        dtype=np.int64,
    ).reshape(-1, 2)
