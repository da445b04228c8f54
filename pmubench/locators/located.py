"""The answer for a recorded fault, as `locate` returns it and `--json` prints it."""

from typing import Literal

from pmubench.feeder.record import ProtectiveDevice
from pmubench.json_record import Record
from pmubench.locators.patrol import Stretch

Coordinates = tuple[float, float]


class Spot(Record):
    """A point on a line. Each field is None where the feeder's files do not tell it."""

    metres_from_substation: float | None
    xy: Coordinates | None  # in the feeder file's own coordinates
    lon_lat: Coordinates | None  # WGS 84 degrees, if the system of those coordinates was given


class RankedLine(Record):
    line: str
    bus1: str
    bus2: str
    probability: float
    position: float | None  # if the fault is on this line: 0 at bus1, 1 at bus2
    metres: float | None  # from bus1
    metres_from_substation: float | None


class MappedStretch(Stretch):
    bus1: str
    bus2: str
    ends: tuple[Spot, Spot]  # at `start` and at `end`

    @property
    def on_map(self) -> bool:
        return all(end.lon_lat for end in self.ends)


class Located(Record):
    """With the verdict "no fault", no line, type or resistance is given."""

    verdict: Literal["located", "no fault", "does not fit the model"]
    line: str | None = None
    fault_type: str | None = None  # this and the resistances are of its stage with the most current
    r_fault: float | None = None
    r_ground: float | None = None
    shortlist: list[str] = []  # the fewest lines that hold it with a probability of 95%
    shortlist_probability: float | None = None
    lines: list[RankedLine] = []  # the likeliest first
    spot: Spot | None = None  # the likeliest position on the likeliest line
    stretches: list[MappedStretch] = []  # in the order in which to patrol them
    protection: ProtectiveDevice | None = None  # the nearest upstream of the likeliest line
    onset_seconds: float | None = None  # after the recording's first sample
    time: str | None = None  # the clock at the onset, in ISO 8601, as far as the file tells it
    duration_seconds: float | None = None  # of fault current, over all shots
    fault_amperes: float | None = None  # the largest phase current from the substation
    shots: int = 0
    fault_types: list[str] = []  # through which it passed, in order
    missing_pmus: list[str]
    suspects: list[str] = []  # sensors that the locator finds the others to contradict
    notes: list[str]
    feeder: str
    state: str | None = None  # the switching state, if the model has several
    state_probability: float | None = None  # if it was weighed against others
    locator: str
    conditions: str  # of the training
    further_faults: list["Located"] = []  # of the same recording, in order of time


class LocatedEvent(Record):
    """One of many recordings: its answer, or why it has none."""

    files: list[str]
    located: Located | None = None
    error: str | None = None

    @property
    def faults(self) -> list[Located]:
        return [self.located, *self.located.further_faults] if self.located else []
