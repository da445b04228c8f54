"""Faults, operating points, the solver, PMU errors, and the events they make."""

from pmubench.simulation.conditions import (
    BUILT_IN,
    DEFAULT_CONDITIONS,
    FIELD,
    IDEAL,
    UTILITY,
    Conditions,
    load_conditions,
)
from pmubench.simulation.datasets import PARTS, draw_events, fault_count, simulate
from pmubench.simulation.events import Events
from pmubench.simulation.faults import FAULT_TYPES, Fault, Faults, possible_pairs
from pmubench.simulation.prior import draw_faults, fault_prior

__all__ = [
    "BUILT_IN",
    "DEFAULT_CONDITIONS",
    "FAULT_TYPES",
    "FIELD",
    "IDEAL",
    "PARTS",
    "UTILITY",
    "Conditions",
    "Events",
    "Fault",
    "Faults",
    "draw_events",
    "draw_faults",
    "fault_count",
    "fault_prior",
    "load_conditions",
    "possible_pairs",
    "simulate",
]
