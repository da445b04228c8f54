"""Methods or locators in order of accuracy, with ties shown as ties."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, Literal

import numpy as np

from pmubench.evaluation.records import Compared, Evaluation, Ranking, Run, Standing, row_name
from pmubench.evaluation.statistics import SIGNIFICANCE, Interval, Sample, corrected, t_test
from pmubench.locators import LOCATORS
from pmubench.placement import METHODS

# The sampling error of faults whose operating points are not known, over that of independent faults
_UNKNOWN_POINTS = 2

_Clusters = Literal["seeds", "operating points", "faults"]
_Row = list[Run]  # those of one setting, placement and locator, seed by seed


def rank(runs: Iterable[Run]) -> list[Ranking]:
    """The rankings of methods that share a locator, then those of locators that share their sensors.

    A run that has no rival of either kind stands alone in a ranking. Placements over budget come last.
    """
    rows = _rows(runs)
    of_methods = _rivals(rows, shared=lambda row: row[0].locator, met=_faults_met)
    of_locators = _rivals(rows, shared=lambda row: None, met=_faults_and_sensors_met)
    contested = [rivals for rivals in map(_each_locator_once, of_locators) if len(rivals) > 1]
    ranked = {_keys(row) for rivals in contested for row in rivals}
    rankings = [_ranking(it, "methods") for it in of_methods if len(it) > 1 or _keys(it[0]) not in ranked]
    rankings += [_ranking(rivals, "locators") for rivals in contested]
    return sorted(rankings, key=lambda ranking: ranking.over_budget)


def accuracy_interval(evaluation: Evaluation) -> Interval:
    """As a ranking would give it. Unlike Wilson's, it allows for faults that share an operating point."""
    return _sample([evaluation], _clusters([[evaluation]])).interval()


def patrol_interval(evaluations: Sequence[Evaluation]) -> Interval | None:
    """Of the mean patrol: over the seeds or, with one, over the batches of its faults."""
    means = [it.crew.patrol_mean_metres for it in evaluations]
    if len(means) == 1:
        means = evaluations[0].pairing.batches.get("patrol_mean_metres", [None])
    if None in means:
        return None
    low, high = t_test(np.array(means)).interval
    return round(max(low, 0), 1), round(high, 1)


def _rows(runs: Iterable[Run]) -> list[_Row]:
    rows: dict[object, dict[Hashable, Run]] = defaultdict(dict)
    for run in runs:
        rows[run.setting, run.placement_name, run.locator][_faults_met(run)] = run
    return [sorted(row.values(), key=_faults_met) for row in rows.values()]


def _rivals(
    rows: Iterable[_Row], shared: Callable[[_Row], Hashable], met: Callable[[Run], Hashable]
) -> Iterator[list[_Row]]:
    """For whatever some row has met over its seeds, the comparable rows that met it too, cut down to it."""
    comparable: dict[object, list[dict[Hashable, Run]]] = defaultdict(list)
    for row in rows:
        comparable[row[0].setting, _over_budget(row), shared(row)].append({met(run): run for run in row})
    for group in comparable.values():
        for wanted in dict.fromkeys(map(tuple, group)):
            yield [[runs[each] for each in wanted] for runs in group if runs.keys() >= set(wanted)]


def _faults_met(run: Run) -> tuple[int, str]:
    return run.seed, run.pairing.faults


def _faults_and_sensors_met(run: Run) -> Hashable:
    return _faults_met(run), frozenset(run.buses)


def _each_locator_once(rows: Iterable[_Row]) -> list[_Row]:
    """Two methods that chose the same sensors give a locator the same result."""
    return list({row[0].locator: row for row in reversed(list(rows))}.values())


def _keys(row: _Row) -> tuple[object, ...]:
    return tuple(run.key for run in row)


def _training_faults(run: Run) -> int:
    return run.faults.get("train", 0) + run.unsolved.get("train", 0)


def _over_budget(row: _Row) -> bool:
    return any(run.placement.over_budget for run in row)


