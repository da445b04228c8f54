"""Methods in order of accuracy, with ties shown as ties."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal

import numpy as np

from pmubench.evaluation.records import Ranking, Run, Standing
from pmubench.evaluation.statistics import SIGNIFICANCE, Sample, corrected
from pmubench.placement import METHODS

# The sampling error of faults whose operating points are not known, over that of independent faults
_UNKNOWN_POINTS = 2

_Clusters = Literal["seeds", "operating points", "faults"]
_BySeed = dict[tuple[int, str], Run]  # a method's runs, by their seed and the digest of their faults


def rank(runs: Iterable[Run]) -> list[Ranking]:
    """For each set of seeds that some method ran, a ranking of all methods that met those faults.

    Methods that went over their budget are ranked apart, after the others.
    """
    methods: dict[tuple[str, ...], _BySeed] = defaultdict(dict)
    for run in runs:
        methods[*run.setting, run.method][run.seed, run.pairing.faults] = run
    comparable: dict[tuple[tuple[str, ...], bool], list[_BySeed]] = defaultdict(list)
    for (*setting, _), by_seed in methods.items():
        over_budget = any(run.placement.over_budget for run in by_seed.values())
        comparable[tuple(setting), over_budget].append(by_seed)
    rankings = []
    for (_, over_budget), group in comparable.items():
        for met in dict.fromkeys(tuple(sorted(by_seed)) for by_seed in group):
            entered = [[by_seed[seed] for seed in met] for by_seed in group if by_seed.keys() >= set(met)]
            rankings.append(_ranking(entered, over_budget))
    return sorted(rankings, key=lambda ranking: ranking.over_budget)


def _ranking(methods: list[list[Run]], over_budget: bool) -> Ranking:
    """Each method comes as its runs, seed by seed."""
    methods.sort(key=lambda runs: (-sum(run.location.right for run in runs), _precedence(runs[0].method)))
    clusters = _clusters(methods)
    samples = [_sample(runs, clusters) for runs in methods]
    # Only the gaps to the first are shown, and it is first partly by luck. So that 95% of them still hold,
    # their chance of missing is cut to the share of all pairs that they make up.
    miss = SIGNIFICANCE * 2 / len(methods)
    gaps = {(a, b): samples[a].minus(samples[b], miss) for a, b in combinations(range(len(methods)), 2)}
    p_values = np.ones((len(methods), len(methods)))
    for (ahead, behind), p_value in zip(gaps, corrected([gap.p_value for gap in gaps.values()]), strict=True):
        p_values[ahead, behind] = p_values[behind, ahead] = p_value
    tied = p_values >= SIGNIFICANCE
    # An erratic method is beaten by few, but must not outrank a more accurate one for that.
    ranks = 1 + np.maximum.accumulate(np.tril(~tied).sum(axis=1))
    standings = [
        Standing(
            rank=int(ranks[index]),
            method=runs[0].method,
            accuracy=samples[index].correct.mean(),
            interval=samples[index].interval(),
            patrol_mean_metres=mean_over_seeds([run.crew.patrol_mean_metres for run in runs]),
            patrol_p90_metres=mean_over_seeds([run.crew.patrol_p90_metres for run in runs]),
            behind=gaps[0, index].value if index else 0,
            behind_interval=gaps[0, index].interval if index else (0, 0),
            p_value=p_values[0, index],
            ties=[methods[other][0].method for other in np.flatnonzero(tied[index]) if other != index],
            buses=runs[0].buses,
            pmus=fmean(len(run.buses) for run in runs),
            stability=_stability([set(run.buses[1:]) for run in runs]),
            pmus_needed=mean_over_seeds([_pmus_needed(run) for run in runs]),
        )
        for index, runs in enumerate(methods)
    ]
    first = methods[0][0]
    return Ranking(
        feeder=first.feeder,
        locator=first.locator,
        conditions=first.conditions,
        trained_under=first.trained_under,
        seeds=[run.seed for run in methods[0]],
        faults=len(samples[0].correct),
        over_budget=over_budget,
        clusters=clusters,
        standings=standings,
    )


def _clusters(methods: list[list[Run]]) -> _Clusters:
    if len(methods[0]) > 1:
        return "seeds"
    points = {tuple(run.pairing.point_faults) for (run,) in methods}
    return "operating points" if len(points) == 1 and () not in points else "faults"


def _sample(runs: Sequence[Run], clusters: _Clusters) -> Sample:
    correct, pairing = np.concatenate([run.correct() for run in runs]), runs[0].pairing
    if clusters == "seeds":
        right, faults = np.array([(run.location.right, run.location.total) for run in runs]).T
        return Sample.of(correct, right, faults)
    if clusters == "faults":
        return Sample(correct, correct.mean() + _UNKNOWN_POINTS * (correct - correct.mean()))
    if len(pairing.point_faults) == 1:  # the feeder never changes, so its faults are independent
        return Sample(correct, correct.astype(float))
    return Sample.of(correct, np.array(pairing.point_right), np.array(pairing.point_faults))


def _precedence(method: str) -> tuple[int, str]:
    """Of methods with equal accuracy, the built-in ones come in the registry's order, the default first."""
    listed = [*METHODS.built_in, method]
    return listed.index(method), method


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
