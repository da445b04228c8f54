"""What is kept of a feeder's files, and its trimming to what one snapshot needs."""

from dataclasses import dataclass
from typing import NamedTuple

from pmubench.errors import InputError

SOLVE = "solve controlmode=static maxcontroliter=300 maxiterations=500 tolerance=1e-8"
PROTECTION = ("fuse", "recloser", "relay")
SWITCH_OPERATORS = (*PROTECTION, "swtcontrol")
USING_METERS = {"allocateloads", "reduce", "remove", "reconductor"}

_METERS = {"energymeter", "sensor"}
CONTROLS = (
    *("regcontrol", "capcontrol", "invcontrol", "expcontrol", "storagecontroller", "gendispatcher"),
    *("upfccontrol", "espvlcontrol"),
)


class Statement(NamedTuple):
    text: str
    place: str  # "Master.dss, line 6"
    kind: str  # the class that it defines or changes, or else the command
    name: str = ""  # of the object, in a statement that creates one


@dataclass(frozen=True)
class Script:
    statements: tuple[Statement, ...]
    coordinates: dict[str, tuple[float, float]]
    notes: tuple[str, ...]  # what was skipped


class PlacedError(InputError):
    """Already names its file and line."""


def for_snapshot(statements: list[Statement], controls_act: bool, place: str) -> tuple[Statement, ...]:
    kinds = {statement.kind for statement in statements}
    unused = set() if kinds & USING_METERS else _METERS
    kept = [statement for statement in statements if statement.kind not in unused]
    if not controls_act:
        kept += [
            Statement(f"batchedit {kind}..* enabled=no", place, kind) for kind in CONTROLS if kind in kinds
        ]
        # Editing one of these would close a switch that the file has opened since.
        kept += [Statement(f"disable {kind}.*", place, kind) for kind in SWITCH_OPERATORS if kind in kinds]
    # A file's own solve matters only where later commands build on it, as on the taps that it leaves.
    while kept[-1].kind == "solve":
        kept.pop()
    solves = [index for index, statement in enumerate(kept) if statement.kind == "solve"]
    idle = set(solves[:-1] if kinds & {*CONTROLS, *SWITCH_OPERATORS, *USING_METERS} else solves)
    kept = [statement for index, statement in enumerate(kept) if index not in idle]
    # The engine judges convergence per unit, so every bus needs a base.
    if kept[-1].kind != "calcvoltagebases":
        kept.append(Statement("calcvoltagebases", place, "calcvoltagebases"))
    return tuple(kept)
