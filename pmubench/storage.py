"""Writing files so that nothing of the user's is lost, and HDF5 files that say what they hold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from platformdirs import user_cache_path

from pmubench.errors import InputError
from pmubench.file_kinds import EVENTS, MODEL, FileKind

if TYPE_CHECKING:
    import h5py

_USERS_HDF5_FILES = {"events": EVENTS, "model": MODEL}  # any other kind is an entry of the cache


def cache_folder() -> Path:
    return Path(os.environ.get("PMUBENCH_CACHE") or user_cache_path("pmubench")).expanduser()


def as_text(cell: str) -> str:
    """For a CSV file. A spreadsheet runs a cell that starts like a formula, unless an apostrophe is first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def check_output(path: str | os.PathLike[str], *kinds: FileKind) -> FileKind:
    """The first of the kinds that the name's ending picks, if such a file may be written there.

    Only an empty file, or an earlier one of that kind, is ever replaced. So an input never is.
    A command asks before it starts to work.
    """
    target = Path(os.path.realpath(path))
    _check_not_special(target, path)
    kind = next((kind for kind in kinds if Path(path).suffix.lower() in kind.endings), None)
    if kind is None:
        usual = [kind.endings[0] for kind in kinds]
        others = [ending for kind in kinds for ending in kind.endings[1:] if ending]
        endings = " or ".join(dict.fromkeys(usual + others))
        also = ", and would replace an input file or your own work" if target.exists() else ""
        raise InputError(f"Cannot write {path}: its ending is not {endings}{also}. Give such a name.")
    if target.exists() and target.stat().st_size and not kind.describes(target):
        raise InputError(
            f"Cannot write {path}: the file there is no {kind.name} from pmubench, and may be an input file "
            "or your own work. Move it, or write somewhere else."
        )
    check_writable(target.parent)
    return kind


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither written nor made."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is a file, not a writable folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another.")


@contextmanager
def atomic(path: str | os.PathLike[str], kind: FileKind | None = None) -> Iterator[Path]:
    """A temporary path to write to. It replaces `path` only if the block finishes.

    Give the `kind` wherever a user named the path: it is then checked as by `check_output`.
    """
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        _check_not_special(target, path)
        if kind:
            check_output(path, kind)
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def writing(path: str | os.PathLike[str], kind: str, format: int) -> Iterator["h5py.File"]:
    """A new HDF5 file, stamped with its kind ("events", "model") and format number, written atomically."""
    import h5py

    # Built in memory, because HDF5 ignores some failed writes and crashes after others.
    image = BytesIO()
    with atomic(path, _USERS_HDF5_FILES.get(kind)) as temporary:
        with h5py.File(image, "w", libver="v110") as file:
            file.attrs["kind"] = kind
            file.attrs["format"] = format
            yield file
        temporary.write_bytes(image.getbuffer())


@contextmanager
def reading(path: str | os.PathLike[str], kind: str, newest_format: int) -> Iterator["h5py.File"]:
    """An HDF5 file of that kind, all of whose contents lie within it.

    Damage that the block runs into is reported as an `InputError` too. Any other error passes as it is.
    """
    import h5py

    from pmubench.hdf5_checks import check_self_contained, shows_damage

    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"Cannot read {path}: permission denied.")
    try:
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not a pmubench {kind} file, or it is truncated or damaged.")
        with h5py.File(path, "r", locking=False) as file:
            _check_stamp(file, kind, newest_format)
            check_self_contained(file)
            yield file
    except Exception as error:
        if not shows_damage(error):
            raise
        raise InputError(
            f"{path} is truncated or damaged, or is not a pmubench {kind} file ({error}). "
            "Copy or make it again."
        ) from error


def _check_stamp(file: "h5py.File", kind: str, newest_format: int) -> None:
    found = file.attrs.get("kind")
    if found != kind:
        what = f"a pmubench {found} file" if found else "not a pmubench file"
        raise InputError(f"{file.filename} is {what}. Give a pmubench {kind} file.")
    if file.attrs["format"] > newest_format:
        raise InputError(
            f"{file.filename} has {kind} format {file.attrs['format']}, and this pmubench reads up to "
            f"{newest_format}. Upgrade pmubench, or make the file again."
        )


def _check_not_special(target: Path, typed: str | os.PathLike[str]) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {typed}: it is a folder or a device. Give the name of a file.")
