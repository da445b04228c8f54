"""Results kept on disk under a digest of all that made them: the inputs, the source and its libraries."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from pmubench.errors import InputError
from pmubench.storage import cache_folder

Value = TypeVar("Value")
Model = TypeVar("Model", bound=BaseModel)

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "torch", "dss-python-backend")

# Read at import, beside the code that will run, so an edit during a long run cannot mislabel its results.
_SOURCES = {
    path.relative_to(_PACKAGE).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
    for path in _PACKAGE.rglob("*")
    if path.suffix in (".py", ".dss", ".toml", ".csv", ".json") and path.is_file()
}

SIMULATION_CODE = ("compiling.py", "seeds.py", "features.py", "feeder/", "sensors/", "simulation/")


def digest(key: object, code: Sequence[str] = (), *, libraries: bool = True) -> str:
    """Of `key` (plain data or pydantic), and of the package's files whose paths start as in `code`."""
    sources = {name: content for name, content in _SOURCES.items() if name.startswith(tuple(code))}
    versions = library_versions() if code and libraries else {}
    text = json.dumps([to_jsonable_python(key), sources, versions], sort_keys=True)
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


def stored(kind: str, key: object, code: Sequence[str], model: type[Model]) -> Model | None:
    """The record that `cached` would return, if it is already there."""
    entry = _whole_entry(cache_folder() / kind / digest(key, code))
    return model.model_validate_json(entry.read_bytes()) if entry else None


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
            f"Cannot use the cache {cache_folder()}: {error.strerror}. Set PMUBENCH_CACHE to another folder."
        ) from error
    with FileLock(folder / "lock"):
        if entry := _whole_entry(folder):
            entry.touch()  # marks it as recently used
            return read(entry)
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


def trim(kind: str, most_bytes: int) -> None:
    """Delete the least recently used entries of a kind until the rest fit."""
    with suppress(FileNotFoundError, Timeout):  # another process is at the same work, or needs the entry
        entries = {entry: entry.stat() for entry in (cache_folder() / kind).glob("*/*.entry")}
        for entry in sorted(entries, key=lambda entry: -entries[entry].st_mtime):
            most_bytes -= entries[entry].st_size
            if most_bytes < 0:
                with FileLock(entry.with_name("lock"), timeout=0):
                    entry.unlink()


def _whole_entry(folder: Path) -> Path | None:
    for entry in folder.glob("*.entry"):
        if entry.stem == _checksum(entry):
            return entry
        entry.unlink(missing_ok=True)
    return None


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
