"""The placement methods by name, and the one door through which any method is run and checked."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

from pmubench.errors import InputError, expect, listed
from pmubench.placement.outcome import BrokenRule, Placement, Rule
from pmubench.placement.published import Printed
from pmubench.registry import Registry

if TYPE_CHECKING:
    from pmubench.placement.problem import PlacementProblem

Method = TypeVar("Method", bound=Callable[..., Any])

METHODS = Registry(
    "method",
    "pmubench.methods",
    {
        "separability": "pmubench.placement.separability:separability",
        "fsnr-svm": "pmubench.placement.svm:fsnr_svm",
        "fs-svm": "pmubench.placement.svm:fs_svm",
        "fsnr-rf": "pmubench.placement.forest:fsnr_rf",
        "fsnr-correlation": "pmubench.placement.correlation:fsnr_correlation",
        "admittance": "pmubench.placement.admittance:admittance",
        "pso-svm": "pmubench.placement.pso:pso_svm",
        "qr": "pmubench.placement.qr:pivoted_qr",
        "observability": "pmubench.placement.observability:observability",
        "feeder-ends": "pmubench.placement.baselines:feeder_ends",
        "random": "pmubench.placement.baselines:random_buses",
        "published-fsnr-svm": "pmubench.placement.published:fsnr_svm",
        "published-fs-svm": "pmubench.placement.published:fs_svm",
        "published-fsnr-rf": "pmubench.placement.published:fsnr_rf",
        "published-fsnr-correlation": "pmubench.placement.published:fsnr_correlation",
        "published-admittance": "pmubench.placement.published:admittance",
    },
)


def chooses_count(method: Method) -> Method:
    """Mark a method that takes `budget=None` to mean that it should choose the number of PMUs itself."""
    method.chooses_count = True  # type: ignore[attr-defined]
    return method


def place(
    problem: "PlacementProblem",
    method: str | Callable[..., Any] = "separability",
    budget: int | None = None,
    **options: Any,
) -> Placement:
    """Run a method and check what it returns.

    `method` is a name from `METHODS`, "module:name", or a callable `(problem, budget, rng) -> buses`.
    `budget` counts the substation. Without one, the feeder's default applies; failing that, the count at
    which the method's own curve flattens, or that of `separability` if the method has none.
    """
    from pmubench.placement.problem import PlacementProblem
    from pmubench.seeds import stream

    expect(problem, PlacementProblem, "pb.placement_problem")
    name, choose = METHODS.name(method), METHODS.load(method)
    check_call(name, choose, options)
    budget = default_budget(problem) if budget is None else check_budget(problem, budget)
    printed = isinstance(choose, Printed)  # such a set is kept whole, even where it is over budget
    if budget is None and not printed and not getattr(choose, "chooses_count", False):
        budget = len(place(problem, "separability").buses)
    result = choose(problem, budget, stream(problem.seed, "placement method"), **options)
    placement = result if isinstance(result, Placement) else Placement(result)
    buses = check_buses(problem, placement.buses, None if printed else budget, name)
    return replace(placement, buses=buses, budget=budget or len(buses))


def check_budget(problem: "PlacementProblem", budget: object) -> int:
    fewest = len(problem.required)
    most = fewest + len(problem.candidates)
    if isinstance(budget, bool) or not isinstance(budget, Integral) or not fewest <= int(budget) <= most:
        raise InputError(
            f"A budget of {budget!r} is impossible on {problem.feeder.name}. Give a whole number "
            f"from {fewest} (the required buses: {listed(problem.required)}) to {most} (every allowed bus)."
        )
    return int(budget)


def check_buses(
    problem: "PlacementProblem", buses: object, budget: int | None, method: str = "the method"
) -> tuple[str, ...]:
    """`buses` in lower case with the substation first, if they are a valid placement."""
    if isinstance(buses, str) or not isinstance(buses, Iterable):
        raise InputError(f"{method} returned {buses!r}. A method returns a list of bus names.")
    if isinstance(buses, set | frozenset):
        buses = sorted(buses, key=str)  # a set's own order changes from one process to the next
    names = [str(bus).strip().lower() for bus in buses]
    allowed = {*problem.required, *problem.candidates}
    if repeated := [bus for bus, count in Counter(names).items() if count > 1]:
        raise BrokenRule(
            Rule.DISTINCT, f"{method} returned a duplicate bus: {listed(repeated)}. Name each bus once."
        )
    if barred := [bus for bus in names if bus not in allowed]:
        raise BrokenRule(
            Rule.ALLOWED,
            f"{method} returned a bus that is not allowed: {listed(barred)}. Besides problem.required, "
            f"choose from problem.candidates: {listed(problem.candidates)}.",
        )
    if dropped := [bus for bus in problem.required if bus not in names]:
        raise BrokenRule(
            Rule.REQUIRED,
            f"{method} dropped a required bus: {listed(dropped)}. "
            "Include all of problem.required, which starts with the substation.",
        )
    if budget is not None and len(names) > budget:
        raise BrokenRule(
            Rule.BUDGET,
            f"{method} is over budget: it returned {len(names)} buses for a budget of {budget}, "
            "which counts the substation.",
        )
    return tuple(sorted(names, key=lambda bus: bus != problem.feeder.substation))


def default_budget(problem: "PlacementProblem") -> int | None:
    """The feeder's own, moved into the range that the required and forbidden buses leave."""
    default, fewest = problem.feeder.default_budget, len(problem.required)
    return None if default is None else min(max(default, fewest), fewest + len(problem.candidates))


def check_call(name: str, choose: Callable[..., Any], options: dict[str, Any]) -> None:
    signature = inspect.signature(choose)
    try:
        signature.bind("problem", "budget", "rng", **options)
    except TypeError as error:
        accepted = listed(list(signature.parameters)[3:]) or "none"
        raise InputError(
            f"Cannot call {name}: {error}. A method takes (problem, budget, rng); "
            f"this one's options: {accepted}."
        ) from error
