"""Results kept on disk under a digest of all that made them: the inputs, the whole package and its libraries.

No caller says which source files its result rests on, so none can forget one.
"""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from pmubench.errors import InputError
from pmubench.storage import cache_folder

Value = TypeVar("Value")

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "torch", "dss-python-backend")


def digest(key: object) -> str:
    """Of plain data or pydantic records."""
    text = json.dumps(to_jsonable_python(key), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def folder_digest(folder: Path) -> str:
    """Of the name and content of every file in it, except those that Python and numba compile."""
    files = (path for path in folder.rglob("[!.]*") if path.parent.name != "__pycache__" and path.is_file())
    contents = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    return digest({name: hashlib.sha256(content).hexdigest() for name, content in contents.items()})


# Read at import, beside the code that will run, so an edit during a long run cannot mislabel its results.
SOURCE_DIGEST = folder_digest(Path(__file__).parent)


@cache
def library_versions() -> dict[str, str]:
    installed = (found for name in _LIBRARIES for found in metadata.distributions(name=name))
    return {found.name.lower(): found.version for found in installed}


def cached(kind: str, key: object, record: type[Value], make: Callable[[], Value]) -> Value:
    """What `make` returns, computed once for each `key`. `record` is its type, which is stored as JSON.

    `kind` names a folder of the cache. `key` holds every input of `make`, as plain data or pydantic records.
    """
    adapter = TypeAdapter(record)
    return cached_file(
        kind,
        key,
        make=lambda scratch: make(),
        write=lambda path, value: path.write_bytes(adapter.dump_json(value)),
        read=lambda path: adapter.validate_json(path.read_bytes()),
    )


def stored(kind: str, key: object, record: type[Value]) -> Value | None:
    """What `cached` would return, if it is already there."""
    entry = _whole_entry(_folder(kind, key))
    return TypeAdapter(record).validate_json(entry.read_bytes()) if entry else None


def cached_file(
    kind: str,
    key: object,
    *,
    make: Callable[[Path | None], Value],
    write: Callable[[Path, Value], object],
    read: Callable[[Path], Value],
) -> Value:
    """As `cached`, for a value with a file format of its own.

    `make` gets a scratch folder that is kept until it has succeeded, or None if the cache cannot be written.
    An entry is named after its checksum, so one that was damaged is seen and made again.
    """
    folder = _folder(kind, key)
    with _locked(folder) as writable:
        if entry := _whole_entry(folder):
            with suppress(OSError):
                entry.touch()  # marks it as recently used
            return read(entry)
        if not writable:
            return make(None)
        scratch, draft = folder / "scratch", folder / "scratch" / "draft"
        value = make(scratch)
        with suppress(OSError, InputError):  # a full disk costs the entry, not the result
            write(draft, value)
            draft.replace(folder / f"{_checksum(draft)}.entry")
        shutil.rmtree(scratch, ignore_errors=True)
        return value


def trim(kind: str, most_bytes: int) -> None:
    """Delete the least recently used entries of a kind until the rest fit."""
    with suppress(OSError):  # the cache is read-only, or another process needs the entry or has deleted it
        entries = {entry: entry.stat() for entry in (cache_folder() / kind).glob("*/*.entry")}
        for entry in sorted(entries, key=lambda entry: -entries[entry].st_mtime):
            most_bytes -= entries[entry].st_size
            if most_bytes < 0:
                with FileLock(entry.with_name("lock"), timeout=0):
                    entry.unlink()


def _folder(kind: str, key: object) -> Path:
    return cache_folder() / kind / digest([key, SOURCE_DIGEST, library_versions()])


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether an entry's folder can be written. If so, a second process that wants it waits for the first."""
    with ExitStack() as held:
        writable = False
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / "lock"))
            (folder / "scratch").mkdir(exist_ok=True)
            writable = True
        yield writable


def _whole_entry(folder: Path) -> Path | None:
    with suppress(OSError):
        for entry in folder.glob("*.entry"):
            if entry.stem == _checksum(entry):
                return entry
            entry.unlink()
    return None


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
