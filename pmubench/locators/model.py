"""A trained locator with its feeder and PMUs, and the one file that holds them."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.locators import LOCATORS, Locator, Storable
from pmubench.simulation import Conditions
from pmubench.storage import reading, writing

FORMAT = 2
_PLAIN = ("buses", "seed", "name", "history", "seconds")


@dataclass(frozen=True, eq=False)
class Model:
    feeder: Feeder
    buses: tuple[str, ...]  # the substation first, in the order of the locator's channels
    conditions: Conditions  # of its training
    seed: int
    name: str  # of the locator
    locator: Locator = field(repr=False)
    history: list[dict[str, float]] = field(repr=False)
    seconds: float = field(repr=False)  # that training took
    # The same sensors in further switching states, each on its own switched feeder
    other_states: tuple["Model", ...] = field(default=(), repr=False)


def require_storable(name: str, locator: object) -> Storable:
    if not isinstance(locator, Storable):
        raise InputError(
            f"A model file cannot hold the locator {name}: it needs state() and restore(feeder, state). "
            f"The built-in ones have them: {listed(LOCATORS.built_in)}."
        )
    return locator


def write_model(path: str | Path, model: Model) -> None:
    require_storable(model.name, model.locator)
    with writing(path, "model", FORMAT) as file:
        _write_state(file, model)
        for index, other in enumerate(model.other_states):
            _write_state(file.create_group(f"other_states/{index}"), other)


def read_model(path: str | Path, locator: Any = None) -> Model:
    """A file never chooses code to import: if its locator is a "module:name", pass that as `locator`."""
    with reading(path, "model", FORMAT) as file:
        others, format = file.get("other_states", {}), file.attrs["format"]
        stored = [
            _read_state(group) for group in (file, *(others[str(index)] for index in range(len(others))))
        ]
    name = stored[0][0]["name"]
    if locator is None and name not in LOCATORS.names():
        raise InputError(f"{path} holds the outside locator {name}. To run its code, add --locator {name}.")
    kind: Any = LOCATORS.load(locator or name)
    models = []
    for about, arrays in stored:
        if format == 1 and hasattr(kind, "from_format_1"):
            arrays = kind.from_format_1(about["feeder"], about["conditions"], arrays)
        models.append(Model(**about, locator=kind.restore(about["feeder"], arrays)))
    return replace(models[0], other_states=tuple(models[1:]))


def _write_state(group: Any, model: Model) -> None:
    from pmubench.feeder.feeder_file import write_feeder

    state = require_storable(model.name, model.locator).state()
    plain = {key: getattr(model, key) for key in _PLAIN}
    description = plain | {"conditions": model.conditions.model_dump(), "state": list(state)}
    write_feeder(group.create_group("feeder"), model.feeder)
    _store(group, "description", np.frombuffer(json.dumps(description).encode(), np.uint8))
    for index, array in enumerate(state.values()):
        _store(group, f"state/{index}", np.asarray(array))


def _read_state(group: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A model's fields but for its locator, and the locator's arrays."""
    from pmubench.feeder.feeder_file import read_feeder

    written = json.loads(group["description"][()].tobytes())
    about = {key: written[key] for key in _PLAIN} | {
        "buses": tuple(written["buses"]),
        "feeder": read_feeder(group["feeder"]),
        "conditions": Conditions.model_validate(written["conditions"]),
    }
    return about, {key: _load(group[f"state/{index}"]) for index, key in enumerate(written["state"])}


def _store(file: Any, name: str, array: np.ndarray) -> None:
    """Flat, because HDF5 cannot checksum a scalar."""
    file.create_dataset(name, data=array.ravel(), fletcher32=array.size > 0).attrs["shape"] = array.shape


def _load(dataset: Any) -> np.ndarray:
    return dataset[()].reshape(tuple(map(int, dataset.attrs["shape"])))
