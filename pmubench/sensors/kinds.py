"""What each kind of sensor is, how users write it, and which quantities it gives."""

from dataclasses import dataclass
from enum import StrEnum

from pmubench.errors import InputError, known, listed
from pmubench.feeder import Feeder


class Quantity(StrEnum):
    VOLTAGE = "voltage"  # a phasor, to ground
    CURRENT = "current"  # a phasor, into a line or from the substation into the feeder
    MAGNITUDE = "magnitude"  # of a voltage, with no angle
    INDICATION = "indication"  # 1 where a phase's current rose enough, else 0


@dataclass(frozen=True)
class Kind:
    on_line: bool  # it sits at the upstream end of a line, and not at a bus
    quantities: tuple[Quantity, ...]


# In the order in which a layout lists them. Users write any but the first as `kind@place`.
KINDS = {
    "substation": Kind(False, (Quantity.VOLTAGE, Quantity.CURRENT)),
    "pmu": Kind(False, (Quantity.VOLTAGE,)),
    "recloser": Kind(True, (Quantity.VOLTAGE, Quantity.CURRENT)),
    "meter": Kind(False, (Quantity.MAGNITUDE,)),
    "fci": Kind(True, (Quantity.INDICATION,)),
}
_LETTERS = {Quantity.VOLTAGE: "v", Quantity.CURRENT: "i", Quantity.MAGNITUDE: "v", Quantity.INDICATION: "f"}


@dataclass(frozen=True)
class Group:
    """The three channels, ABC, of one quantity of one sensor."""

    sensor: str
    quantity: Quantity
    bus: str
    line: str | None = None  # whose current it follows; None for a voltage and for the substation's current

    @property
    def follows_current(self) -> bool:
        return self.quantity in (Quantity.CURRENT, Quantity.INDICATION)

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names: `848.va`, `line.l16.ia`, `line.l8.fa`."""
        place = self.bus if self.line is None else f"line.{self.line}"
        return tuple(f"{place}.{_LETTERS[self.quantity]}{phase}" for phase in "abc")

    @property
    def signal(self) -> tuple[bool, str, str | None]:
        """The phasors in the network behind it. A meter and a PMU at one bus share theirs."""
        return self.follows_current, self.bus, self.line


@dataclass(frozen=True)
class Sensor:
    kind: str  # a key of KINDS
    bus: str  # for a sensor on a line, the line's upstream end
    line: str | None = None

    @property
    def name(self) -> str:
        """As results and options write it: `848` for a PMU, otherwise as `recloser@l16`."""
        return self.bus if self.kind in ("substation", "pmu") else f"{self.kind}@{self.line or self.bus}"

    @property
    def groups(self) -> list[Group]:
        on_bus = (Quantity.VOLTAGE, Quantity.MAGNITUDE)
        return [
            Group(self.name, quantity, self.bus, None if quantity in on_bus else self.line)
            for quantity in KINDS[self.kind].quantities
        ]


def sensor_named(feeder: Feeder, written: str) -> Sensor:
    """The sensor that a user means by `848`, `pmu@848`, `recloser@l16`, `meter@822` or `fci@l8`."""
    text = str(written).strip().lower()
    kind, place = "pmu", text
    if "@" in text and not feeder.has_bus(text):
        word, _, place = text.partition("@")
        kind = known("kind of sensor", word, list(KINDS)[1:])
    if KINDS[kind].on_line:
        from pmubench.feeder.topology import lines_beside, upstream_bus

        if place in feeder.switches and place not in feeder.line_models:
            beside = [f"{kind}@{name}" for name in lines_beside(feeder, place)]
            choice = f"one that adjoins it: {listed(beside)}" if beside else f"from: {listed(feeder.lines)}"
            raise InputError(
                f"{text} is on a switch, but a sensor must be on a line that can be faulted. Choose {choice}."
            )
        line = feeder.line(place)
        return Sensor(kind, upstream_bus(feeder, line), line.name)
    bus = feeder.bus(place)
    return Sensor("substation" if kind == "pmu" and bus == feeder.substation else kind, bus)
