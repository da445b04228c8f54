"""Putting a report's files, all or none, in a folder that may also hold the user's own."""

import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from pmubench.errors import InputError
from pmubench.file_kinds import RESULTS
from pmubench.storage import check_output, check_writable

RESULTS_NAME = "results.json"
MANIFEST = ".pmubench-report.json"

_LOCK, _DRAFTS = ".pmubench-lock", ".pmubench-drafts"
_PAGES, _SUBFOLDERS = ("report.md", "report.html"), ("figures", "tables")


class _Manifest(BaseModel):
    """What the last report wrote. Only a file that is still as listed here is replaced or removed."""

    format: int = 1
    files: dict[str, str] = {}  # the digest of each


class _Move(NamedTuple):
    source: Path
    destination: Path


def check_folder(folder: Path, names: Collection[str] = (RESULTS_NAME, *_PAGES)) -> None:
    """Refuse a folder that cannot take these files. A command asks before it starts to work."""
    for path in (folder, *(folder / name for name in _SUBFOLDERS)):
        check_writable(path)
    if RESULTS_NAME in names:
        check_output(folder / RESULTS_NAME, RESULTS)
    for path in (folder / name for name in (*names, MANIFEST)):
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Move it, or write elsewhere.")


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """Write `files`, by relative path, and remove the earlier report's figures and tables that remain.

    If anything fails, the folder is left as it was. A second writer waits for the first.
    """
    check_folder(folder, files)
    try:
        with _locked(folder):
            kept = _replace_report(files, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {folder}: {error.strerror or error}. Any earlier one is unchanged."
        ) from error
    for path, new in kept:
        print(
            f"{path} was edited, or was not written by pmubench. It is kept as {new.name}.", file=sys.stderr
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it only once it is closed
                (folder / _LOCK).unlink()


def _replace_report(files: Mapping[str, bytes], folder: Path) -> list[_Move]:
    """Returns how the user's files that were in the way were renamed."""
    ours = _unedited(folder)
    digests = {name: _digest(files[name]) for name in sorted(files) if name != RESULTS_NAME}
    changed = {name: content for name, content in files.items() if not _holds(folder / name, content)}
    in_the_way = [name for name in changed if (folder / name).exists()]
    theirs = [name for name in in_the_way if name not in (*ours, RESULTS_NAME)]
    stale = [name for name in ours if name not in files]
    kept = [_Move(folder / name, _free_name(folder / name)) for name in theirs]
    # The manifest goes last and comes first, so that it covers whatever a killed process leaves.
    old = [name for name in (*in_the_way, *stale, MANIFEST) if name not in theirs]
    new = {MANIFEST: _Manifest(files=digests).model_dump_json(indent=1).encode() + b"\n"} | changed
    _exchange(folder, kept, old, new)
    return kept


def _exchange(folder: Path, kept: list[_Move], old: list[str], new: Mapping[str, bytes]) -> None:
    """Draft every new file, then move all the old ones out, and only then move the new ones in."""
    drafts = folder / _DRAFTS
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir()
    places = {name: Path(os.path.realpath(folder / name)) for name in (*old, *new)}
    leaving = [
        _Move(places[name], drafts / f"old-{n}") for n, name in enumerate(old) if places[name].exists()
    ]
    arriving = [_Move(drafts / f"new-{n}", places[name]) for n, name in enumerate(new)]
    try:
        for move, content in zip(arriving, new.values(), strict=True):
            _draft(move, content)
        _move_all([*kept, *leaving, *arriving])
    except BaseException:
        if not any(move.destination.exists() for move in leaving):  # or they are the only copies
            shutil.rmtree(drafts, ignore_errors=True)
        raise
    shutil.rmtree(drafts, ignore_errors=True)


def _draft(move: _Move, content: bytes) -> None:
    with move.source.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(move.destination, move.source)


def _move_all(moves: list[_Move]) -> None:
    """Make every move, or else take back those that were made."""
    begun = []
    try:
        for move in moves:
            move.destination.parent.mkdir(exist_ok=True)
            begun.append(move)
            shutil.move(move.source, move.destination)
    except BaseException:
        for move in reversed(begun):
            if not move.source.exists():
                shutil.move(move.destination, move.source)
        raise


def _unedited(folder: Path) -> list[str]:
    """The earlier report's files that are still as it wrote them."""
    try:
        listed = _Manifest.model_validate_json((folder / MANIFEST).read_bytes()).files
    except (FileNotFoundError, ValidationError):
        return []
    paths = [path for name in (".", *_SUBFOLDERS) for path in (folder / name).glob("*")]
    found = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    return [name for name in listed if name in found and _digest(found[name].read_bytes()) == listed[name]]


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and _digest(path.read_bytes()) == _digest(content)


def _digest(content: bytes) -> str:
    """The same after git has changed the line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
