"""What the measurements, the operating points and the faults are like."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pmubench.errors import InputError
from pmubench.settings import read_settings

DEFAULT_CONDITIONS = "field"
MOST_FAULTS = 5_000_000

_Share = Annotated[float, Field(ge=0, lt=1)]
_Ohms = Annotated[float, Field(ge=0, le=1e6)]
_Level = Annotated[float, Field(gt=0, le=10)]


class Conditions(BaseModel):
    """The defaults are `field`. Shares are fractions: 0.001 is 0.1%."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = "field"
    noise: _Share = 0.001  # rms total vector error of each frame
    gain_error: _Share = 0.003  # each channel's fixed magnitude error lies within this
    angle_error_degrees: Annotated[float, Field(ge=0, le=90)] = 0.25  # and its fixed angle error within this
    load_level: tuple[_Level, _Level] = (0.5, 1.0)
    load_spread: _Share = 0.2  # each load lies within this of the level
    der_output: Literal["hourly", "random"] = "random"
    impedance_error: _Share = 0.02  # each line lies within this of the model
    taps: Literal["held", "settled"] = "settled"
    r_fault: tuple[_Ohms, _Ohms] = (0.01, 10.0)  # drawn uniformly between the two
    r_ground: Annotated[tuple[_Ohms, ...], Field(min_length=1)] = (1.0, 5.0, 10.0, 20.0)  # one of these
    faults: Annotated[int, Field(ge=200, le=MOST_FAULTS)] | None = None  # None: by the feeder's size

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for key, (low, high) in (("load_level", self.load_level), ("r_fault", self.r_fault)):
            if low > high:
                raise ValueError(f"{key} is [lowest, highest]; write [{high:g}, {low:g}]")
        return self

    @property
    def exact(self) -> bool:
        """Whether the PMUs make no error."""
        return self.noise == self.gain_error == self.angle_error_degrees == 0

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
