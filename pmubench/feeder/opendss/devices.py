"""The devices that operate a circuit's switches: fuses, reclosers, relays and switch controls."""

from dataclasses import dataclass

from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.statements import PROTECTION, SWITCH_OPERATORS
from pmubench.feeder.record import ProtectiveDevice


@dataclass(frozen=True)
class Device:
    kind: str
    name: str
    element: str  # what it opens: "line.l1"
    terminal: int  # of that element, from 1

    @property
    def label(self) -> str:
        return f"{self.kind}.{self.name}"


def object_names(dss: Engine, kind: str) -> list[str]:
    """Of a class's objects, enabled or not."""
    dss.Circuit.SetActiveClass(kind)
    return [name.lower() for name in dss.ActiveClass.AllNames()] if dss.ActiveClass.Count() else []


def read_devices(dss: Engine) -> list[Device]:
    """Disabled ones too: files disable a device to keep it from tripping, and it is still on the pole."""
    devices = []
    for kind in SWITCH_OPERATORS:
        for name in object_names(dss, kind):
            dss.Circuit.SetActiveElement(f"{kind}.{name}")
            element, terminal = dss.Properties.Value("switchedobj"), dss.Properties.Value("switchedterm")
            if element:
                devices.append(Device(kind, name, element.lower(), int(terminal)))
    return devices


def read_protection(dss: Engine, devices: list[Device]) -> tuple[ProtectiveDevice, ...]:
    return tuple(_protective_device(dss, device) for device in devices if device.kind in PROTECTION)


def _protective_device(dss: Engine, device: Device) -> ProtectiveDevice:
    dss.Circuit.SetActiveElement(device.element)
    terminals = [terminal.lower().split(".") for terminal in dss.CktElement.BusNames()]
    own_bus, *nodes = terminals[min(device.terminal, len(terminals)) - 1]
    nodes = (nodes or ["1", "2", "3"])[: dss.CktElement.NumPhases()]
    kind, _, name = device.element.partition(".")
    return ProtectiveDevice(
        kind=device.kind,
        name=device.name,
        line=name if kind == "line" else None,
        buses=tuple(dict.fromkeys([own_bus, *(bus for bus, *_ in terminals)])),
        phases="".join(letter for node, letter in zip("123", "ABC", strict=True) if node in nodes),
    )
