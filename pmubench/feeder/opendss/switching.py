"""Opens and closes the switches that the user names, by commands that follow the feeder's own."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from pmubench.errors import InputError, known
from pmubench.feeder.opendss.circuit import Branch, Circuit, read_circuit
from pmubench.feeder.opendss.devices import Device, object_names, read_devices
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.syntax import quoted
from pmubench.name_lists import split_names

# IEEE 123 draws an open tie to bus 300 as a closed switch to an empty bus, 300_open.
_OPEN_POINT = re.compile(r"(.+?)[_-]?open")
_REBUILD = "calcvoltagebases"


@dataclass(frozen=True)
class Switching:
    opened: tuple[str, ...] = ()  # a line by its name, and any other element as "transformer.t1"
    closed: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


def apply_switching(dss: Engine, options: FeederOptions) -> Switching:
    """Operate the switches in a built circuit, and return the commands that did it."""
    if not options.open and not options.close:
        return Switching()
    devices = read_devices(dss)
    meanings = _meanings(object_names(dss, "line"), devices)
    opened = sorted({_element(name, meanings) for name in split_names(options.open, meanings)})
    closed = sorted({_element(name, meanings) for name in split_names(options.close, meanings)})
    if both := sorted(set(opened) & set(closed)):
        raise InputError(f"{both[0]} is to be both opened and closed. Name it for one of the two.")

    operators = [device for device in devices if device.element in (*opened, *closed)]
    in_file = read_circuit(dss)
    always_closed = {branch.name for branch in in_file.branches if branch.closed.all()}
    always_closed -= {device.element for device in operators}

    # A device left enabled would put its switch back as the file has it.
    commands = [f"disable {quoted(device.label)}" for device in operators]
    for element in opened:
        terminal = next((device.terminal for device in operators if device.element == element), 1)
        commands.append(f"open {quoted(element)} {terminal}")
    for element in closed:
        commands += _closing(dss, element)
    dss.Text.Commands("\n".join([*commands, _REBUILD]))

    joining = _joining(read_circuit(dss), closed, always_closed) if closed else []
    dss.Text.Commands("\n".join([*joining, _REBUILD]))
    return Switching(_short(opened), _short(closed), (*commands, *joining, _REBUILD))


def open_points(circuit: Circuit) -> dict[str, str]:
    """Each empty bus that stands for the open side of a tie, and the bus that the tie would reach."""
    buses = {bus for bus, _ in circuit.nodes}
    matches = (_OPEN_POINT.fullmatch(bus) for bus in _empty_ends(circuit))
    return {match[0]: match[1] for match in matches if match and match[1] in buses}


def _meanings(lines: list[str], devices: list[Device]) -> dict[str, set[str]]:
    """The elements that each name may stand for."""
    meanings = defaultdict(set)
    for device in devices:
        meanings[device.name].add(device.element)
    for line in lines:
        meanings[line].add(f"line.{line}")
    in_full = {f"line.{line}": {f"line.{line}"} for line in lines}
    return meanings | in_full | {device.label: {device.element} for device in devices}


def _element(name: str, meanings: dict[str, set[str]]) -> str:
    if name not in meanings:
        known("switch or line", name, [bare for bare in meanings if "." not in bare])
    first, *others = sorted(meanings[name])
    if others:
        raise InputError(
            f"The switch {name} could be {first} or {others[0]}. Write its class too, as in {first}."
        )
    return first


def _closing(dss: Engine, element: str) -> list[str]:
    dss.Circuit.SetActiveElement(element)
    terminals = range(1, dss.CktElement.NumTerminals() + 1)
    return [f"enable {quoted(element)}", *(f"close {quoted(element)} {terminal}" for terminal in terminals)]


def _joining(circuit: Circuit, closed: list[str], always_closed: set[str]) -> list[str]:
    """Commands that move the empty end of each tie that is drawn open to the bus that it stands for."""
    empty, partners = _empty_ends(circuit), open_points(circuit)
    commands = []
    for line in (branch for branch in circuit.branches if branch.name in closed and branch.span):
        for end, bus in enumerate(line.buses):
            if bus in partners:
                commands.append(_reconnection(circuit, line, end, partners[bus]))
            elif bus in empty and line.name in always_closed and line.switch_reason():
                raise InputError(
                    f"Closing {line.name} would change nothing: the file has it closed, and its bus {bus} "
                    f"has nothing else on it. To make it a tie, set its bus{end + 1} to the bus that it "
                    f"reaches, and add `open {line.name}`."
                )
    return commands


def _reconnection(circuit: Circuit, line: Branch, end: int, partner: str) -> str:
    numbers = [circuit.nodes[node][1] if node >= 0 else 0 for node in line.nodes[end]]
    if missing := [number for number in numbers if number and (partner, number) not in circuit.nodes]:
        raise InputError(
            f"Cannot close {line.name}: its bus {line.buses[end]} stands for bus {partner}, which has no "
            f"node {missing[0]}. Correct the line's nodes."
        )
    terminal = ".".join([partner, *map(str, numbers)])
    return f"edit {quoted(line.name)} bus{end + 1}={quoted(terminal)}"


def _empty_ends(circuit: Circuit) -> set[str]:
    """Buses at which one branch ends and nothing else stands."""
    branches = Counter(bus for branch in circuit.branches for bus in branch.buses)
    return {bus for bus, count in branches.items() if count == 1} - circuit.occupied


def _short(elements: list[str]) -> tuple[str, ...]:
    return tuple(element.removeprefix("line.") for element in elements)
