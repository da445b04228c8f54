"""Locators by name, and the one door through which any of them is built and asked."""

import inspect
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.locators.interface import Examples, Locator, Predictions, Storable, Training, Verdict
from pmubench.registry import Registry
from pmubench.sensors import Measurements
from pmubench.simulation import FAULT_TYPES

__all__ = [
    "DEFAULT_LOCATOR",
    "LOCATORS",
    "Examples",
    "Locator",
    "Predictions",
    "Storable",
    "Training",
    "Verdict",
    "build_locator",
    "checked_predictions",
]

DEFAULT_LOCATOR = "model-based"
LOCATORS = Registry(
    "locator",
    "pmubench.locators",
    {
        "model-based": "pmubench.locators.model_based:ModelBased",
        "cnn": "pmubench.locators.cnn:CNN",
        "takagi": "pmubench.locators.takagi:Takagi",
        "voltage-sag": "pmubench.locators.learned.voltage_sag:VoltageSag",
        "mlp": "pmubench.locators.learned.mlp:MLP",
        "gcn": "pmubench.locators.learned.gcn:GCN",
    },
)
_BY_LINE = ("line_probabilities", "positions", "position_spreads", "ranked")
_NO_ARRAYS = ("shortlist_floor", "suspects")


def build_locator(source: Any, **options: Any) -> Locator:
    """A new, untrained locator from a class, a function that makes one, or an instance to copy.

    A scikit-learn classifier may stand in for the locator in all three. Options that the class or function
    does not take, such as a pipeline's `step__parameter`, go to the `set_params` of what it gives.
    """
    name = getattr(source, "__name__", type(source).__name__)
    built, left = _called(name, source, options) if callable(source) else (deepcopy(source), options)
    if left:
        _set_parameters(name, built, left, inspect.signature(source).parameters if callable(source) else ())
    if not (hasattr(built, "fit") and hasattr(built, "predict")):
        raise InputError(f"{name} is not a locator: it needs fit(training) and predict(measurements).")
    if hasattr(built, "get_params") and "training" not in inspect.signature(built.fit).parameters:
        from pmubench.locators.classifier import ClassifierLocator

        return ClassifierLocator(built)
    return built


def _called(name: str, source: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """What `source` gives with the options that it takes, and the other options."""
    signature = inspect.signature(source)
    takes_any = any(it.kind is it.VAR_KEYWORD for it in signature.parameters.values())
    taken = {key: value for key, value in options.items() if takes_any or key in signature.parameters}
    try:
        signature.bind(**taken)
    except TypeError as error:
        accepted = listed(signature.parameters)
        raise InputError(f"Cannot build the locator {name}: {error}. Its options: {accepted}.") from error
    return source(**taken), {key: value for key, value in options.items() if key not in taken}


def _set_parameters(name: str, built: Any, options: dict[str, Any], others: Iterable[str]) -> None:
    settable = built.get_params() if hasattr(built, "set_params") else {}
    if unknown := [key for key in options if key not in settable]:
        accepted = listed(dict.fromkeys([*others, *settable])) or "none"
        raise InputError(
            f"Cannot build the locator {name}: it has no option {listed(unknown)}. Its options: {accepted}."
        )
    built.set_params(**options)


def checked_predictions(locator: Locator, measurements: Measurements, lines: int) -> Predictions:
    """The locator's answers, if they are well formed."""
    answers = locator.predict(measurements)
    if problem := _malformation(answers, len(measurements), lines):
        raise InputError(f"{type(locator).__name__} gave malformed predictions: {problem}.")
    return answers


def _malformation(answers: object, records: int, lines: int) -> str | None:
    if not isinstance(answers, Predictions):
        return f"predict returned a {type(answers).__name__}, not pmubench.Predictions"
    for name, value in vars(answers).items():
        shape = (records, lines) if name in _BY_LINE else (records,)
        if name not in _NO_ARRAYS and value is not None and getattr(value, "shape", None) != shape:
            return f"{name} must be an array of shape {shape}, not {getattr(value, 'shape', type(value))}"
    probabilities, types = answers.line_probabilities, answers.fault_type
    if not (probabilities >= 0).all():
        return "line_probabilities holds a negative number or NaN"
    if not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
        return "each row of line_probabilities must sum to 1"
    if types.dtype.kind not in "iu" or not np.isin(types, range(len(FAULT_TYPES))).all():
        return f"fault_type must hold whole numbers from 0 to {len(FAULT_TYPES) - 1}, which index FAULT_TYPES"
    if not ((answers.position >= 0) & (answers.position <= 1)).all():
        return "positions must lie from 0 to 1"
    if answers.verdicts is not None and not np.isin(answers.verdicts, list(Verdict)).all():
        return "verdicts must hold Verdict values"
    return None
