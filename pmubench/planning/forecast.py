"""The patrol that a set of sensors leaves, forecast without simulating a fault or training a locator.

A crew patrols a stretch before the fault's own if the sensors make it look likelier. So a sample fault's
patrol is a sum over the lines that it can be confused with, each of which adds the product of
- its length;
- the chance that it wins a tie, which is a half if faults are as frequent there as on the sample's line;
- the share of it that the voltages leave open, which is `confusable.overlap`;
- what the sensors on the lines between the two leave of that.

A set's *burden* is its mean patrol, plus a detour times the probability that goes to wrong lines.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import comb

import numpy as np
from scipy import sparse

from pmubench.placement.confusable import find_confusable, overlap
from pmubench.placement.separability import even_samples
from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import PlanningProblem
from pmubench.planning.sites import worth_weighing
from pmubench.seeds import stream
from pmubench.sensors import Layout, Sensor
from pmubench.sensors.fault_paths import FaultPaths, sums_between
from pmubench.sensors.instruments import INDICATOR_AMPERES
from pmubench.simulation.prior import line_lengths

Chosen = frozenset[int]  # places in `Forecast.sensors`

SAMPLES = 3000
_SURE = 12  # so many votes leave no doubt; a recloser has as many
_MISLED = 3  # wrong indicators send a crew over this many times the metres that a tie would
_SCREENED_PAIRS = 1500  # on which every site of a kind is tried
_BLOCK = 8192  # pairs whose terms stay in the processor's cache
_FINALISTS = 3  # sites that are then tried on all pairs


class Forecast:
    """Each phase of an indicator between two lines is a *vote*, if the fault is large enough to set it."""

    def __init__(self, problem: PlanningProblem, samples: int = SAMPLES) -> None:
        self.problem, self.paths = problem, FaultPaths(problem.feeder)
        owned = problem.installed.sensors[1:]
        self.sensors = (*owned, *worth_weighing(problem, self.paths))
        self.owned: Chosen = frozenset(range(len(owned)))
        self.kinds = np.array([sensor.kind for sensor in self.sensors], str)
        self.prices = np.array([0.0] * len(owned) + [problem.prices[k] for k in self.kinds[len(owned) :]])
        self._start, self._stop = self.paths.sides(sensor.line for sensor in self.sensors)
        self._indicators = frozenset(np.flatnonzero(self.kinds == "fci").tolist())
        self._on_lines = frozenset(index for index, sensor in enumerate(self.sensors) if sensor.line)

        feeder, conditions, rng = problem.feeder, problem.conditions, stream(problem.seed, "planning")
        faults = even_samples(feeder, conditions, samples, rng)
        phasors, meters = self._buses_with("pmu", "recloser"), self._buses_with("meter")
        self._pairs = pairs = find_confusable(
            feeder, conditions, faults, phasors, rng, meters=meters, precision=np.float32
        )
        self._column = np.array([_column(sensor, phasors, meters) for sensor in self.sensors], np.int64)
        lengths, own_line = line_lengths(feeder), faults.line[pairs.sample]
        denser = pairs.odds * lengths[own_line] / lengths[pairs.line]
        self._metres = pairs.stands_for * lengths[pairs.line] * denser / (1 + denser) / samples
        self._evidence_a_metre = (1 + denser) / lengths[own_line]
        self._own_pairs = np.flatnonzero(pairs.own)
        self._first_pairs = np.searchsorted(pairs.sample, np.arange(samples))
        self._ends = self.paths.bus[own_line], self.paths.bus[pairs.line]
        self._between = _ways_between(self.paths, *self._ends)
        self._phases = (pairs.amperes >= INDICATOR_AMPERES).sum(axis=1)[pairs.sample]
        self._left_by = _left_by_votes(conditions.indicator_error)

        # The search asks again and again about sets that differ in one sensor.
        self._terms = lru_cache(64)(lambda column: pairs.terms[:, :, column].copy())
        self._open = lru_cache(64)(self._left_by_voltages)
        self._votes = lru_cache(4)(self._counted_votes)
        self._by_pair = lru_cache(4)(self._patrol_by_pair)
        self._unsettled = lru_cache(4)(lambda chosen: self._left_by.take(self._votes(chosen), mode="clip"))
        self.burden, self.judged = lru_cache(1024)(self._burden), lru_cache(1024)(self._judged)

    def plan(self, chosen: Chosen) -> SensorPlan:
        lost, feeder = self.judged(chosen)[1], self.problem.feeder
        names = Layout.of(feeder, (self.sensors[index].name for index in chosen)).names
        bought = tuple(name for name in names if name not in self.problem.installed.names)
        patrol = float(self._by_pair(chosen - {lost}).sum())
        name_lost = None if lost is None else self.sensors[lost].name
        return SensorPlan(names, bought, self.cost(chosen), patrol, name_lost)

    def cost(self, chosen: Chosen) -> float:
        return round(float(self.prices[list(chosen)].sum()), 9)

    def at_measured_buses(self, chosen: Chosen) -> np.ndarray:
        """(sensors,) the PMUs and meters at a bus whose voltage one of these gives.

        A record holds each bus's voltage once, so none of them could stand in for that one.
        """
        measured = {self.sensors[index].bus for index in chosen - self._indicators}
        return np.array([sensor.line is None and sensor.bus in measured for sensor in self.sensors], bool)

    def losses(self, chosen: Chosen) -> dict[int, float]:
        """By how many metres the burden grows without each of these sensors."""
        losses = self._with_indicator(chosen, -1)
        for index in chosen - self._indicators:
            losses[index] = self.burden(chosen - {index}) - self.burden(chosen)
        return {index: float(losses[index]) for index in sorted(chosen)}

    def best_addition(self, chosen: Chosen, options: np.ndarray) -> tuple[int, float]:
        """Which of the `options`, all of one kind, lessens the burden most, and by how many metres."""
        if options[0] in self._indicators:
            gains = -self._with_indicator(chosen, +1)[options]
        else:
            options = options[np.argsort(self._screened(chosen, options), kind="stable")[:_FINALISTS]]
            gains = self.burden(chosen) - np.array([self.burden(chosen | {int(one)}) for one in options])
        return int(options[gains.argmax()]), float(gains.max())

    def _burden(self, chosen: Chosen) -> float:
        """The mean metres of patrol and of detours, with every sensor working."""
        by_pair = self._by_pair(chosen)
        own, total = self._evidence(by_pair)
        return float(by_pair.sum() + self.problem.detour_metres * (1 - np.mean(own / total)))

    def _judged(self, chosen: Chosen) -> tuple[float, int | None]:
        """The burden by which a plan is judged, and the sensor that it is judged without."""
        if not (self.problem.survive and chosen):
            return self.burden(chosen), None
        losses = self.losses(chosen)
        finalists = sorted(losses, key=losses.__getitem__)[-_FINALISTS:]
        return max((self.burden(chosen - {lost}), lost) for lost in finalists)

    def _evidence(self, by_pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(samples,) that of each one's own line, and that of all lines."""
        evidence = by_pair * self._evidence_a_metre + 1e-300
        return evidence[self._own_pairs], np.add.reduceat(evidence, self._first_pairs)

    def _buses_with(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(sensor.bus for sensor in self.sensors if sensor.kind in kinds))

    def _patrol_by_pair(self, chosen: Chosen) -> np.ndarray:
        return self._open(self._columns(chosen)) * self._unsettled(chosen & self._on_lines)

    def _columns(self, chosen: Chosen) -> frozenset[int]:
        """Of the terms. A bus's voltage counts once, however many sensors give it."""
        by_bus = {self.problem.feeder.substation: -1}
        phasors_first = sorted(chosen - self._indicators, key=self._column.__getitem__)
        for index in phasors_first:
            by_bus.setdefault(self.sensors[index].bus, int(self._column[index]))
        return frozenset(by_bus.values()) - {-1}

    def _summed(self, columns: Iterable[int], pairs: np.ndarray | slice) -> np.ndarray:
        summed = self._pairs.base[:, pairs, 0].copy()
        for column in sorted(columns):
            summed += self._terms(column)[:, pairs]
        return summed

    def _left_by_voltages(self, columns: frozenset[int]) -> np.ndarray:
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self._metres), _BLOCK))
        return self._metres * np.concatenate([overlap(self._summed(columns, block)) for block in blocks])

    def _counted_votes(self, chosen: Chosen) -> np.ndarray:
        """(pairs,)"""
        order, votes = np.array(list(chosen), np.int64), np.zeros(len(self._metres), np.int64)
        buses = len(self.paths.parent)
        for kind, each in (("fci", self._phases), ("recloser", _SURE)):
            if len(own := order[self.kinds[order] == kind]):
                start, stop = (np.bincount(side[own], None, buses + 1) for side in (self._start, self._stop))
                votes += each * (self._between @ (start - stop).cumsum()[:buses])
        return votes

    def _with_indicator(self, chosen: Chosen, sign: int) -> np.ndarray:
        """(sensors,) the change of the burden if an indicator is added on each one's line, or taken away.

        The patrol's part is exact. For the detours, each pair is taken to change alone.
        """
        on_lines, sample = chosen & self._on_lines, self._pairs.sample
        then = self._left_by.take(self._votes(on_lines) + sign * self._phases, mode="clip")
        change = self._open(self._columns(chosen)) * (then - self._unsettled(on_lines))
        change[self._own_pairs] = 0
        own, total = self._evidence(self._by_pair(chosen))
        more = change * self._evidence_a_metre
        wrong = (own / total / len(own))[sample] * more / np.maximum(total[sample] + more, own[sample])
        at_buses = self._between.T @ (change + self.problem.detour_metres * wrong)
        return sums_between(at_buses, self._start, self._stop)

    def _screened(self, chosen: Chosen, options: np.ndarray) -> np.ndarray:
        """(options,) in proportion to the patrol with each, on pairs drawn by their share of the patrol."""
        now = self._by_pair(chosen)
        marks = (np.arange(_SCREENED_PAIRS) + 0.5) / _SCREENED_PAIRS * now.sum()
        pairs, drawn = np.unique(np.searchsorted(now.cumsum(), marks), return_counts=True)
        measured = {self.sensors[index].bus for index in chosen if self.kinds[index] in ("pmu", "recloser")}
        measured.add(self.problem.feeder.substation)
        new = [self.sensors[index].bus not in measured for index in options]
        terms = self._pairs.terms[:, pairs[:, None], self._column[options]] * new
        left = overlap(self._summed(self._columns(chosen), pairs)[..., None] + terms)
        start, stop = self._start[options], self._stop[options]
        own, other = ((start <= end[pairs, None]) & (end[pairs, None] < stop) for end in self._ends)
        left *= self._left_by.take(
            self._votes(chosen & self._on_lines)[pairs, None] + _SURE * (own != other), mode="clip"
        )
        return (drawn * self._metres[pairs] / now[pairs]) @ left


