"""What the measurements, the operating points and the faults are like."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pmubench.errors import InputError
from pmubench.sensors.instruments import Instruments, Share
from pmubench.settings import read_settings

DEFAULT_CONDITIONS = "field"
_RANGES = ("load_level", "r_fault", "cycles")
MOST_FAULTS = 5_000_000

_Ohms = Annotated[float, Field(ge=0, le=1e6)]
_Level = Annotated[float, Field(gt=0, le=10)]


class Conditions(Instruments):
    """The defaults are `field`. Shares are fractions: 0.001 is 0.1%."""

    name: str = "field"
    load_level: tuple[_Level, _Level] = (0.5, 1.0)
    load_spread: Share = 0.2  # each load lies within this of the level
    der_output: Literal["hourly", "random"] = "random"
    impedance_error: Share = 0.02  # each line lies within this of the model
    taps: Literal["held", "settled"] = "settled"
    r_fault: tuple[_Ohms, _Ohms] = (0.01, 10.0)  # drawn uniformly between the two
    r_ground: Annotated[tuple[_Ohms, ...], Field(min_length=1)] = (1.0, 5.0, 10.0, 20.0)  # one of these
    faults: Annotated[int, Field(ge=200, le=MOST_FAULTS)] | None = None  # None: by the feeder's size

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for key, (low, high) in ((key, getattr(self, key) or (0, 0)) for key in _RANGES):
            if low > high:
                raise ValueError(f"{key} is [lowest, highest]; write [{high:g}, {low:g}]")
        return self

    @property
    def hourly(self) -> bool:
        """Whether the hour alone fixes the operating point."""
        fixed = self.load_level[0] == self.load_level[1] and self.load_spread == self.impedance_error == 0
        return fixed and self.der_output == "hourly"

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
_BUILT_IN = {"field": FIELD, "ideal": IDEAL}


class _ConditionsFile(Conditions):
    base: Literal["field", "ideal"] = "field"


def load_conditions(source: "str | Path | Conditions") -> Conditions:
    """`ideal`, `field`, or a TOML file whose keys replace those of its `base`."""
    if isinstance(source, Conditions):
        return source
    if built_in := _BUILT_IN.get(str(source).strip().lower()):
        return built_in
    path = Path(source)
    if not path.is_file():
        raise InputError(
            f"Unknown conditions {str(source)!r}. Choose ideal, field, or the path of a TOML file."
        )
    written = read_settings(path, _ConditionsFile)
    settings = {"name": path.stem} | written.model_dump(exclude_unset=True, exclude={"base"})
    conditions = _BUILT_IN[written.base].changed(**settings)
    if _BUILT_IN.get(conditions.name, conditions) != conditions:  # changed figures must not pass for built-in
        return conditions.changed(name=f"{conditions.name} (changed)")
    return conditions