def _ranking(rows: list[_Row], compares: Compared) -> Ranking:
    rows = sorted(rows, key=lambda row: (-sum(run.location.right for run in row), _precedence(row[0])))
    clusters = _clusters(rows)
    samples = [_sample(row, clusters) for row in rows]
    # Only the gaps to the first are shown, and it is first partly by luck. So that 95% of them still hold,
    # their chance of missing is cut to the share of all pairs that they make up.
    miss = SIGNIFICANCE * 2 / len(rows)
    gaps = {(a, b): samples[a].minus(samples[b], miss) for a, b in combinations(range(len(rows)), 2)}
    p_values = np.ones((len(rows), len(rows)))
    for (ahead, behind), p_value in zip(gaps, corrected([gap.p_value for gap in gaps.values()]), strict=True):
        p_values[ahead, behind] = p_values[behind, ahead] = p_value
    tied = p_values >= SIGNIFICANCE
    # An erratic row is beaten by few, but must not outrank a more accurate one for that.
    ranks = 1 + np.maximum.accumulate(np.tril(~tied).sum(axis=1))
    names = [row_name(compares, row[0]) for row in rows]
    standings = [
        Standing(
            rank=int(ranks[index]),
            accuracy=samples[index].correct.mean(),
            interval=samples[index].interval(),
            behind=gaps[0, index].value if index else 0,
            behind_interval=gaps[0, index].interval if index else (0, 0),
            p_value=p_values[0, index],
            ties=[names[other] for other in np.flatnonzero(tied[index]) if other != index],
            **_own_figures(row),
        )
        for index, row in enumerate(rows)
    ]
    first, tasks = rows[0][0], {run.task for row in rows for run in row if run.task}
    setting: dict[str, Any] = first.setting_fields | {"task": tasks.pop() if len(tasks) == 1 else None}
    return Ranking(
        **setting,
        compares=compares,
        locator=first.locator if compares == "methods" else None,
        seeds=[run.seed for run in rows[0]],
        faults=len(samples[0].correct),
        training_faults=first.training_size or max(_training_faults(row[0]) for row in rows) or None,
        over_budget=any(map(_over_budget, rows)),
        clusters=clusters,
        standings=standings,
    )


def _own_figures(row: _Row) -> dict[str, Any]:
    """The fields of a `Standing` that do not depend on its rivals."""
    return {
        "method": row[0].method,
        "locator": row[0].locator,
        "patrol_mean_metres": mean_over_seeds([run.crew.patrol_mean_metres for run in row]),
        "patrol_p90_metres": mean_over_seeds([run.crew.patrol_p90_metres for run in row]),
        "patrol_interval": patrol_interval(row),
        "train_seconds": mean_over_seeds([run.seconds.get("train") for run in row]),
        "buses": row[0].buses,
        "pmus": fmean(len(run.buses) for run in row),
        "stability": _stability([set(run.buses[1:]) for run in row]),
        "pmus_needed": mean_over_seeds([_pmus_needed(run) for run in row]),
    }


def _clusters(rows: Sequence[Sequence[Evaluation]]) -> _Clusters:
    if len(rows[0]) > 1:
        return "seeds"
    points = {tuple(run.pairing.point_faults) for (run,) in rows}
    return "operating points" if len(points) == 1 and () not in points else "faults"


def _sample(runs: Sequence[Evaluation], clusters: _Clusters) -> Sample:
    correct, pairing = np.concatenate([run.correct() for run in runs]), runs[0].pairing
    if clusters == "seeds":
        right, faults = np.array([(run.location.right, run.location.total) for run in runs]).T
        return Sample.of(correct, right, faults)
    if clusters == "faults":
        return Sample(correct, correct.mean() + _UNKNOWN_POINTS * (correct - correct.mean()))
    if len(pairing.point_faults) == 1:  # the feeder never changes, so its faults are independent
        return Sample(correct, correct.astype(float))
    return Sample.of(correct, np.array(pairing.point_right), np.array(pairing.point_faults))


def _precedence(run: Run) -> list[tuple[int, str]]:
    """Of rows with equal accuracy, the built-in ones come in their registry's order, the default first."""
    named = (METHODS, run.placement_name), (LOCATORS, run.locator)
    return [([*registry.built_in, name].index(name), name) for registry, name in named]


def _stability(chosen: Sequence[set[str]]) -> float | None:
    overlaps = [
        len(one & other) / len(one | other) if one | other else 1 for one, other in combinations(chosen, 2)
    ]
    return float(np.mean(overlaps)) if overlaps else None


def _pmus_needed(run: Run) -> int | None:
    target = run.placement.target
    return target.pmus if target and target.reached else None


def mean_over_seeds(figures: Sequence[float | None]) -> float | None:
    """None unless every seed has the figure."""
    known = [value for value in figures if value is not None]
    return fmean(known) if len(known) == len(figures) else None
