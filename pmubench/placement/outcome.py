"""What a placement method returns."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any

from pydantic import ConfigDict, Field, with_config

from pmubench.errors import InputError

# Results files know a few fields by another name, their alias.
_in_files = with_config(ConfigDict(validate_by_name=True, serialize_by_alias=True))


class Rule(Enum):
    """What the buses that a method returns must be."""

    DISTINCT = auto()
    ALLOWED = auto()  # each is required or a candidate
    REQUIRED = auto()  # none of the required is missing
    BUDGET = auto()


class BrokenRule(InputError):
    """A method returned buses that break `rule`."""

    def __init__(self, rule: Rule, message: str) -> None:
        super().__init__(message)
        self.rule = rule

    def __reduce__(self) -> tuple[type, tuple[Rule, str]]:
        return BrokenRule, (self.rule, str(self))


@dataclass(frozen=True)
class Step:
    """The set that a search held at one PMU count."""

    buses: tuple[str, ...]
    score: float


@_in_files
@dataclass(frozen=True)
class Swap:
    """Neighbourhood refinement replaced one bus by another."""

    count: Annotated[int, Field(alias="pmus")]  # of PMUs at the time
    removed: str
    added: str
    gain: float  # in score


@dataclass(frozen=True)
class Target:
    """The search for the fewest PMUs with which the locator reaches an accuracy on validation faults."""

    accuracy: float
    reached: bool
    pmus: int  # the fewest that reach it, or else the count that came nearest
    curve: dict[int, float]  # validation accuracy at each count that was tried


@_in_files
@dataclass(frozen=True)
class Placement:
    """The buses that a method chose, and how. A study fills in the last three fields."""

    buses: tuple[str, ...]  # the substation first
    steps: tuple[Step, ...] = ()  # one a PMU count, from the required buses alone up to `buses`
    swaps: tuple[Swap, ...] = ()
    # What the method chose or was given, such as C and gamma.
    settings: Annotated[dict[str, Any], Field(alias="details")] = field(default_factory=dict)
    score_name: str = ""  # what the steps' scores measure
    note: str = ""  # anything that a reader of the result should be told
    budget: int | None = None  # the count that was asked for, or else the default
    target: Target | None = None
    unsolved: int = 0  # placement samples that did not converge
    seconds: float = 0

    @property
    def over_budget(self) -> bool:
        """Only a set that is kept as a paper prints it can be."""
        return self.budget is not None and len(self.buses) > self.budget
