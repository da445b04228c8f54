"""A model's switching states: choosing one, or weighing them all against a record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.locators.interface import Predictions
from pmubench.locators.model import Model

_TEMPERATURE = 2.0  # each state's locator has its own errors, so their evidence is compared with caution


def state_name(feeder: Feeder) -> str:
    """As `open sw3, close sw7`."""
    changes = [*(f"open {name}" for name in feeder.opened), *(f"close {name}" for name in feeder.closed)]
    return ", ".join(changes) or "the feeder file's own"


def chosen_states(model: Model, open: Sequence[str] = (), close: Sequence[str] = ()) -> list[Model]:
    """The state with exactly these switches changed or, if none is named, every state of the model."""
    states = [model, *model.other_states]
    if not open and not close:
        return states
    wanted = [{str(name).strip().lower().removeprefix("line.") for name in names} for names in (open, close)]
    matching = [state for state in states if [set(state.feeder.opened), set(state.feeder.closed)] == wanted]
    if not matching:
        known = "; ".join(state_name(state.feeder) for state in states)
        raise InputError(
            f"The model was not trained with those switches. Its states are: {known}. "
            "Train it with --open and --close, or add the state with --state."
        )
    return matching


def likeliest_state(
    states: Sequence[Model], answers: Sequence[Predictions], record: int
) -> tuple[int, float, Predictions]:
    """Which state fits a record best, that state's probability, and its answers.

    The record's line probabilities in those answers count every state in, by the lines' names. A locator that
    gives no `log_evidence` leaves the states equally likely.
    """
    evidence = [0.0 if answer.log_evidence is None else answer.log_evidence[record] for answer in answers]
    shares = softmax(np.array(evidence) / _TEMPERATURE)
    best = int(shares.argmax())
    mixed = np.zeros(len(states[best].feeder.lines))
    for state, answer, share in zip(states, answers, shares, strict=True):
        by_name = dict(zip(state.feeder.lines, answer.line_probabilities[record], strict=True))
        mixed += share * np.array([by_name.get(line, 0) for line in states[best].feeder.lines])
    probabilities = answers[best].line_probabilities.copy()
    probabilities[record] = mixed / mixed.sum()
    return best, float(shares[best]), replace(answers[best], line_probabilities=probabilities)
