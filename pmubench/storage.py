"""Writing files so that a failure loses nothing, and HDF5 files that say what they hold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from platformdirs import user_cache_path

from pmubench.errors import InputError

if TYPE_CHECKING:
    import h5py


def cache_folder() -> Path:
    return Path(os.environ.get("PMUBENCH_CACHE") or user_cache_path("pmubench")).expanduser()


def as_text(cell: str) -> str:
    """For a CSV file. A spreadsheet runs a cell that starts like a formula, unless an apostrophe is first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to. It replaces `path` only if the block finishes."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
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
    with atomic(path) as temporary:
        with h5py.File(image, "w", libver="v110") as file:
            file.attrs["kind"] = kind
            file.attrs["format"] = format
            yield file
        temporary.write_bytes(image.getbuffer())


@contextmanager
def reading(path: str | os.PathLike[str], kind: str, newest_format: int) -> Iterator["h5py.File"]:
    """An HDF5 file of that kind. Damage that the block runs into is reported as an `InputError` too."""
    import h5py

    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not a pmubench {kind} file, or it is truncated or damaged.")
        with h5py.File(path, "r", locking=False) as file:
            found = file.attrs.get("kind")
            if found != kind:
                what = f"a pmubench {found} file" if found else "not a pmubench file"
                raise InputError(f"{path} is {what}. Give a pmubench {kind} file.")
            if file.attrs["format"] > newest_format:
                raise InputError(
                    f"{path} has {kind} format {file.attrs['format']}, and this pmubench reads up to "
                    f"{newest_format}. Upgrade pmubench, or make the file again."
                )
            yield file
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"Cannot read {path}: permission denied.") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise InputError(
            f"{path} is truncated or damaged, or is not a pmubench {kind} file ({error}). "
            "Copy or make it again."
        ) from error
