"""Faults, operating points, the solver, PMU errors, and the events they make."""

from pmubench.simulation.conditions import DEFAULT_CONDITIONS, FIELD, IDEAL, Conditions, load_conditions
from pmubench.simulation.datasets import PARTS, draw_events, fault_count, simulate
from pmubench.simulation.events import Events
from pmubench.simulation.faults import FAULT_TYPES, Fault, Faults, possible_pairs

__all__ = [
    "DEFAULT_CONDITIONS",
    "FAULT_TYPES",
    "FIELD",
    "IDEAL",
    "PARTS",
    "Conditions",
    "Events",
    "Fault",
    "Faults",
    "draw_events",
    "fault_count",
    "load_conditions",
    "possible_pairs",
    "simulate",
]
