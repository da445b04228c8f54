"""The axes along which ranked runs differ: the budget, the training size, or the value of an option.

They are derived from the rankings, so runs from separate files make a sweep too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pmubench.evaluation.records import Ranking, Setting, Standing

_TUNING_ON_TEST_FAULTS = (
    "These values of an option were compared on test faults. To choose one from them is to tune on the test "
    "faults: choose with --split validation, and test only that value."
)
_AXES = {"budget": "budget", "training_size": "training size"}


@dataclass(frozen=True)
class Sweep:
    """What one figure shows."""

    axis: str  # "budget", "training size", or an option, such as "C of fsnr-svm"
    setting: Setting  # that all its points share; the budget and training size are None where they differ
    seeds: tuple[int, ...]
    curves: dict[str, dict[float | str, Standing]]  # by name; numbers are in rising order

    @property
    def warning(self) -> str:
        tuned_on_test = self.axis not in _AXES.values() and self.setting.split == "test"
        return _TUNING_ON_TEST_FAULTS if tuned_on_test else ""


@dataclass(frozen=True)
class _Point:
    axis: str
    value: str
    curve: tuple[str, ...]  # in words, all that is held along its curve
    ranking: Ranking
    standing: Standing


def sweeps(rankings: Iterable[Ranking]) -> list[Sweep]:
    """One for each axis along which some method and locator were run at two values or more."""
    figures: dict[object, dict[tuple[str, ...], dict[str, _Point]]] = defaultdict(lambda: defaultdict(dict))
    for ranking in rankings:
        faults = _without_axes(ranking).setting, tuple(ranking.seeds)
        for standing in () if ranking.over_budget else ranking.standings:
            for point in _points(ranking, standing):
                figures[point.axis, faults][point.curve][point.value] = point
    swept = ([list(it.values()) for it in curves.values() if len(it) > 1] for curves in figures.values())
    return [_sweep(curves) for curves in swept if curves]


def _points(ranking: Ranking, standing: Standing) -> Iterator[_Point]:
    """A row lies on an axis for its budget, for its training size, and for each of its options."""
    names = {"method": standing.placement_name, "locator": str(standing.locator or ranking.locator)}
    on_axes = {"budget": ranking.budget, "training size": ranking.training_faults}
    sizes = {axis: size for axis, size in on_axes.items() if size}
    limits = {axis: getattr(ranking, field) for field, axis in _AXES.items()}
    held = names | {axis: f"{axis} {limit:,}" if limit else "" for axis, limit in limits.items()}
    for axis, size in sizes.items():
        yield _Point(axis, str(size), tuple((held | {axis: ""}).values()), ranking, standing)
    for role, label in names.items():
        name, *options = re.split(r",(?=\w+=)", label)
        for option in options:
            key, _, value = option.partition("=")
            rest = ",".join([name, *(other for other in options if other != option)])
            yield _Point(f"{key} of {name}", value, tuple((held | {role: rest}).values()), ranking, standing)


def _sweep(curves: list[list[_Point]]) -> Sweep:
    points = [point for curve in curves for point in curve]
    first = points[0].ranking
    shared = {it: getattr(first, it) for it in _AXES if len({getattr(p.ranking, it) for p in points}) == 1}
    values = _in_order([point.value for point in points])
    named = {}
    for curve in curves:
        standings = {point.value: point.standing for point in curve}
        name = _curve_name(curve[0].curve, [other[0].curve for other in curves])
        named[name] = {value: standings[text] for text, value in values.items() if text in standings}
    return Sweep(points[0].axis, _without_axes(first).model_copy(update=shared), tuple(first.seeds), named)


def _in_order(texts: list[str]) -> dict[str, float | str]:
    """Each text's value: numbers in rising order or, if any is none, the texts as they come."""
    try:
        return {text: float(text) for text in sorted(texts, key=float)}
    except ValueError:
        return {text: text for text in texts}


def _curve_name(own: tuple[str, ...], every: list[tuple[str, ...]]) -> str:
    """What tells it from the other curves, or else its method and locator."""
    telling = [part for index, part in enumerate(own) if len({other[index] for other in every}) > 1]
    return ", ".join(filter(None, telling)) or ", ".join(own[:2])


def _without_axes(ranking: Ranking) -> Setting:
    return Setting.model_validate(ranking.setting_fields | dict.fromkeys(_AXES))
