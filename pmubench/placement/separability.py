"""`separability`: the buses that best tell faults on different lines apart, with no classifier."""

from collections.abc import Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from pmubench.feeder import Feeder
from pmubench.feeder.topology import nearest_lines
from pmubench.placement.confusable import NEGLIGIBLE, Confusable, find_confusable
from pmubench.placement.coverage import Coverage
from pmubench.placement.methods import chooses_count
from pmubench.placement.outcome import Placement, Step, Swap
from pmubench.placement.problem import Buses, PlacementProblem
from pmubench.placement.search import Score, fsnr
from pmubench.seeds import stream
from pmubench.sensors import Layout, Quantity, fault_paths
from pmubench.simulation import Conditions, Faults, fault_prior, possible_pairs
from pmubench.simulation.prior import random_faults
from pmubench.workers import in_threads

SAMPLES = 3000
MOST_CANDIDATES = 160
_EXCHANGE_ROUNDS = 2
_ALIKE = 1e-4  # scores this close, as at the two ends of a switch, are left to the tie rule
_SAMPLES_A_LINE = 8  # at least, when looking for lines that cannot be told apart
_COMPARED_LINES = 60  # nearest to each, when looking for them
_CONFUSED = 0.3  # share of two lines' faults that goes to the other of the two
_SAMPLES_A_BLOCK = 16


class Separability(Score):
    """The mean probability of the faulted line among its alternatives: a cautious forecast of accuracy."""

    name = "separability"

    def __init__(self, confusable: Confusable, buses: Sequence[str]) -> None:
        self._confusable = confusable
        self._columns = {bus: column for column, bus in enumerate(buses)}
        self._latest = set[int](), confusable.base  # columns, and the sum of their terms

    def __call__(self, buses: Buses) -> float:
        return float(self._confusable.shares(self._summed(buses))[self._confusable.own].mean())

    def values(self, kept: Buses, options: Sequence[str]) -> np.ndarray:
        confusable, summed = self._confusable, self._summed(kept)
        # A further PMU cannot bring back a line that is ruled out, so only samples in doubt are scored.
        shares = confusable.shares(summed)[:, 0]
        other = ~confusable.own & (shares > NEGLIGIBLE * shares[confusable.own][confusable.sample])
        in_doubt = np.bincount(confusable.sample, other) > 0
        pairs = np.flatnonzero(other | (confusable.own & in_doubt[confusable.sample]))
        columns = [self._columns[bus] for bus in options]

        def correct(block: np.ndarray) -> np.ndarray:
            terms = summed[:, block] + confusable.terms[:, block].take(columns, axis=2)
            return confusable.shares(terms, block)[confusable.own[block]].sum(axis=0)

        _, starts = np.unique(confusable.sample[pairs], return_index=True)
        blocks = np.split(pairs, starts[_SAMPLES_A_BLOCK::_SAMPLES_A_BLOCK])
        return (np.sum(in_threads(correct, blocks), axis=0) + np.sum(~in_doubt)) / len(in_doubt)

    def best(self, kept: Buses, options: Sequence[str], above: float = -np.inf) -> tuple[str, float] | None:
        values = self.values(kept, options)
        index = int(np.argmax(values > values.max() - _ALIKE))
        score = self((*kept, options[index]))  # with the lines that `values` leaves out
        return (options[index], score) if score > above + _ALIKE else None

    def _summed(self, buses: Buses) -> np.ndarray:
        """From the latest sum, since a search changes only a bus or two at a time."""
        columns, terms = {self._columns[bus] for bus in buses[1:]}, self._confusable.terms
        held, summed = self._latest
        added, removed = (terms[:, :, sorted(some)] for some in (columns - held, held - columns))
        summed = summed + added.sum(axis=2, keepdims=True) - removed.sum(axis=2, keepdims=True)
        self._latest = columns, summed
        return summed


