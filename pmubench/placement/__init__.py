"""Choosing the buses that get a PMU. Each method is imported when it is first used."""

from pmubench.placement.methods import METHODS, check_budget, check_buses, chooses_count, place
from pmubench.placement.outcome import BrokenRule, Placement, Rule, Step, Swap

__all__ = [
    "METHODS",
    "BrokenRule",
    "Placement",
    "Rule",
    "Step",
    "Swap",
    "check_budget",
    "check_buses",
    "chooses_count",
    "place",
]
