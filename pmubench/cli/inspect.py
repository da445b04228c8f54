"""`pmubench inspect`."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from pmubench.cli import shared
from pmubench.cli.inspect_recording import ChannelsMap, WriteMap, inspect_recording, is_recording
from pmubench.errors import InputError, listed

if TYPE_CHECKING:
    from pmubench.feeder import Feeder

_USUAL_PER_UNIT = (0.8, 1.2)
_LIVE = 0.5  # per unit: a candidate's node below this is a neutral, or is not fed


def inspect(
    feeder: Annotated[
        str,
        Argument(metavar="FEEDER|RECORDING", help="ieee34, ieee123, an OpenDSS master file, or a recording."),
    ],
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    channels: ChannelsMap = None,
    write_map: WriteMap = None,
    json: shared.Json = False,
) -> None:
    """Show how a feeder or a recording was understood, and what was left out."""
    if is_recording(feeder):
        if substation or secondaries or open or close:
            raise InputError(
                f"{feeder} is a recording. --substation, --secondaries, --open and --close need a feeder."
            )
        inspect_recording(feeder, channels, write_map, json)
        return
    if channels or write_map:
        raise InputError(
            f"{feeder} is not a recording. --channels and --write-map need one, such as a .cfg or .csv file."
        )
    from pmubench.feeder.loading import examine_feeder

    found, problem = examine_feeder(
        feeder, substation, secondaries=secondaries, open=open or (), close=close or ()
    )
    facts = _facts(found, problem)
    if json:
        shared.print_json(facts)
    else:
        print("\n".join(_sentences(facts)))
    if problem:
        raise InputError(f"{feeder}: {problem}")


def _facts(feeder: "Feeder", problem: str | None) -> dict[str, Any]:
    from pmubench.cli.inspect_estimate import estimate
    from pmubench.feeder.topology import loop_count
    from pmubench.study.drawing import drawing_of

    network = feeder.network
    kilovolts = (network.bus_volts[bus] * 3**0.5 / 1000 for bus in feeder.buses)
    levels = Counter(round(float(kv), 2 if kv > 1 else 3) for kv in kilovolts)
    lengths = [line.metres for line in feeder.line_models.values()]
    return {
        "name": feeder.name,
        "substation": feeder.substation,
        "frequency": feeder.frequency,
        "voltage_levels": [{"kv": kv, "buses": levels[kv]} for kv in sorted(levels, reverse=True)],
        "nodes": len(network.nodes),
        "loops": loop_count(feeder),
        "buses": feeder.buses,
        "candidates": feeder.candidates,
        "lines": feeder.lines,
        "bus_details": {bus: _bus_facts(feeder, bus) for bus in feeder.buses},
        "line_details": {line.name: line.model_dump(exclude={"name"}) for line in drawing_of(feeder).lines},
        "metres": sum(filter(None, lengths)),
        "lines_without_length": lengths.count(None),
        "profiles": Counter(element.partition(".")[0] for element in feeder.profiles),
        "buses_with_coordinates": len(feeder.coordinates),
        "switches": {name: "closed" if closed else "open" for name, closed in feeder.switches.items()},
        "opened": feeder.opened,
        "closed": feeder.closed,
        "protection": [asdict(device) for device in feeder.protection],
        "left_out": feeder.left_out,
        "notes": feeder.notes,
        "converged": problem is None,
        "problem": problem,
        "base_case": None if problem else _base_case(feeder),
        "estimate": estimate(feeder),
    }


def _bus_facts(feeder: "Feeder", bus: str) -> dict[str, Any]:
    from pmubench.sensors import Sensor
    from pmubench.study.site_rules import sensor_phases

    return {"phases": sensor_phases(feeder, Sensor("pmu", bus)), "coordinates": feeder.coordinates.get(bus)}


def _base_case(feeder: "Feeder") -> dict[str, Any]:
    network = feeder.network
    ends = (line.nodes[1] for line in feeder.line_models.values())
    letters = "".join(line.conductors for line in feeder.line_models.values())
    nodes = [n for n, letter in zip((n for end in ends for n in end), letters, strict=True) if letter != "N"]
    sites = (int(node) for bus in feeder.candidates for node in network.phase_nodes(bus))
    nodes += [
        node for node in sites if node >= 0 and abs(network.voltages[node]) > _LIVE * network.base_volts[node]
    ]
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
    shape = f"meshed ({facts['loops']:,} loop{'s' * (facts['loops'] > 1)})" if facts["loops"] else "radial"
    rows = {
        "Feeder": f"{facts['name']}: {shape}, {facts['frequency']:g} Hz, {facts['nodes']:,} nodes",
        "Substation": f"{facts['substation']} (--substation names another)",
        "Live buses": f"{len(facts['buses']):,} at {levels}",
        "Coordinates": f"for {facts['buses_with_coordinates']:,} buses",
        "Faultable lines": f"{len(facts['lines']):,} ({length}): {listed(facts['lines'])}",
        "PMU candidates": _counted(facts["candidates"]),
        "Open switches": _switches(facts, "open"),
        "Closed switches": _switches(facts, "closed"),
        "Protection": _counted([f"{device['kind']} {device['name']}" for device in facts["protection"]]),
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


def _switches(facts: dict[str, Any], state: str) -> str:
    return _counted([name for name, found in facts["switches"].items() if found == state])


def _counted(names: list[str]) -> str:
    return f"{len(names):,}: {listed(names)}" if names else "none"


def _base_case_sentence(case: dict[str, Any] | None) -> str:
    if case is None:
        return "cannot be studied; the error below says why"
    usual = _USUAL_PER_UNIT[0] < case["lowest_pu"] and case["highest_pu"] < _USUAL_PER_UNIT[1]
    return (
        f"converges: {case['kw']:z,.0f} kW and {case['kvar']:z,.0f} kvar; "
        f"voltages from {case['lowest_pu']:.3f} pu (bus {case['lowest_at']}) to {case['highest_pu']:.3f} pu"
    ) + ("" if usual else ". That is far from nominal: check the kV ratings and length units")
