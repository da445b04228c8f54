"""What a placement method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pmubench.errors import InputError


class Declined(InputError):
    """A method does not apply to this problem. The message says why, and what would work."""


@dataclass(frozen=True)
class Step:
    """The set that a search held at one PMU count."""

    buses: tuple[str, ...]
    score: float


@dataclass(frozen=True)
class Swap:
    """Neighbourhood refinement replaced one bus by another."""

    count: int  # of PMUs at the time
    removed: str
    added: str
    gain: float  # in score


@dataclass(frozen=True)
class Placement:
    buses: tuple[str, ...]  # the substation first
    steps: tuple[Step, ...] = ()  # one a PMU count, from the required buses alone up to `buses`
    swaps: tuple[Swap, ...] = ()
    settings: Mapping[str, float | str] = field(default_factory=dict)  # that the method chose or was given
    score_name: str = ""  # what the steps' scores measure
    note: str = ""  # anything that a reader of the result should be told
    budget: int | None = None  # that `place` held the buses to