@chooses_count
def separability(problem: PlacementProblem, budget: int | None, rng: np.random.Generator) -> Placement:
    """Forward selection, then each chosen bus in turn is exchanged for any that does better."""
    feeder, coverage = problem.feeder, Coverage(problem.feeder)
    if len(problem.candidates) > (most := max(MOST_CANDIDATES, 2 * (budget or 0))):
        problem = replace(problem, candidates=far_ends(coverage, problem.required, problem.candidates, most))
    buses = (*problem.required[1:], *problem.candidates)
    count = SAMPLES if len(possible_pairs(feeder)) < SAMPLES else SAMPLES // 2
    samples = even_samples(feeder, problem.conditions, count, rng)
    score = Separability(find_confusable(feeder, problem.conditions, samples, buses, rng), buses)

    placement = fsnr(problem, score, budget, refine=False)
    step, swaps = placement.steps[-1], []
    slots = list(range(len(problem.required), len(step.buses)))
    unchanged = 1  # the last bus was chosen given all the others
    for slot in slots * _EXCHANGE_ROUNDS:
        if unchanged >= len(slots):
            break
        kept = step.buses[:slot] + step.buses[slot + 1 :]
        options = coverage.ranked(kept, set(problem.candidates) - set(step.buses))
        better = score.best(kept, options, above=step.score) if options else None
        unchanged = 1 if better else unchanged + 1
        if better:
            swaps.append(Swap(len(step.buses), step.buses[slot], better[0], better[1] - step.score))
            step = Step((*kept[:slot], better[0], *kept[slot:]), better[1])
    return replace(placement, buses=step.buses, steps=(*placement.steps[:-1], step), swaps=tuple(swaps))


def even_samples(feeder: Feeder, conditions: Conditions, count: int, rng: np.random.Generator) -> Faults:
    """Faults as the conditions have them, spread as evenly as their probabilities allow."""
    pairs = possible_pairs(feeder)
    prior = fault_prior(feeder, conditions)[*pairs.T]
    if np.allclose(prior, prior[0], rtol=1e-9, atol=0):
        chosen = np.resize(rng.permutation(len(pairs)), count)
    else:
        chosen = np.searchsorted(prior.cumsum(), (np.arange(count) + 0.5) / count)
    return random_faults(pairs[chosen], conditions, rng)


def far_ends(coverage: Coverage, held: Sequence[str], options: Sequence[str], count: int) -> Buses:
    """Up to `count` of the `options`, each at the end of the longest branch that no earlier one covers."""
    left, chosen = set(options), list(held)
    for _ in range(min(count, len(left))):
        chosen.append(coverage.ranked(chosen, left)[0])
        left.remove(chosen[-1])
    return tuple(chosen[len(held) :])


def indistinguishable_lines(feeder: Feeder, buses: Sequence[str], conditions: Conditions) -> list[list[str]]:
    """Groups of lines whose faults these sensors confuse, the largest first.

    Two lines are linked when at least 30% of the probability that their faults give to the two goes to
    the wrong one; 50% is a coin toss. A group is a chain of such links.
    """
    rng, pairs, lines = stream(0, "indistinguishable"), possible_pairs(feeder), len(feeder.lines)
    counts = np.bincount(pairs[:, 0])
    line = np.repeat(np.arange(lines), max(_SAMPLES_A_LINE, SAMPLES // lines))
    samples = random_faults(
        pairs[(counts.cumsum() - counts)[line] + rng.integers(counts[line])], conditions, rng
    )
    among = nearest_lines(feeder, _COMPARED_LINES)
    layout = Layout.of(feeder, buses)
    pmus = [group.bus for group in layout.groups[1:] if group.quantity == Quantity.VOLTAGE]
    confusable = find_confusable(feeder, conditions, samples, pmus, rng, among)
    shares = confusable.shares(confusable.base + confusable.terms.sum(axis=2, keepdims=True))[:, 0]

    right = np.bincount(line, shares[confusable.own])
    ends = np.sort([line[confusable.sample], confusable.line], axis=0)[:, ~confusable.own]
    links, link = np.unique(ends, axis=1, return_inverse=True)
    wrong = np.bincount(link, shares[~confusable.own], minlength=links.shape[1])
    confused = wrong >= _CONFUSED * (wrong + right[links].sum(axis=0))
    if any(group.line for group in layout.groups):  # a sensor on a line tells which side of it a fault is on
        passes = fault_paths.passes(feeder, layout)
        confused &= (passes[links[0]] == passes[links[1]]).all(axis=1)
    graph = nx.Graph(links[:, confused].T.tolist())
    groups = sorted(map(sorted, nx.connected_components(graph)), key=lambda group: (-len(group), group))
    return [[feeder.lines[label] for label in group] for group in groups]
