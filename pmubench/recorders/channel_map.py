"""The TOML file that says what a device's channels are."""

from dataclasses import dataclass
from os import PathLike


@dataclass(frozen=True)
class ChannelMap:
    frequency: float | None = None


def read_channel_map(path: str | PathLike[str]) -> ChannelMap:
    raise NotImplementedError
