"""From a locator's probabilities for one fault to what a crew needs to know of it."""

import numpy as np

from pmubench.errors import listed
from pmubench.feeder import Feeder
from pmubench.locators.combining import StageAnswer, combined, leading
from pmubench.locators.interface import Predictions, Verdict
from pmubench.locators.located import Located, MappedStretch, RankedLine
from pmubench.locators.model import Model
from pmubench.locators.patrol import stretches
from pmubench.locators.spots import Surveyor, finite
from pmubench.locators.states import state_name
from pmubench.locators.ties import allowing_for_ties
from pmubench.simulation import Conditions

_SHOWN_PROBABILITY = 0.995  # lines are ranked until they hold this much
_MOST_SHOWN = 25  # beyond the shortlist
_WELL_BEYOND = 1.5  # times the end of the training range
_LEAST_OHMS = 0.1  # below this, one resistance is as good as another


def no_fault(model: Model, onset: float | None, dark: list[str], notes: list[str]) -> Located:
    return Located(
        verdict="no fault",
        onset_seconds=onset,
        missing_pmus=dark,
        notes=notes,
        feeder=model.feeder.name,
        locator=model.name,
        conditions=model.conditions.name,
    )


def described(
    stages: list[StageAnswer], surveyor: Surveyor, known_ties: set[str], names_state: bool, makes_map: bool
) -> Located:
    """One fault, from the answers for its stages.

    The surveyor is of the leading stage's feeder. `known_ties` are switches that the model's states operate.
    """
    from pmubench.feeder.topology import upstream_protection

    lead, recorded = leading(stages), [stage.recorded for stage in stages]
    model, feeder = lead.model, lead.model.feeder
    answer, tie_notes = allowing_for_ties(model, combined(stages), sorted(feeder.ties.keys() - known_ties))
    lines = _ranked_lines(feeder, answer, surveyor)
    shortlist, likeliest = lines[: answer.shortlist_length[0]], feeder.line_models[lines[0].line]
    r_fault, r_ground = (
        None if ohms is None else finite(ohms[0]) for ohms in (answer.r_fault, answer.r_ground)
    )
    suspects, patrol = list(answer.suspects.values()), _mapped_stretches(feeder, answer, surveyor)
    notes = [
        *(note for each in recorded for note in each.notes),
        *(suspect.reason for suspect in suspects),
        *tie_notes,
        *_beyond_training(model.conditions, lead.fault_type, r_fault, r_ground),
    ]
    if lead.verdict != Verdict.LOCATED or any(not suspect.sensors for suspect in suspects):  # a poor fit
        notes += _too_kind(model.conditions)
    if names_state and answer.log_evidence is None:
        notes.append("This locator cannot weigh switching states. Check that the feeder was in this one.")
    if makes_map:
        notes += _off_the_map(feeder, patrol)
    return Located(
        verdict="located" if lead.verdict == Verdict.LOCATED else "does not fit the model",
        line=likeliest.name,
        fault_type=lead.fault_type,
        r_fault=r_fault,
        r_ground=r_ground,
        shortlist=[ranked.line for ranked in shortlist],
        shortlist_probability=min(sum(ranked.probability for ranked in shortlist), 1),
        lines=lines,
        spot=None if answer.positions is None else surveyor.spot(likeliest, answer.position[0]),
        stretches=patrol,
        protection=upstream_protection(feeder, likeliest),
        onset_seconds=recorded[0].stage.onset,
        time=recorded[0].clock,
        duration_seconds=sum(each.stage.duration for each in recorded),
        fault_amperes=max((each.amperes for each in recorded if each.amperes), default=None),
        shots=max(sum(each.stage.opens_shot for each in recorded), 1),
        fault_types=list(dict.fromkeys(stage.fault_type for stage in stages)),
        missing_pmus=list(lead.recorded.dark),
        suspects=[sensor for suspect in suspects for sensor in suspect.sensors],
        notes=list(dict.fromkeys(notes)),
        feeder=feeder.name,
        state=state_name(feeder) if names_state else None,
        state_probability=lead.state_probability,
        locator=model.name,
        conditions=model.conditions.name,
    )


def _ranked_lines(feeder: Feeder, answer: Predictions, surveyor: Surveyor) -> list[RankedLine]:
    so_far = answer.line_probabilities[0, answer.ranked[0]].cumsum()
    likely = 1 + int((so_far < _SHOWN_PROBABILITY).sum())
    ranked = []
    for label in answer.ranked[0, : max(answer.shortlist_length[0], min(likely, _MOST_SHOWN))]:
        line = feeder.line_models[feeder.lines[label]]
        position = np.nan if answer.positions is None else float(answer.positions[0, label])
        ranked.append(
            RankedLine(
                line=line.name,
                bus1=line.bus1,
                bus2=line.bus2,
                probability=answer.line_probabilities[0, label],
                position=finite(position),
                metres=None if line.metres is None else finite(position * line.metres),
                metres_from_substation=surveyor.spot(line, position).metres_from_substation,
            )
        )
    return ranked


def _mapped_stretches(feeder: Feeder, answer: Predictions, surveyor: Surveyor) -> list[MappedStretch]:
    mapped = []
    for stretch in stretches(feeder, answer):
        line = feeder.line_models[stretch.line]
        ends = surveyor.spot(line, stretch.start), surveyor.spot(line, stretch.end)
        mapped.append(MappedStretch(**dict(stretch), bus1=line.bus1, bus2=line.bus2, ends=ends))
    return mapped


def _off_the_map(feeder: Feeder, patrol: list[MappedStretch]) -> list[str]:
    unmapped = [stretch for stretch in patrol if not stretch.on_map]
    if not unmapped:
        return []
    lines = dict.fromkeys(stretch.line for stretch in unmapped)
    ends = dict.fromkeys(bus for stretch in unmapped for bus in (stretch.bus1, stretch.bus2))
    buses = [bus for bus in ends if bus not in feeder.coordinates]
    return [
        f"The stretches on {listed(list(lines))} are not on the map: the feeder's files give no coordinates "
        f"for {listed(buses)}. Add them, and train again."
    ]


def _too_kind(conditions: Conditions) -> list[str]:
    """For `field`, `ideal` and files based on them, which leave out these errors of any real feeder."""
    if conditions.earth_return_error or conditions.fault_current_error:
        return []
    return [
        f"The model was trained under {conditions.name} conditions, which are kinder than real feeders and "
        "sensors. That alone can make the fit poor: train again with --conditions utility."
    ]


def _beyond_training(
    conditions: Conditions, fault_type: str, r_fault: float | None, r_ground: float | None
) -> list[str]:
    """Whether drawn from a list or from a range, the training's resistances lie between their extremes."""
    fault = np.array(conditions.r_fault)
    ground = np.array([min(conditions.r_ground), max(conditions.r_ground)])
    in_series = fault_type in ("AG", "BG", "CG") and r_ground is None
    for key, ohms, (low, high) in (
        ("r_fault", r_fault, fault + ground * in_series),
        ("r_ground", r_ground, ground),
    ):
        if (
            ohms is not None
            and not low / _WELL_BEYOND - _LEAST_OHMS <= ohms <= high * _WELL_BEYOND + _LEAST_OHMS
        ):
            side, key = "above" if ohms > high else "below", "r_ground" if in_series else key
            return [
                f"This resistance is well {side} the {low:g} to {high:g} ohm of the training faults, so the "
                f"line is less sure than its probability says. Train with a wider {key} range."
            ]
    return []
