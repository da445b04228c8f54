"""Decides which stages of a recording are one fault, and makes one answer of theirs."""

from dataclasses import dataclass, replace

import numpy as np

from pmubench.locators.interface import Predictions, Verdict
from pmubench.locators.model import Model
from pmubench.simulation import FAULT_TYPES, fault_prior
from pmubench.simulation.recording import RECLOSE_SECONDS, RecordedStage

_CONTRADICTS = 0.05  # an overlap under which two answers cannot be of one place
_AGREES = 0.5  # and one from which they are, even if the frames do not suggest it
_LEAST_SPREAD = 0.005  # of a line


@dataclass(frozen=True, eq=False)
class StageAnswer:
    recorded: RecordedStage
    model: Model  # in the switching state that fits best
    state_probability: float | None  # None if it was not weighed against others
    predictions: Predictions  # of this one record

    @property
    def verdict(self) -> Verdict:
        return Verdict.LOCATED if self.predictions.verdicts is None else Verdict(self.predictions.verdicts[0])

    @property
    def fault_type(self) -> str:
        return FAULT_TYPES[self.predictions.fault_type[0]]


def faults_among(answers: list[StageAnswer]) -> list[list[StageAnswer]]:
    """The stages of each fault, from all of a recording's in order of time."""
    faults: list[list[StageAnswer]] = []
    for answer in answers:
        if answer.verdict == Verdict.NO_FAULT:
            continue
        if faults and _continues(faults[-1], answer):
            faults[-1].append(answer)
        else:
            faults.append([answer])
    return faults


def leading(stages: list[StageAnswer]) -> StageAnswer:
    """The stage with the most current, among those that fit the model if any does."""
    return max(stages, key=lambda stage: (stage.verdict == Verdict.LOCATED, stage.recorded.amperes or 0))


def combined(stages: list[StageAnswer]) -> Predictions:
    """Each line is as plausible as the stage that allows it least finds it.

    So a stage can rule out what the others leave open. But like answers give that answer again, and no surer
    one, as a product would: the stages share the model's errors.
    """
    lead = leading(stages)
    alike = [
        stage.predictions
        for stage in stages
        if stage.verdict == lead.verdict and _overlap(lead, stage) >= _CONTRADICTS
    ]
    if len(alike) < 2:
        return lead.predictions
    prior = line_prior(lead.model)
    plausibility = np.vstack([each.line_probabilities for each in alike]) / prior
    probabilities = prior * (plausibility / plausibility.max(axis=1, keepdims=True)).min(axis=0)
    answer = replace(lead.predictions, line_probabilities=(probabilities / probabilities.sum())[None])
    if answer.positions is None or answer.position_spreads is None:
        return answer
    positions, spreads = (
        np.array([getattr(each, name) for each in alike]) for name in ("positions", "position_spreads")
    )
    centres = np.average(positions, axis=0, weights=(spreads + 1e-6) ** -2)
    return replace(answer, positions=centres.clip(0, 1), position_spreads=spreads.min(axis=0))


def _continues(fault: list[StageAnswer], answer: StageAnswer) -> bool:
    last, stage, lead = fault[-1].recorded.stage, answer.recorded.stage, leading(fault)
    if not stage.opens_shot:
        return True
    if stage.onset - last.onset - last.duration > RECLOSE_SECONDS:
        return False
    if not lead.verdict == answer.verdict == Verdict.LOCATED:
        return stage.repeats
    if stage.repeats:
        return _overlap(lead, answer) >= _CONTRADICTS
    shared_phases = set(lead.fault_type) & set(answer.fault_type) - {"G"}
    return bool(shared_phases) and _overlap(lead, answer) >= _AGREES


def _overlap(first: StageAnswer, second: StageAnswer) -> float:
    """Bhattacharyya's coefficient of two answers along the lines: 1 for like ones, 0 for disjoint ones."""
    if first.model is not second.model:
        return 0.0
    one, other = first.predictions, second.predictions
    shared = np.sqrt(one.line_probabilities * other.line_probabilities)
    if one.positions is None or one.position_spreads is None:
        return float(shared.sum())
    variance = one.position_spreads**2 + np.asarray(other.position_spreads) ** 2 + _LEAST_SPREAD**2
    apart = one.positions - np.asarray(other.positions)
    return float(np.nansum(shared * np.exp(-(apart**2) / (4 * variance))))


def line_prior(model: Model) -> np.ndarray:
    """(lines,) in any unit. Each stage's answer holds it, and the combined one must hold it once."""
    return fault_prior(model.feeder, model.conditions).sum(axis=1) + 1e-300
