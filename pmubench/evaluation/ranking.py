"""Methods in order of accuracy, with ties shown as ties."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from pmubench.evaluation.records import Ranking, Run, Standing
from pmubench.evaluation.statistics import SIGNIFICANCE, Z, between_seeds, holm, paired, wilson
from pmubench.placement import METHODS


def rank(runs: Iterable[Run]) -> list[Ranking]:
    """For each set of seeds that some method ran, a ranking of all methods that met those faults."""
    by_method: dict[tuple[str, ...], dict[tuple[int, str], Run]] = defaultdict(dict)
    for run in runs:
        by_method[run.feeder, run.locator, run.conditions, run.method][run.seed, run.pairing.faults] = run
    contests = dict.fromkeys((names[:3], tuple(sorted(by_seed))) for names, by_seed in by_method.items())
    return [
        _ranking(
            [
                [by_seed[seed] for seed in met]
                for names, by_seed in by_method.items()
                if names[:3] == setting and by_seed.keys() >= set(met)
            ]
        )
        for setting, met in contests
    ]


def _ranking(methods: list[list[Run]]) -> Ranking:
    """Each method comes as its runs, seed by seed."""
    methods.sort(key=lambda runs: (-sum(run.location.right for run in runs), _precedence(runs[0].method)))
    correct = [[run.correct() for run in runs] for runs in methods]
    pairs = list(combinations(range(len(methods)), 2))
    p_values = np.ones((len(methods), len(methods)))
    for (ahead, behind), p_value in zip(
        pairs, holm([paired(correct[a], correct[b]).p_value for a, b in pairs]), strict=True
    ):
        p_values[ahead, behind] = p_values[behind, ahead] = p_value
    tied = p_values >= SIGNIFICANCE
    # An erratic method is beaten by few, but must not outrank a more accurate one for that.
    ranks = 1 + np.maximum.accumulate(np.tril(~tied).sum(axis=1))
    total = sum(run.location.total for run in methods[0])
    standings = []
    for index, runs in enumerate(methods):
        right = sum(run.location.right for run in runs)
        low, high = wilson(right, total)
        spread = Z * between_seeds([run.location.accuracy for run in runs])
        gap = paired(correct[0], correct[index])
        standing = Standing(
            rank=int(ranks[index]),
            method=runs[0].method,
            accuracy=right / total,
            interval=(max(min(low, right / total - spread), 0), min(max(high, right / total + spread), 1)),
            behind=gap.value,
            behind_interval=gap.interval,
            p_value=p_values[0, index],
            ties=[methods[other][0].method for other in np.flatnonzero(tied[index]) if other != index],
            buses=runs[0].buses,
            pmus=float(np.mean([len(run.buses) for run in runs])),
            stability=_stability([set(run.buses[1:]) for run in runs]),
            pmus_needed=_pmus_needed(runs),
        )
        standings.append(standing)
    first = methods[0][0]
    return Ranking(
        feeder=first.feeder,
        locator=first.locator,
        conditions=first.conditions,
        seeds=[run.seed for run in methods[0]],
        faults=total,
        standings=standings,
    )


def _precedence(method: str) -> tuple[int, str]:
    """Of methods with equal accuracy, the built-in ones come in the registry's order, the default first."""
    listed = [*METHODS.built_in, method]
    return listed.index(method), method


def _stability(chosen: Sequence[set[str]]) -> float | None:
    overlaps = [
        len(one & other) / len(one | other) if one | other else 1 for one, other in combinations(chosen, 2)
    ]
    return float(np.mean(overlaps)) if overlaps else None


def _pmus_needed(runs: Sequence[Run]) -> float | None:
    counts = [
        run.placement.target.pmus for run in runs if run.placement.target and run.placement.target.reached
    ]
    return float(np.mean(counts)) if len(counts) == len(runs) else None
