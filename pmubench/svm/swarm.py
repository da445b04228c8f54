"""Cho and Hoang's particle swarm (section 4.3): a subset, C and gamma, searched together."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from pmubench.errors import InputError
from pmubench.progress import bar
from pmubench.svm.race import CrossValidated
from pmubench.workers import in_threads

_ACCELERATION = 2.0  # c1 and c2
_INERTIA = (0.1, 0.5)
_STEPS_A_DECADE = 20  # of C and gamma: finer than a score resolves, and particles that meet share one score


class SvmChoice(NamedTuple):
    subset: tuple[int, ...]  # ascending, never empty
    C: float
    gamma: float


# (choice, most_errors, suspects), the last two as in `CrossValidation.cross_validate`.
ChoiceScorer = Callable[[SvmChoice, int, np.ndarray], CrossValidated]


@dataclass(frozen=True)
class SearchSpace:
    """A particle lies in the unit cube: a coordinate for each item, one for log C and one for log gamma."""

    items: int
    C: tuple[float, float]
    gamma: tuple[float, float]
    size: int | None = None  # if given, the subset is this many; otherwise all items above one half

    def __post_init__(self) -> None:
        for name, ends in (("C", self.C), ("gamma", self.gamma)):
            numeric = np.shape(ends) == (2,) and np.asarray(ends).dtype.kind in "if"
            if not (numeric and 0 < ends[0] <= ends[1] < np.inf):
                raise InputError(
                    f"The range of {name} must be (lowest, highest), both positive, not {ends!r}."
                )

    def choice(self, position: np.ndarray) -> SvmChoice:
        wishes, (C, gamma) = position[:-2], position[-2:]
        count = self.size or max(1, int(np.sum(wishes > 0.5)))
        subset = np.sort(np.argsort(-wishes, kind="stable")[:count])
        return SvmChoice(tuple(subset.tolist()), _between(*self.C, C), _between(*self.gamma, gamma))


def _between(low: float, high: float, share: float) -> float:
    exponent = np.round(_STEPS_A_DECADE * (np.log10(low) + share * np.log10(high / low))) / _STEPS_A_DECADE
    return float(np.clip(float(f"{10**exponent:.3g}"), low, high))


@dataclass(frozen=True)
class Flight:
    best: SvmChoice
    errors: tuple[int, ...]  # of the best choice so far: at the start, then after each iteration
    settled: bool  # it stalled or could do no better, rather than running out of iterations


class _Fitness:
    """A choice's errors, then its number of items, as one whole number to minimise."""

    def __init__(self, attempt: ChoiceScorer, samples: int, items: int) -> None:
        self._attempt, self._samples = attempt, samples
        self._per_error = items + 1
        self._known: dict[SvmChoice, tuple[int, bool]] = {}  # errors, and whether there may be more
        self._suspects = np.zeros(samples)
        self.worst = (samples + 1) * self._per_error

    def errors(self, fitness: int) -> int:
        return int(fitness // self._per_error)

    def __call__(self, choices: list[SvmChoice], to_beat: np.ndarray) -> np.ndarray:
        """Each choice's fitness where it is below `to_beat`; elsewhere, some number that is not.

        A position counts only if it improves on its particle's best, so its scoring stops once it cannot.
        """
        limits: dict[SvmChoice, int] = {}
        for choice, fitness in zip(choices, to_beat, strict=True):
            most = self.errors(fitness - len(choice.subset) - 1)
            proven, unfinished = self._known.setdefault(choice, (0, True))
            if unfinished and proven <= most:
                limits[choice] = max(most, limits.get(choice, 0))
        outcomes = in_threads(lambda item: self._attempt(*item, self._suspects), limits.items())
        for (choice, most), outcome in zip(limits.items(), outcomes, strict=True):
            self._known[choice] = (outcome.errors, outcome.errors > most)
            self._suspects += outcome.wrong / (1 + outcome.errors)  # a good choice's few errors tell the most
        return np.array([self._known[choice][0] * self._per_error + len(choice.subset) for choice in choices])


def fly(
    attempt: ChoiceScorer,
    samples: int,
    space: SearchSpace,
    rng: np.random.Generator,
    *,
    particles: int = 10,
    max_iter: int = 1000,
    patience: int = 15,
) -> Flight:
    """Minimise the errors among `samples`, and of equals the subset's size.

    The swarm stops after `max_iter` iterations, after `patience` in a row that did not better its best,
    or when nothing could be better.
    """
    for name, value, least in (
        ("particles", particles, 1),
        ("max_iter", max_iter, 0),
        ("patience", patience, 1),
    ):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"The swarm's {name} must be a whole number from {least} up, not {value!r}.")
    fitness = _Fitness(attempt, samples, space.items)
    position = rng.random((particles, space.items + 2))
    velocity = rng.random(position.shape) - position
    own, own_fitness = position.copy(), np.full(particles, fitness.worst)
    best, history = position[0], [fitness.worst]
    with bar("Flying the swarm", min(max_iter, 2 * patience) + 1) as advance:
        for _ in range(max_iter + 1):
            found = fitness([space.choice(particle) for particle in position], own_fitness)
            better = found < own_fitness
            own[better], own_fitness[better] = position[better], found[better]
            if own_fitness.min() < history[-1]:
                best = own[own_fitness.argmin()].copy()
            history.append(int(own_fitness.min()))
            advance(1)
            stalled = len(history) > patience and history[-1] == history[-1 - patience]
            if settled := stalled or history[-1] == (space.size or 1):  # no error, and the fewest items
                break
            position, velocity = move(position, velocity, own, best, rng)
    return Flight(space.choice(best), tuple(map(fitness.errors, history[1:])), settled)


def move(
    position: np.ndarray, velocity: np.ndarray, own: np.ndarray, best: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Equations 14 and 15. Particles bounce off the cube's walls, where they would stick and tie."""
    r1, r2 = rng.random((2, *position.shape))
    pull = _ACCELERATION * (r1 * (own - position) + r2 * (best - position))
    velocity = np.clip(rng.uniform(*_INERTIA) * velocity + pull, -1, 1)
    free = position + velocity
    return 1 - np.abs(1 - np.abs(free)), np.where((free < 0) | (free > 1), -velocity, velocity)
