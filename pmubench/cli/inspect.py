"""`pmubench inspect`."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from pmubench.cli import shared
from pmubench.errors import InputError, listed

if TYPE_CHECKING:
    from pmubench.feeder import Feeder

_USUAL_PER_UNIT = (0.8, 1.2)


def inspect(
    feeder: shared.FeederName,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    json: shared.Json = False,
) -> None:
    """Show how a feeder was understood, what was left out, and what a run will need."""
    from pmubench.feeder.loading import examine_feeder

    found, problem = examine_feeder(feeder, substation, secondaries=secondaries)
    facts = _facts(found, problem)
    if json:
        shared.print_json(facts)
    else:
        print("\n".join(_sentences(facts)))
    if problem:
        raise InputError(f"{feeder}: {problem}")


def _facts(feeder: "Feeder", problem: str | None) -> dict[str, Any]:
    import networkx as nx

    from pmubench.cli.inspect_estimate import estimate
    from pmubench.feeder.topology import bus_graph

    network, graph = feeder.network, bus_graph(feeder)
    kilovolts = (network.base_volts[network.phase_nodes(bus).max()] * 3**0.5 / 1000 for bus in graph)
    levels = Counter(round(float(kv), 2 if kv > 1 else 3) for kv in kilovolts)
    lengths = [line.metres for line in feeder.line_models.values()]
    return {
        "name": feeder.name,
        "substation": feeder.substation,
        "frequency": feeder.frequency,
        "voltage_levels": [{"kv": kv, "buses": levels[kv]} for kv in sorted(levels, reverse=True)],
        "nodes": len(network.nodes),
        "loops": graph.number_of_edges() - len(graph) + nx.number_connected_components(graph),
        "buses": feeder.buses,
        "candidates": feeder.candidates,
        "lines": feeder.lines,
        "metres": sum(filter(None, lengths)),
        "lines_without_length": lengths.count(None),
        "profiles": Counter(element.partition(".")[0] for element in feeder.profiles),
        "buses_with_coordinates": len(feeder.coordinates),
        "left_out": feeder.left_out,
        "notes": feeder.notes,
        "converged": problem is None,
        "base_case": None if problem else _base_case(feeder),
        "estimate": estimate(feeder),
    }


def _base_case(feeder: "Feeder") -> dict[str, Any]:
    network = feeder.network
    ends = (line.nodes[1] for line in feeder.line_models.values())
    letters = "".join(line.conductors for line in feeder.line_models.values())
    nodes = [n for n, letter in zip((n for end in ends for n in end), letters, strict=True) if letter != "N"]
    per_unit = abs(network.voltages[nodes]) / network.base_volts[nodes]
    phases = network.phase_nodes(feeder.substation)
    power = (network.voltages[phases] * (network.feed @ network.voltages).conj()).sum() / 1000
    return {
        "kw": float(power.real),
        "kvar": float(power.imag),
        "lowest_pu": float(per_unit.min()),
        "lowest_at": network.nodes[nodes[per_unit.argmin()]][0],
        "highest_pu": float(per_unit.max()),
    }


def _sentences(facts: dict[str, Any]) -> list[str]:
    levels = ", ".join(f"{level['kv']:g} kV ({level['buses']:,})" for level in facts["voltage_levels"])
    unknown = facts["lines_without_length"]
    lengths = {
        f"{facts['metres'] / 1000:,.1f} km": facts["metres"],
        f"{unknown:,} with no length unit": unknown,
    }
    length = ", and ".join(text for text, amount in lengths.items() if amount)
    shape = f"meshed ({facts['loops']:,} loops)" if facts["loops"] else "radial"
    rows = {
        "Feeder": f"{facts['name']}: {shape}, {facts['frequency']:g} Hz, {facts['nodes']:,} nodes",
        "Substation": f"{facts['substation']} (--substation names another)",
        "Live buses": f"{len(facts['buses']):,} at {levels}",
        "Coordinates": f"for {facts['buses_with_coordinates']:,} buses",
        "Faultable lines": f"{len(facts['lines']):,} ({length}): {listed(facts['lines'])}",
        "PMU candidates": f"{len(facts['candidates']):,}: {listed(facts['candidates'])}",
        "Hourly shapes": ", ".join(f"{kind} ({count:,})" for kind, count in facts["profiles"].items())
        or "none",
        "Base case": _base_case_sentence(facts["base_case"]),
        "A default run": facts["estimate"].sentence(),
    }
    reasons = defaultdict(list)
    for element, reason in facts["left_out"].items():
        kind, _, name = element.partition(".")
        reasons["Lines" if kind == "line" else "Buses", reason].append(name)
    return [
        *(f"{label:<16} {text}" for label, text in rows.items()),
        *(["", "Left out"] if reasons else []),
        *(
            f"  {kind}, {reason} ({len(names):,}): {listed(names)}"
            for (kind, reason), names in reasons.items()
        ),
        *(["", *facts["notes"]] if facts["notes"] else []),
    ]


def _base_case_sentence(case: dict[str, Any] | None) -> str:
    if case is None:
        return "does not converge"
    usual = _USUAL_PER_UNIT[0] < case["lowest_pu"] and case["highest_pu"] < _USUAL_PER_UNIT[1]
    return (
        f"converges: {case['kw']:z,.0f} kW and {case['kvar']:z,.0f} kvar; "
        f"voltages from {case['lowest_pu']:.3f} pu (bus {case['lowest_at']}) to {case['highest_pu']:.3f} pu"
    ) + ("" if usual else ". That is far from nominal: check the kV ratings and length units")
