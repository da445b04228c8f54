"""How likely each fault is under some conditions, and drawing faults by that."""

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.faults import FAULT_TYPES, Faults, possible_pairs

_KINDS = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3])  # (types,) which of `Conditions.type_shares` each has


def fault_prior(feeder: Feeder, conditions: Conditions) -> np.ndarray:
    """(lines, types) the probability of each fault; they add up to 1."""
    possible = np.zeros((len(feeder.lines), len(FAULT_TYPES)))
    possible[*possible_pairs(feeder).T] = 1
    types = possible
    if conditions.type_shares:
        of_its_kind = possible @ np.equal.outer(_KINDS, _KINDS)
        types = possible * np.array(conditions.type_shares)[_KINDS] / np.maximum(of_its_kind, 1)
    if not types.any():
        raise InputError(f"No line of {feeder.name} has the phases for the faults that type_shares asks for.")
    totals = types.sum(axis=1, keepdims=True)
    lines = line_lengths(feeder) if conditions.fault_lines == "by-length" else possible.sum(axis=1)
    prior = lines[:, None] * types / np.where(totals > 0, totals, 1)
    return prior / prior.sum()


def line_lengths(feeder: Feeder) -> np.ndarray:
    """(lines,) metres. A line whose length has no unit is taken to be as long as its impedance suggests."""
    lines = feeder.line_models.values()
    metres = np.array([line.metres or np.nan for line in lines])
    known = np.isfinite(metres)
    if known.all():
        return metres
    ohms = np.array([np.abs(line.impedance.diagonal()).mean() for line in lines])
    metres_an_ohm = metres[known].sum() / ohms[known].sum() if known.any() else 1000.0
    return np.where(known, metres, ohms * metres_an_ohm)


def draw_faults(feeder: Feeder, conditions: Conditions, count: int, rng: np.random.Generator) -> Faults:
    """`count` faults that follow `fault_prior`."""
    pairs = possible_pairs(feeder)
    # Given equal probabilities, numpy would draw other faults than those of the published figures.
    alike = conditions.fault_lines == "by-types" and not conditions.type_shares
    probabilities = None if alike else fault_prior(feeder, conditions)[*pairs.T]
    return random_faults(rng.choice(pairs, count, p=probabilities), conditions, rng)


def random_faults(pairs: np.ndarray, conditions: Conditions, rng: np.random.Generator) -> Faults:
    """Section III-D: each (line, type) at a random position, through random resistances."""
    count = len(pairs)
    if conditions.resistances == "uniform":
        r_fault, r_ground = rng.uniform(*conditions.r_fault, count), rng.choice(conditions.r_ground, count)
    else:
        r_fault = log_uniform(conditions.r_fault, rng.random(count))
        r_ground = log_uniform(conditions.r_ground, rng.random(count))
    line, fault_type = pairs.T.copy()
    return Faults(line, fault_type, rng.random(count), r_fault, r_ground)


def log_uniform(limits: tuple[float, ...], draws: np.ndarray) -> np.ndarray:
    """Turns draws from 0 to 1 into values whose logarithm is uniform between the limits'."""
    lowest, highest = limits
    return lowest * (highest / lowest) ** draws
