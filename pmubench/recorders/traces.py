"""One device's file as it is written, before anything is made of its columns."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from pmubench.errors import InputError

MOST_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class Trace:
    """A column of a CSV file, or a channel of a COMTRADE file."""

    name: str  # as written
    key: str  # what a channel map calls it: the name, with " #2" where the name comes a second time
    values: np.ndarray  # (samples,) primary values in `unit`; NaN where one is missing
    unit: str = ""  # COMTRADE's field; a CSV file has the unit in the name
    phase: str = ""  # COMTRADE's field
    skew: float = 0.0  # seconds by which its samples follow their times
    problem: str | None = None  # why its values cannot be used


@dataclass(frozen=True, eq=False)
class DeviceFile:
    path: Path
    seconds: np.ndarray  # (samples,) ascending from 0
    traces: list[Trace]
    start: datetime | None  # as in `Frames`
    dated: bool
    device: tuple[str, ...] = ()  # COMTRADE's names of the station and the device
    hertz: float | None = None  # the line frequency that it states
    notes: tuple[str, ...] = ()

    @property
    def is_comtrade(self) -> bool:
        return bool(self.device)


def keys_of(names: list[str]) -> list[str]:
    """`Trace.key` for each of a file's names."""
    seen: dict[str, int] = {}
    keys = []
    for name in names:
        count = seen[name.casefold()] = seen.get(name.casefold(), 0) + 1
        keys.append(name if count == 1 else f"{name} #{count}")
    return keys


def checked_size(path: Path) -> int:
    """The bytes in a file that exists and is within the limit."""
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(
            f"{path} is larger than the limit of {MOST_BYTES // 2**20} MB. Export a shorter stretch."
        )
    return size
