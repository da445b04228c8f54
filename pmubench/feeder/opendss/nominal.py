"""Each bus's nominal voltage, carried outward from the sources, since many files set no bases or too few."""

from collections import defaultdict, deque
from math import sqrt

from pmubench.feeder.opendss.circuit import Branch, Circuit
from pmubench.feeder.opendss.supply import Supply
from pmubench.feeder.record import GROUND

_REGULATOR_RATIO = 1.25  # an autotransformer that changes the voltage by more steps to another level


def nominal_volts(circuit: Circuit, supply: Supply, closed: list[Branch]) -> dict[str, float]:
    """To ground, for every bus that the `closed` branches reach."""
    at_bus = defaultdict(list)
    for branch in closed:
        for terminal, bus in enumerate(branch.buses):
            at_bus[bus].append((branch, terminal))
    stepping = autotransformer_buses(circuit, supply)
    highest: dict[str, float] = defaultdict(float)
    for (bus, _), no_load in zip(circuit.nodes, supply.volts.tolist(), strict=True):
        highest[bus] = max(highest[bus], no_load)

    volts: dict[str, float] = {}
    waiting = deque((source.bus, source.volts) for source in circuit.sources)
    while waiting:
        bus, level = waiting.popleft()
        if bus in volts:
            continue
        volts[bus] = level
        for branch, near in at_bus[bus]:
            for far, other in enumerate(branch.buses):
                if other in volts:
                    continue
                if branch.winding_volts:
                    rated = _rated_to_ground(circuit, supply, branch)
                    waiting.append((other, level if rated[far] == rated[near] else rated[far]))
                else:
                    # Wires go first: a regulator's series winding is rated at a tenth of its bus's voltage.
                    ratio = highest[other] / highest[bus] if {bus, other} & stepping else 1
                    regulates = 1 / _REGULATOR_RATIO < ratio < _REGULATOR_RATIO
                    waiting.appendleft((other, level if regulates else level * ratio))
    return volts


def autotransformer_buses(circuit: Circuit, supply: Supply) -> set[str]:
    """The buses of transformers whose windings are wired to each other, as a regulator's are."""
    buses: set[str] = set()
    for branch in circuit.branches:
        if branch.name.startswith("transformer."):
            first, second = (
                {supply.conductor[node] for node in winding if node in supply.live}
                for winding in branch.nodes[:2].tolist()
            )
            if first & second:
                buses.update(branch.buses)
    return buses


def _rated_to_ground(circuit: Circuit, supply: Supply, transformer: Branch) -> list[float]:
    """Of each winding. A one-phase winding is rated across its ends, and any other between phases."""

    def is_neutral(node: int) -> bool:
        return node == GROUND or circuit.nodes[node][1] > 3 or node not in supply.live

    to_neutral = [
        transformer.phases == 1 and any(map(is_neutral, ends)) for ends in transformer.nodes.tolist()
    ]
    if transformer.name.startswith("autotrans."):
        to_neutral[0] = to_neutral[1]  # the first rating covers the series and common windings together
    return [
        volts if neutral else volts / sqrt(3)
        for volts, neutral in zip(transformer.winding_volts, to_neutral, strict=True)
    ]
