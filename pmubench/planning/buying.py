"""The search for the plans that shorten the patrol most for their cost."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from pmubench.planning.forecast import Chosen, Forecast
from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import PlanningProblem
from pmubench.planning.rule_of_thumb import best_split
from pmubench.progress import bar

_SHARES = (1 / 32, 1 / 16, *np.arange(1, 9) / 8)  # of the money, for which plans are made
_LEAST_GAIN = 1e-4  # of the burden: a sensor or an exchange that gains less is not worth making
_MOST_STARTS, _MOST_ROUNDS = 2, 3  # of exchanges, for the last plan; the others get one of each
# With no limit on the money, the curve ends where twice as much leaves over this share of the burden,
_FLAT = 0.9
_MOST_DEAREST = 32  # or where the money would buy this many of the dearest kind,
_MOST_INDICATORS = 512  # and this many indicators


def plan_sensors(problem: PlanningProblem, forecast: Forecast | None = None) -> list[SensorPlan]:
    """Plans at rising cost. The first buys nothing, and the last is the best for the money.

    A `forecast` serves any problem that differs from its own only in `spend`.
    """
    forecast = forecast or Forecast(problem)
    buyer, curve = _Buyer(forecast), [forecast.owned]
    steps = _open_steps(problem) if problem.spend is None else [problem.spend * share for share in _SHARES]
    chosen, burdens = forecast.owned, []
    with bar(f"Planning sensors for {problem.feeder.name}", len(steps)) as advance:
        for money in steps:
            chosen = buyer.best_for(money, chosen, thorough=money == problem.spend)
            burdens.append(forecast.judged(chosen)[0])
            if buyer.better(chosen, curve[-1]):
                curve = [kept for kept in curve if forecast.cost(kept) < forecast.cost(chosen)] + [chosen]
            advance(1)
            may_end = problem.spend is None and money >= 4 * max(problem.prices.values())
            if may_end and burdens[-1] >= _FLAT * burdens[-3]:
                break
    return [forecast.plan(chosen) for chosen in curve]


def _open_steps(problem: PlanningProblem) -> list[float]:
    """1, 2, 3, 4, 6, 8, 12, 16, ... times the lowest price."""
    prices = problem.prices
    most = max(_MOST_DEAREST * max(prices.values()), _MOST_INDICATORS * prices.get("fci", 0))
    multiples = [1, 2, 3]
    while (multiple := 2 * multiples[-2]) * min(prices.values()) <= most:
        multiples.append(multiple)
    return [multiple * min(prices.values()) for multiple in multiples]


class _Buyer:
    """Buys what gains most for its price, and then makes every exchange that helps."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast, self._prices = forecast, forecast.problem.prices
        self._kinds = sorted(self._prices, key=lambda kind: (-self._prices[kind], kind))
        self._best = lru_cache(256)(self._best_of_kind)

    def best_for(self, money: float, earlier: Chosen, thorough: bool) -> Chosen:
        """`earlier` is a plan for less money. A `thorough` search also starts from other mixes."""
        starts = [earlier]
        if thorough:
            owned = self._forecast.owned
            starts += [self._filled(owned, money, [kind]) for kind in self._kinds]
            starts.append(best_split(self._forecast, money))
        filled = dict.fromkeys(self._filled(start, money, self._kinds) for start in starts)
        hopeful = sorted(filled, key=self._burden)[:_MOST_STARTS]
        found = [self._exchanged(start, money, _MOST_ROUNDS if thorough else 1) for start in hopeful]
        return self._without_idle(min(found, key=self._burden))

    def better(self, chosen: Chosen, than: Chosen) -> bool:
        return self._burden(chosen) < (1 - _LEAST_GAIN) * self._burden(than)

    def _burden(self, chosen: Chosen) -> float:
        return self._forecast.judged(chosen)[0]

    def _exchanged(self, chosen: Chosen, money: float, rounds: int) -> Chosen:
        for _ in range(rounds):
            start = chosen
            while found := next(self._better_mixes(chosen, money), None):
                chosen = found
            for sensor in sorted(chosen - self._forecast.owned, key=lambda one: -self._forecast.prices[one]):
                moved = self._filled(chosen - {sensor}, money, [self._forecast.kinds[sensor]], barred=sensor)
                chosen = moved if self.better(moved, chosen) else chosen
            if chosen == start:
                break
        return chosen

    def _better_mixes(self, chosen: Chosen, money: float) -> Iterator[Chosen]:
        """Plans with one more or one fewer of some kind, and the other kinds to match, that are better."""
        kinds = self._forecast.kinds
        for kind in self._kinds:
            mixes = []
            if self._prices[kind] <= money and (best := self._best(chosen, kind, None)):
                mixes.append(self._trimmed(chosen | {best[0]}, money, kept=best[0]))
            if own := [sensor for sensor in chosen - self._forecast.owned if kinds[sensor] == kind]:
                fewer = chosen - {self._least_useful(chosen, own)}
                mixes += [self._filled(fewer, money, [other]) for other in self._kinds if other != kind]
            for mix in mixes:
                if self.better(mix := self._filled(mix, money, self._kinds), chosen):
                    yield mix

    def _filled(
        self, chosen: Chosen, money: float, kinds: Sequence[str], barred: int | None = None
    ) -> Chosen:
        """Spend what is left. Gains shrink as sensors are added, so only the most hopeful kind is weighed."""
        hopes = dict.fromkeys(kinds, np.inf)  # metres gained for a unit of money, when last weighed
        while True:
            left = round(money - self._forecast.cost(chosen), 9)
            if not (hopes := {kind: hope for kind, hope in hopes.items() if self._prices[kind] <= left}):
                return chosen
            kind = max(hopes, key=hopes.__getitem__)
            if best := self._best(chosen, kind, barred):
                hopes[kind] = best[1] / self._prices[kind]
                if hopes[kind] == max(hopes.values()):
                    chosen |= {best[0]}
            else:
                del hopes[kind]

    def _trimmed(self, chosen: Chosen, money: float, kept: int) -> Chosen:
        """Drop the least useful until the money suffices."""
        while self._forecast.cost(chosen) > round(money, 9):
            chosen -= {self._least_useful(chosen, sorted(chosen - self._forecast.owned - {kept}))}
        return chosen

    def _without_idle(self, chosen: Chosen) -> Chosen:
        while bought := sorted(chosen - self._forecast.owned):
            if self.better(chosen, fewer := chosen - {self._least_useful(chosen, bought)}):
                break
            chosen = fewer
        return chosen

    def _least_useful(self, chosen: Chosen, among: Sequence[int]) -> int:
        """For its price. A sensor that stands in for the one that is lost is useful for that."""
        losses = self._forecast.losses(chosen - {self._forecast.judged(chosen)[1]})
        return min(among, key=lambda sensor: losses.get(sensor, np.inf) / self._forecast.prices[sensor])

    def _best_of_kind(self, chosen: Chosen, kind: str, barred: int | None) -> tuple[int, float] | None:
        """The best sensor to add and its gain, if any is worth adding."""
        free = self._forecast.kinds == kind
        free[list(chosen if barred is None else chosen | {barred})] = False
        if self._forecast.problem.survive:
            free &= ~self._forecast.at_measured_buses(chosen)
        if not free.any():
            return None
        burden, lost = self._forecast.judged(chosen)
        best = self._forecast.best_addition(chosen - {lost}, np.flatnonzero(free))
        return best if best[1] > _LEAST_GAIN * burden else None
