"""Putting a report's files in a folder that may also hold the user's own."""

import hashlib
import sys
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pmubench.errors import InputError
from pmubench.storage import atomic

MANIFEST = ".pmubench-report.json"
_SUBFOLDERS = ("figures", "tables")


class _Manifest(BaseModel):
    """What the last report wrote. Only a file that is still as listed here is replaced or removed."""

    format: int = 1
    files: dict[str, str] = {}  # the digest of each


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """Write `files`, by relative path, and remove the earlier report's figures and tables that remain."""
    for path in (folder, *(folder / name for name in _SUBFOLDERS)):
        if path.exists() and not path.is_dir():
            raise InputError(f"Cannot write the report: {path} is a file. Move it, or choose another folder.")
    earlier = _read_manifest(folder / MANIFEST).files
    for name, content in files.items():
        path = folder / name
        if path.is_file():
            found = _digest(path.read_bytes())
            if found == _digest(content):
                continue
            if found != earlier.get(name):
                _set_aside(path)
        _write(path, content)
    for path in [path for name in _SUBFOLDERS for path in (folder / name).glob("*") if path.is_file()]:
        name = path.relative_to(folder).as_posix()
        if name not in files and name in earlier and _digest(path.read_bytes()) == earlier[name]:
            path.unlink()
    manifest = _Manifest(files={name: _digest(files[name]) for name in sorted(files)})
    _write(folder / MANIFEST, manifest.model_dump_json(indent=1).encode() + b"\n")


def _read_manifest(path: Path) -> _Manifest:
    try:
        return _Manifest.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return _Manifest()


def _digest(content: bytes) -> str:
    """The same after git has changed the line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{path} was edited, or was not written by pmubench. It is kept as {kept.name}.", file=sys.stderr)


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)
