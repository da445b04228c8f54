"""Results kept on disk under a digest of all that made them: the inputs, the source code and its libraries."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from pmubench.errors import InputError

Value = TypeVar("Value")
Model = TypeVar("Model", bound=BaseModel)

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "torch", "dss-python-backend")

# Read at import, beside the code that will run, so that an edit during a long run cannot mislabel its results.
_SOURCES = {
    path.relative_to(_PACKAGE).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
    for path in _PACKAGE.rglob("*")
    if path.suffix in (".py", ".dss", ".toml", ".csv", ".json") and path.is_file()
}

SIMULATION_CODE = ("seeds.py", "features.py", "feeder/", "simulation/")


def cache_folder() -> Path:
    return Path(os.environ.get("PMUBENCH_CACHE") or user_cache_path("pmubench")).expanduser()


def digest(key: object, code: Sequence[str] = ()) -> str:
    """Of `key`, which JSON or pydantic can write, and of the files whose path in the package starts as in `code`."""
    sources = {name: content for name, content in _SOURCES.items() if name.startswith(tuple(code))}
    text = json.dumps([to_jsonable_python(key), sources, code and library_versions()], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@cache
def library_versions() -> dict[str, str]:
    installed = (found for name in _LIBRARIES for found in metadata.distributions(name=name))
    return {found.name.lower(): found.version for found in installed}


def cached(
    kind: str, key: object, code: Sequence[str], model: type[Model], make: Callable[[], Model]
) -> Model:
    """The pydantic record that `make` returns, computed once for each `digest(key, code)`."""
    return cached_file(
        kind,
        key,
        code,
        make=lambda scratch: make(),
        write=lambda path, record: path.write_text(record.model_dump_json(), encoding="utf-8"),
        read=lambda path: model.model_validate_json(path.read_bytes()),
    )


def cached_file(
    kind: str,
    key: object,
    code: Sequence[str],
    *,
    make: Callable[[Path], Value],
    write: Callable[[Path, Value], object],
    read: Callable[[Path], Value],
) -> Value:
    """The same for any value. `make` gets a scratch folder that is kept until it has succeeded.

    An entry is named after its checksum, so one that was damaged is seen and made again.
    A second process that wants the same entry waits for the first.
    """
    folder = cache_folder() / kind / digest(key, code)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {cache_folder()}: {error.strerror}. Set PMUBENCH_CACHE to a writable folder."
        ) from error
    with FileLock(folder / "lock"):
        for entry in folder.glob("*.entry"):
            if entry.stem == _checksum(entry):
                return read(entry)
            entry.unlink()
        scratch = folder / "scratch"
        scratch.mkdir(exist_ok=True)
        value = make(scratch)
        draft = scratch / "draft"
        try:
            write(draft, value)
            draft.replace(folder / f"{_checksum(draft)}.entry")
        finally:
            draft.unlink(missing_ok=True)
        shutil.rmtree(scratch)
        return value


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
