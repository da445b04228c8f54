"""The devices that operate a circuit's switches: fuses, reclosers, relays and switch controls."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pmubench.errors import listed
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.statements import PROTECTION, SWITCH_OPERATORS
from pmubench.feeder.record import ProtectiveDevice

_DEFAULT_AMPERES = 1.0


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


@contextmanager
def noting_trips(dss: Engine, tripped: list[Device]) -> Iterator[None]:
    """Around a solve: add to `tripped` each fuse, recloser or relay that opens in it."""
    devices = read_devices(dss)
    commanded = {d.element for d in devices if d.kind not in PROTECTION and _shows_open(dss, d)}
    armed = [
        d for d in devices if d.kind in PROTECTION and d.element not in commanded and not is_open(dss, d)
    ]
    yield
    tripped += [device for device in armed if is_open(dss, device) and _shows_open(dss, device)]


def is_open(dss: Engine, device: Device) -> bool:
    dss.Circuit.SetActiveElement(device.element)
    return bool(dss.CktElement.IsOpen(device.terminal, 0))


def trip_message(dss: Engine, tripped: list[Device]) -> str:
    first, *others = tripped
    dss.Circuit.SetActiveElement(first.label)
    setting = "ratedcurrent" if first.kind == "fuse" else "phasetrip"
    amperes = float(dss.Properties.Value(setting))
    rating = "no rating given" if amperes == _DEFAULT_AMPERES else f"{setting}={amperes:g}"
    also = f" So do {listed([device.label for device in others])}." if others else ""
    return (
        f"The {first.kind} {first.name} ({rating}) {'blows' if first.kind == 'fuse' else 'trips'} in the "
        f"base case, and opens {first.element}.{also} Give each device its settings, such as {setting}, or "
        "add enabled=no to it."
    )


def _shows_open(dss: Engine, device: Device) -> bool:
    dss.Circuit.SetActiveElement(device.label)
    return bool(dss.CktElement.Enabled()) and "open" in dss.Properties.Value("state")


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
