"""What the measurements, the operating points and the faults are like."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from pmubench.errors import InputError
from pmubench.sensors.instruments import Instruments, Share
from pmubench.settings import read_settings

DEFAULT_CONDITIONS = "utility"
MOST_FAULTS = 5_000_000

_Ohms = Annotated[float, Field(ge=0, le=1e6)]
_Multiple = Annotated[float, Field(gt=0, le=10)]
_Probability = Annotated[float, Field(ge=0, le=1)]
_Weight = Annotated[float, Field(ge=0, le=100)]


class _Keys(Instruments):
    """Each key, checked on its own. Shares are fractions: 0.001 is 0.1%."""

    name: str = "field"

    load_level: tuple[_Multiple, _Multiple] = (0.5, 1.0)
    load_spread: Share = 0.2  # each load lies within this of the level
    load_models: tuple[Literal["power", "current", "impedance"], ...] = ()  # one of these; none: the file's
    der_output: Literal["hourly", "random"] = "random"
    inverters: Literal["as-written", "limited", "varied"] = "as-written"  # during a fault
    inverter_limit: Annotated[float, Field(ge=1, le=10)] = 1.2  # of the rated current, where limited
    capacitors_off: _Probability = 0  # how often each is out of service
    source_impedance: tuple[_Multiple, _Multiple] = (1.0, 1.0)  # of all that lies upstream; log-uniform
    impedance_error: Share = 0.02  # each line's length lies within this of the model's
    earth_return_error: Share = 0  # common to all lines
    conductor_error: Share = 0  # of the conductors' resistance, common to all lines
    taps: Literal["held", "settled"] = "settled"

    fault_lines: Literal["by-types", "by-length"] = "by-types"  # what a line's share of the faults follows
    # One phase to ground, two phases, two to ground, three. None: all possible types alike.
    type_shares: tuple[_Weight, _Weight, _Weight, _Weight] | None = None
    resistances: Literal["uniform", "log-uniform"] = "uniform"
    r_fault: tuple[_Ohms, _Ohms] = (0.01, 10.0)  # lowest and highest
    # Uniform: one of these. Log-uniform: lowest and highest.
    r_ground: Annotated[tuple[_Ohms, ...], Field(min_length=1)] = (1.0, 5.0, 10.0, 20.0)
    faults: Annotated[int, Field(ge=200, le=MOST_FAULTS)] | None = None  # None: by the feeder's size
    # Each (line, type) gets at least 6, whatever this says.
    most_placement_samples: Annotated[int, Field(ge=1, le=MOST_FAULTS)] = 5000

    @field_validator("cycles", "type_shares", mode="before")
    @classmethod
    def _empty_is_none(cls, value: object) -> object:
        """TOML has no word for none."""
        return None if isinstance(value, list) and not value else value


class Conditions(_Keys):
    """The defaults are `field`."""

    @model_validator(mode="after")
    def _keys_suit_each_other(self) -> Self:
        ranges = ["load_level", "source_impedance", "r_fault", "cycles"]
        if self.resistances == "log-uniform":
            ranges.append("r_ground")
            if len(self.r_ground) != 2 or 0 in (*self.r_fault, *self.r_ground):
                raise ValueError(
                    "with log-uniform resistances, r_fault and r_ground are each [lowest, highest], above 0. "
                    'For a list of values or a resistance of 0, write base = "field" or '
                    'resistances = "uniform"'
                )
        for key in ranges:
            low, high = getattr(self, key) or (0, 0)
            if low > high:
                raise ValueError(f"{key} is [lowest, highest]; write [{high:g}, {low:g}]")
        if self.type_shares and not any(self.type_shares):
            raise ValueError("type_shares are all 0; give at least one kind of fault a share")
        return self

    @property
    def hourly(self) -> bool:
        """Whether the hour alone fixes the operating point."""
        fixed = all(low == high for low, high in (self.load_level, self.source_impedance))
        drawn = self.load_spread or self.load_models or self.capacitors_off or self.lines_vary
        return fixed and not drawn and self.der_output == "hourly"

    @property
    def lines_vary(self) -> bool:
        return bool(self.impedance_error or self.earth_return_error or self.conductor_error)

    def changed(self, **settings: object) -> "Conditions":
        return Conditions.model_validate(self.model_dump() | settings)


FIELD = Conditions()
IDEAL = Conditions(
    name="ideal",
    noise=0,
    gain_error=0,
    angle_error_degrees=0,
    load_level=(1, 1),
    load_spread=0,
    der_output="hourly",
    impedance_error=0,
    taps="held",
)
UTILITY = Conditions(
    name="utility",
    fault_current_error=0.01,
    fault_current_error_degrees=1,
    change_error=0.005,
    change_error_degrees=0.3,
    indicator_error=0.02,
    cycles=(2, 30),
    load_level=(0.25, 1.1),
    load_spread=0.5,
    load_models=("power", "current", "impedance"),
    inverters="varied",
    capacitors_off=0.25,
    source_impedance=(0.8, 1.25),
    impedance_error=0.05,
    earth_return_error=0.15,
    conductor_error=0.08,
    fault_lines="by-length",
    type_shares=(0.70, 0.15, 0.10, 0.05),
    resistances="log-uniform",
    r_fault=(0.001, 3),
    r_ground=(0.001, 50),
    most_placement_samples=2000,
)
_BY_NAME = {conditions.name: conditions for conditions in (UTILITY, FIELD, IDEAL)}
BUILT_IN = tuple(_BY_NAME)


class _ConditionsFile(_Keys):
    base: Literal["utility", "field", "ideal"] | None = None


def load_conditions(source: "str | Path | Conditions") -> Conditions:
    """`utility`, `field`, `ideal`, or a TOML file whose keys replace those of its `base`."""
    if isinstance(source, Conditions):
        return source
    if built_in := _BY_NAME.get(str(source).strip().lower()):
        return built_in
    path = Path(source)
    if not path.is_file():
        raise InputError(
            f"Unknown conditions {str(source)!r}. Choose {', '.join(BUILT_IN)}, or the path of a TOML file."
        )
    written = read_settings(path, _ConditionsFile)
    settings = {"name": path.stem} | written.model_dump(exclude_unset=True, exclude={"base"})
    try:
        conditions = _BY_NAME[written.base or DEFAULT_CONDITIONS].changed(**settings)
    except ValidationError as error:
        raise InputError(f"{path}: {error.errors()[0]['ctx']['error']}.") from None
    if _BY_NAME.get(conditions.name, conditions) != conditions:  # changed figures must not pass for built-in
        return conditions.changed(name=f"{conditions.name} (changed)")
    return conditions
