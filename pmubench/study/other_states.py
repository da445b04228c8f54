"""The further switching states that a model is trained for, and the sensors that work in each."""

import re
from collections.abc import Iterable

from pmubench.errors import InputError
from pmubench.feeder import Feeder, switched
from pmubench.sensors import Layout, Sensor

_VERB = re.compile(r"(?:^|[\s,;]+)(?:--)?(open|close)\s+")


def switched_feeders(feeder: Feeder, states: str | Iterable[str]) -> list[Feeder]:
    """The feeder in each state, written as "open sw3 close sw7". A state that repeats another is left out."""
    distinct = {(feeder.opened, feeder.closed): feeder}
    for state in [states] if isinstance(states, str) else states:
        changed = switched(feeder, **_switches(str(state)))
        distinct.setdefault((changed.opened, changed.closed), changed)
    return list(distinct.values())[1:]


def working_sensors(layout: Layout, feeder: Feeder) -> list[str]:
    """Those of the layout's sensors that give the same channels once the feeder is switched like this one."""
    return [sensor.name for sensor in layout.sensors if _works(sensor, feeder)]


def _works(sensor: Sensor, feeder: Feeder) -> bool:
    """Not if it is cut off, or if its line is now fed from the other end."""
    try:
        return sensor in Layout.installed(feeder, [sensor.name]).sensors
    except InputError:
        return False


def _switches(state: str) -> dict[str, list[str]]:
    before, *words = _VERB.split(state.strip().lower())
    if before or not words:
        raise InputError(f'Cannot read the state {state!r}. Write it as "open sw3 close sw7".')
    switches: dict[str, list[str]] = {"open": [], "close": []}
    for verb, names in zip(words[::2], words[1::2], strict=True):
        switches[verb].append(names)
    return switches
