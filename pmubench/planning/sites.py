"""The sensors that the search weighs. On a large feeder they are not all of those on offer."""

import numpy as np

from pmubench.placement.coverage import Coverage
from pmubench.placement.separability import far_ends
from pmubench.planning.question import PlanningProblem
from pmubench.sensors import Sensor
from pmubench.sensors.fault_paths import FaultPaths, sums_between
from pmubench.simulation.prior import line_lengths

MOST_SITES = 130  # for PMUs and meters, and again for reclosers; half as many on a feeder that has more


def worth_weighing(problem: PlanningProblem, paths: FaultPaths) -> list[Sensor]:
    """Every indicator, and the likeliest sites of the others. PMUs and meters are in `far_ends` order."""
    of_kind = {kind: [one for one in problem.offered if one.kind == kind] for kind in problem.prices}
    coverage, sensors = Coverage(problem.feeder), list(of_kind.pop("fci", []))
    held = [sensor.bus for sensor in problem.installed.sensors if sensor.kind != "fci"]
    for kind, offered in of_kind.items():
        count = len(offered) if len(offered) <= MOST_SITES else _site_count(problem, kind)
        if kind == "recloser":
            sensors += _dividing(problem, paths, offered, count) if count < len(offered) else offered
        else:
            sensors += [
                Sensor(kind, bus) for bus in far_ends(coverage, held, [s.bus for s in offered], count)
            ]
    return sensors


def metres_at_buses(problem: PlanningProblem, paths: FaultPaths) -> np.ndarray:
    """(buses,) the length of the lines that count as lying at each."""
    return np.bincount(paths.bus, line_lengths(problem.feeder), len(paths.parent))


def _site_count(problem: PlanningProblem, kind: str) -> int:
    """At least twice as many as the money buys."""
    return max(MOST_SITES // 2, 2 * int((problem.spend or 0) / problem.prices[kind]))


def _dividing(problem: PlanningProblem, paths: FaultPaths, offered: list[Sensor], count: int) -> list[Sensor]:
    """Sensors on lines, each of which parts the most metres from the most others."""
    metres, (start, stop) = metres_at_buses(problem, paths), paths.sides(sensor.line for sensor in offered)
    zones = [metres]
    chosen: list[int] = []
    for _ in range(min(count, len(offered))):
        beyond = np.array([sums_between(zone, start, stop) for zone in zones])
        parted = beyond * (np.sum(zones, axis=1)[:, None] - beyond)
        parted[:, chosen] = -np.inf
        zone, best = map(int, np.unravel_index(parted.argmax(), parted.shape))
        inside = np.isin(np.arange(len(metres)), range(start[best], stop[best]))
        zones[zone : zone + 1] = zones[zone] * inside, zones[zone] * ~inside
        chosen.append(best)
    return [offered[index] for index in chosen]
