"""A trained locator with its feeder and PMUs, and the one file that holds them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.locators import LOCATORS, Locator, Storable
from pmubench.simulation import Conditions
from pmubench.storage import reading, writing

FORMAT = 1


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
            f"The built-in {' and '.join(LOCATORS.built_in)} have them."
        )
    return locator


def write_model(path: str | Path, model: Model) -> None:
    from pmubench.feeder.feeder_file import write_feeder

    state = require_storable(model.name, model.locator).state()
    plain = {key: getattr(model, key) for key in ("buses", "seed", "name", "history", "seconds")}
    description = plain | {"conditions": model.conditions.model_dump(), "state": list(state)}
    with writing(path, "model", FORMAT) as file:
        write_feeder(file.create_group("feeder"), model.feeder)
        _store(file, "description", np.frombuffer(json.dumps(description).encode(), np.uint8))
        for index, array in enumerate(state.values()):
            _store(file, f"state/{index}", np.asarray(array))


def read_model(path: str | Path, locator: Any = None) -> Model:
    """A file never chooses code to import: if its locator is a "module:name", pass that as `locator`."""
    from pmubench.feeder.feeder_file import read_feeder

    with reading(path, "model", FORMAT) as file:
        feeder = read_feeder(file["feeder"])
        about = json.loads(file["description"][()].tobytes())
        state = {key: _load(file[f"state/{index}"]) for index, key in enumerate(about["state"])}
        name = about["name"]
        if locator is None and name not in LOCATORS.names():
            raise InputError(
                f"{path} holds the outside locator {name}. To run its code, add --locator {name}."
            )
        kind: Any = LOCATORS.load(locator or name)
        return Model(
            feeder,
            tuple(about["buses"]),
            Conditions.model_validate(about["conditions"]),
            about["seed"],
            name,
            kind.restore(feeder, state),
            about["history"],
            about["seconds"],
        )


def _store(file: Any, name: str, array: np.ndarray) -> None:
    """Flat, because HDF5 cannot checksum a scalar."""
    file.create_dataset(name, data=array.ravel(), fletcher32=True).attrs["shape"] = array.shape


def _load(dataset: Any) -> np.ndarray:
    return dataset[()].reshape(tuple(map(int, dataset.attrs["shape"])))
