"""What can be told apart on a feeder, in metres."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pmubench.feeder import Feeder
from pmubench.locators.spots import Surveyor
from pmubench.simulation import Conditions
from pmubench.study.placing import indistinguishable
from pmubench.study.purchase import AmbiguousGroup

_SHORT_METRES = 10.0


def metres_of(feeder: Feeder, lines: Iterable[str]) -> float | None:
    """Their length together; None if most have none."""
    lengths = [feeder.line_models[name].metres for name in lines]
    return None if 2 * lengths.count(None) > len(lengths) else round(sum(filter(None, lengths)), 1)


def ambiguous_groups(feeder: Feeder, sensors: Sequence[str], conditions: Conditions) -> list[AmbiguousGroup]:
    """The groups of lines that these sensors cannot tell apart, the longest first."""
    surveyor, groups = Surveyor(feeder), []
    for names in indistinguishable(feeder, sensors, conditions):
        buses = (bus for line in map(feeder.line, names) for bus in (line.bus1, line.bus2))
        ends = {bus: surveyor.bus_spot(bus).metres_from_substation for bus in buses}
        bus, metres = min(ends.items(), key=lambda end: np.inf if end[1] is None else end[1])
        groups.append(
            AmbiguousGroup(
                lines=names,
                metres=metres_of(feeder, names),
                from_bus=bus,
                metres_from_substation=metres and round(metres, 1),
            )
        )
    return sorted(groups, key=lambda group: -(group.metres or 0))


def why_lines_mislead(feeder: Feeder) -> str:
    """A sentence on why "the right line" says little of this feeder, or "" if it is a fair measure."""
    if (whole := metres_of(feeder, feeder.lines)) is None:
        return ""
    lines = [line for line in feeder.line_models.values() if line.metres is not None]
    routes = [(frozenset((line.bus1, line.bus2)), line.conductors) for line in lines]
    on_route = Counter(routes)
    parallel = sum(line.metres or 0 for line, route in zip(lines, routes, strict=True) if on_route[route] > 1)
    if 2 * parallel > whole:
        return (
            f"{parallel:,.0f} m of its {whole:,.0f} m are lines that run side by side between the same two "
            "buses. Voltages cannot tell those apart, and the patrol counts each of them."
        )
    if (median := np.median([line.metres or 0 for line in lines])) < _SHORT_METRES:
        return f"Half of its lines are under {median:.2g} m long, so a near miss counts as the wrong line."
    return ""