def _column(sensor: Sensor, phasors: list[str], meters: list[str]) -> int:
    """Of the terms of a sensor's voltages; -1 for an indicator."""
    if sensor.kind == "fci":
        return -1
    return len(phasors) + meters.index(sensor.bus) if sensor.kind == "meter" else phasors.index(sensor.bus)


def _ways_between(paths: FaultPaths, first: np.ndarray, second: np.ndarray) -> sparse.csr_array:
    """(pairs, buses): times a count along the way to each bus, the count between each pair of buses."""
    buses = np.stack([first, second, paths.fork(first, second)], axis=1).ravel()
    entries = np.tile([1, 1, -2], len(first)), (np.arange(len(first)).repeat(3), buses)
    return sparse.csr_array(entries, (len(first), len(paths.parent)))


def _left_by_votes(error: float) -> np.ndarray:
    """(votes,) the share of a confusion that is left: all of it where the votes tie, and more if they err."""
    left = np.zeros(_SURE + 1)
    for votes in range(_SURE):
        for wrong in range((votes + 1) // 2, votes + 1):
            chance = comb(votes, wrong) * error**wrong * (1 - error) ** (votes - wrong)
            left[votes] += chance * (1 if 2 * wrong == votes else _MISLED)
    return np.minimum.accumulate(left)
