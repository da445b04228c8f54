"""The TOML file in which a user says what a device's channels are."""

import json
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from pmubench.file_kinds import FileKind
from pmubench.recorders.names import UNITS, parse_name, plain, plain_unit
from pmubench.settings import read_settings
from pmubench.storage import atomic

# A map that exists may have been filled in, so none is ever replaced.
BLANK_MAP = FileKind("blank channel map", (".toml",), lambda path: False)

_INSTRUCTIONS = """\
# Say what each channel is: "BUS.va", "BUS.ia", "line.NAME.ia", or "va" at the substation. "" leaves it out.
# A column of phasors may need its part: "BUS.va magnitude", "BUS.va angle".
# Anything more goes in braces: { channel = "BUS.ia", unit = "kA", scale = 120, polarity = -1 }
"""


class MapEntry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channel: str | None = None  # "" leaves the channel out, and None keeps what its name says
    unit: str | None = None
    scale: float = 1.0
    polarity: Literal[1, -1] = 1

    @field_validator("channel")
    @classmethod
    def _known_channel(cls, channel: str) -> str:
        if channel.strip() and parse_name(channel) is None:
            raise ValueError(
                'Write a channel such as "848.va", "800.ia angle" or "line.l8.fa", or "" for none'
            )
        return channel.strip()

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        if plain_unit(unit) not in UNITS:
            raise ValueError("Choose from V, kV, mV, pu, A, kA, mA, deg and rad")
        return plain_unit(unit)


def _as_table(entry: object) -> object:
    return {"channel": entry} if isinstance(entry, str) else entry


_Entries = dict[str, Annotated[MapEntry, BeforeValidator(_as_table)]]


class ChannelMap(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    frequency: Annotated[float, Field(ge=10, le=1000)] | None = None  # in place of the one that a file states
    day_first: bool | None = None  # whether 01/03/2025 in a CSV file is in March
    channels: _Entries = Field(default_factory=dict)
    devices: dict[str, _Entries] = Field(default_factory=dict)  # by a pattern for a device's or a file's name

    def sections(self, path: Path, device: Sequence[str]) -> tuple[str, ...]:
        """The keys of `devices` that apply to a file."""
        names = [plain(name) for name in (*device, path.name, path.stem)]
        return tuple(key for key in self.devices if any(fnmatchcase(name, plain(key)) for name in names))

    def entries(self, path: Path, device: Sequence[str]) -> dict[str, MapEntry]:
        """Those that apply to a file, by `plain` name. A device's own prevail."""
        tables = [self.channels, *(self.devices[key] for key in self.sections(path, device))]
        return {plain(name): entry for table in tables for name, entry in table.items()}


def read_channel_map(path: str | PathLike[str]) -> ChannelMap:
    return read_settings(path, ChannelMap)


def write_blank_map(path: str | PathLike[str], guesses: Mapping[str, str]) -> None:
    """A map to fill in, with what each of a file's channels is taken for, or ""."""
    rows = [f"{_quoted(name)} = {_quoted(channel)}\n" for name, channel in guesses.items()]
    with atomic(path, BLANK_MAP) as draft:
        draft.write_text(f"{_INSTRUCTIONS}\n[channels]\n{''.join(rows)}", encoding="utf-8")


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but for the one control character that JSON leaves bare."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
