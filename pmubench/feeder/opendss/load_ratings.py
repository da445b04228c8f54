"""Loads that are rated for another voltage than their bus's, and so draw another power than they state."""

from dataclasses import dataclass
from math import hypot, sqrt

from pmubench.feeder.opendss.circuit import Circuit
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.roles import Roles
from pmubench.feeder.opendss.supply import Supply
from pmubench.feeder.record import GROUND

_FAR = 2.2  # beyond the slips of line-to-line for line-to-neutral, and of 240 V for 120 V
_MOST_FAR_SHARE = 0.5
_OFF = 1.4
_MOST_OFF_SHARE = 0.05


@dataclass(frozen=True)
class LoadRating:
    name: str
    bus: str
    kva: float
    rated_kv: float
    bus_kv: float  # as this load should be rated: between phases, or from its one phase to neutral

    def is_off_by(self, factor: float) -> bool:
        return not self.bus_kv / factor <= self.rated_kv <= self.bus_kv * factor


def read_load_ratings(dss: Engine, circuit: Circuit, supply: Supply, roles: Roles) -> list[LoadRating]:
    """Of the loads that have a supply."""
    ratings = []
    for load in dss.Loads:
        first, second, *_ = (node - 1 for node in dss.CktElement.NodeRef())
        if first not in supply.live:
            continue
        bus = circuit.nodes[first][0]
        volts = roles.base_volts[bus]
        if supply.volts[first] > _FAR * volts:  # behind a transformer that is itself fed too high a voltage
            volts = float(supply.volts[first])
        to_neutral = load.Phases() == 1 and (second == GROUND or circuit.nodes[second][1] > 3)
        bus_kv = volts / 1000 * (1 if to_neutral else sqrt(3))
        ratings.append(LoadRating(load.Name(), bus, hypot(load.kW(), load.kvar()), load.kV(), bus_kv))
    return ratings


def rating_problem(ratings: list[LoadRating]) -> str | None:
    found = _misrated(ratings, _FAR, _MOST_FAR_SHARE)
    return found and f"{found} Check the source's basekv, and the kV of the transformers and the loads."


def rating_notes(ratings: list[LoadRating]) -> list[str]:
    found = _misrated(ratings, _OFF, _MOST_OFF_SHARE)
    if not found or rating_problem(ratings):
        return []
    return [f"{found} A load's kV is line-to-line, unless it has one phase and a neutral."]


def _misrated(ratings: list[LoadRating], factor: float, most_share: float) -> str | None:
    """A sentence, if more than that share of the load is off by that factor."""
    off = [rating for rating in ratings if rating.is_off_by(factor)]
    kva, total = sum(rating.kva for rating in off), sum(rating.kva for rating in ratings)
    if kva <= most_share * total:
        return None
    largest = max(off, key=lambda rating: rating.kva)
    return (
        f"{kva / total:.0%} of the load is rated for another voltage than its bus's, and so does not draw "
        f"its stated power: load {largest.name} is rated {largest.rated_kv:.4g} kV, and bus {largest.bus} "
        f"gives it {largest.bus_kv:.4g} kV."
    )
