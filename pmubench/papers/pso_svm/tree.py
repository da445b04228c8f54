"""A radial feeder as reflectometry sees it, and its TOML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from pmubench.errors import InputError, listed
from pmubench.json_record import Record
from pmubench.settings import read_settings

PAPER_FEEDER = Path(__file__).with_name("two_branch.toml")
_MOST_LINES = 500
LONGEST_DELAY_S = 1e-3  # one way; about 200 km. A shot's record grows with it.

_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
_Positive = Annotated[float, Field(gt=0, le=1e9, strict=True)]


class _Entry(Record):
    """A table of the TOML file."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Mode(_Entry):
    """One sequence of a transposed line. Resistance and inductance do not vary with frequency."""

    r_ohm_per_km: _Positive
    x_ohm_per_km: _Positive
    km_per_s: float = Field(ge=10_000, le=300_000, strict=True)


class LineEntry(_Entry):
    name: _Name | None = None
    start: _Name = Field(alias="from")
    end: _Name = Field(alias="to")
    km: float = Field(strict=True)
    faulted: bool = True
    positive: Mode | None = None
    zero: Mode | None = None


class TransformerEntry(_Entry):
    bus: _Name
    connection: Literal["delta-wye", "delta-delta", "wye-wye", "wye-delta"] = "delta-wye"
    kva: _Positive = 500
    impedance_percent: float = Field(1.89, gt=0, le=100, strict=True)
    loading: float = Field(1.0, ge=0, le=10, strict=True)
    power_factor: float = Field(0.8, gt=0, le=1, strict=True)


class Injection(_Entry):
    ct_ratio: _Positive = 40
    generator_volts: _Positive = 400
    generator_ohms: _Positive = 50
    bus_ohms: _Positive = 200

    @property
    def volts(self) -> float:
        """The generator as the feeder sees it: a voltage in series with the phase..."""
        return self.generator_volts / self.ct_ratio

    @property
    def ohms(self) -> float:
        """...and a resistance, here together with the bus behind it."""
        return self.bus_ohms + self.generator_ohms / self.ct_ratio**2


class TreeFile(_Entry):
    """The file's keys."""

    substation: _Name = "substation"
    kv: _Positive = 22.8
    hertz: _Positive = 60
    snr_db: float = Field(30, ge=-20, le=200, strict=True)
    positive: Mode = Mode(r_ohm_per_km=0.131, x_ohm_per_km=0.364, km_per_s=198_000)
    zero: Mode = Mode(r_ohm_per_km=0.30, x_ohm_per_km=1.2, km_per_s=160_000)
    injection: Injection = Injection()
    line: tuple[LineEntry, ...] = Field(max_length=_MOST_LINES)
    transformer: tuple[TransformerEntry, ...] = ()


@dataclass(frozen=True)
class Section:
    """A line, turned to run away from the substation."""

    name: str
    near: str
    far: str
    km: float
    faulted: bool
    zero: Mode
    positive: Mode
    near_km: float  # from the substation
    near_s: float  # the positive sequence's travel time from the substation

    @property
    def far_s(self) -> float:
        return self.near_s + self.km / self.positive.km_per_s


@dataclass(frozen=True)
class Tree:
    name: str
    file: TreeFile
    sections: tuple[Section, ...]  # each after the one that feeds it

    @property
    def farthest_s(self) -> float:
        """The positive sequence's travel time to the farthest end."""
        return max(section.far_s for section in self.sections)


def load_tree(path: str | Path | None = None) -> Tree:
    """The feeder in a TOML file; without one, the paper's."""
    path = Path(path or PAPER_FEEDER)
    file = read_settings(path, TreeFile)
    try:
        return build_tree(path.stem, file)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def build_tree(name: str, file: TreeFile) -> Tree:
    tree = Tree(name, file, _sections(file))
    buses = [file.substation, *(section.far for section in tree.sections)]
    for transformer in file.transformer:
        if transformer.bus not in buses:
            raise InputError(
                f"A transformer is at bus {transformer.bus!r}, which no line reaches. "
                f"The buses are: {listed(buses)}."
            )
    if not any(section.faulted for section in tree.sections):
        raise InputError("No line can be faulted. Give at least one [[line]] without `faulted = false`.")
    if tree.farthest_s > LONGEST_DELAY_S:
        last = max(tree.sections, key=lambda section: section.far_s)
        raise InputError(
            f"Line {last.name!r} ends {last.near_km + last.km:g} km from the substation, and the limit is "
            f"{LONGEST_DELAY_S * 1e3:g} ms of travel, about 200 km. Are the lengths in km?"
        )
    return tree


def _sections(file: TreeFile) -> tuple[Section, ...]:
    """Walk outwards from the substation, refusing loops and lines that are never met."""
    waiting = _named_lines(file)
    feeding: dict[str, Section | None] = {file.substation: None}
    buses = [file.substation]
    for near in buses:  # grows as the walk goes on
        for name in [name for name, line in waiting.items() if near in (line.start, line.end)]:
            line, before = waiting.pop(name), feeding[near]
            far = line.end if line.start == near else line.start
            if far in feeding:
                loop = sorted(_path(feeding, near) ^ _path(feeding, far) | {name})
                raise InputError(
                    f"There is a loop through the lines {listed(loop)}. "
                    "The feeder must be a tree: remove one of them."
                )
            feeding[far] = Section(
                name,
                near,
                far,
                line.km,
                line.faulted,
                zero=line.zero or file.zero,
                positive=line.positive or file.positive,
                near_km=before.near_km + before.km if before else 0.0,
                near_s=before.far_s if before else 0.0,
            )
            buses.append(far)
    if waiting:
        raise InputError(
            f"No path joins the substation {file.substation!r} to the lines {listed(waiting)}. "
            "Check their `from` and `to`, and the key `substation`."
        )
    return tuple(section for section in feeding.values() if section)


def _named_lines(file: TreeFile) -> dict[str, LineEntry]:
    lines: dict[str, LineEntry] = {}
    for line in file.line:
        name = line.name or f"{line.start}-{line.end}"
        if name in lines:
            raise InputError(
                f"The line {name!r} is given twice. Two lines need two names, and must not form a loop."
            )
        if line.km <= 0:
            raise InputError(f"The line {name!r} has the length km = {line.km:g}. A length must be positive.")
        lines[name] = line
    return lines


def _path(feeding: dict[str, Section | None], bus: str) -> set[str]:
    """The lines between a bus and the substation."""
    names = set()
    while section := feeding[bus]:
        names.add(section.name)
        bus = section.near
    return names
