"""Widens a doubtful answer to where the fault may be if a tie is closed that the model has open.

A *section* is a set of lines that meet with no switch or transformer between them. A closed tie feeds the
section at one of its ends from the section at the other, where that section's faults then seem to lie.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pmubench.errors import listed
from pmubench.feeder import Feeder
from pmubench.locators.combining import line_prior
from pmubench.locators.interface import Predictions, Verdict
from pmubench.locators.model import Model
from pmubench.sensors import Layout

_MOVED_SHARE = 0.5  # of the probability: a closed tie is as likely a cause of doubt as all the others


def allowing_for_ties(
    model: Model, answer: Predictions, ties: Collection[str]
) -> tuple[Predictions, list[str]]:
    """One record's answer and the notes on it, given that any of these `ties` may be closed."""
    fits = answer.verdicts is None or answer.verdicts[0] == Verdict.LOCATED
    if not ties or (fits and not answer.suspects):
        return answer, []
    feeder, prior = model.feeder, line_prior(model)
    section = _sections(feeder)
    of_lines = np.array([section[line.bus1] for line in feeder.line_models.values()])
    here = of_lines[answer.line[0]]
    with_sensors = {section[sensor.bus] for sensor in Layout.of(feeder, model.buses).sensors[1:]}
    # If the locator can blame no single sensor, then one that a tie has moved spoils the fit of any fault.
    blames_none = not any(suspect.sensors for suspect in answer.suspects.values())
    spreads, named = [], []
    for tie in ties:
        ends = {section[bus] for bus in feeder.ties[tie]}
        beyond = np.isin(of_lines, list(ends - {here})) & (here in ends)
        anywhere = np.full(len(prior), blames_none and bool(ends & with_sensors))
        for lines in filter(np.any, (beyond, anywhere)):
            spreads.append(prior * lines / prior[lines].sum())
            named.append(tie)
    if not spreads:
        return answer, []
    probabilities = (1 - _MOVED_SHARE) * answer.line_probabilities + _MOVED_SHARE * np.mean(spreads, axis=0)
    note = (
        f"The model has these ties open: {listed(list(dict.fromkeys(named)))}. If one is closed, the fault "
        "may be elsewhere, and the stretches allow for that. To be sure, train for that state with --state."
    )
    return replace(answer, line_probabilities=probabilities), [note]


def _sections(feeder: Feeder) -> dict[str, str]:
    """For each live bus, one bus that stands for its section."""
    from networkx.utils import UnionFind

    joined = UnionFind(feeder.buses)
    for line in feeder.line_models.values():
        joined.union(line.bus1, line.bus2)
    return {bus: joined[bus] for bus in feeder.buses}
