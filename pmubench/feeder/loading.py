"""`load_feeder`: from a name or a master file to a `Feeder`."""

from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from pmubench.errors import InputError, listed
from pmubench.feeder.opendss.options import FeederOptions, SwitchNames, switch_names
from pmubench.feeder.opendss.script import read_script
from pmubench.feeder.opendss.statements import PlacedError, Statement
from pmubench.feeder.record import Feeder
from pmubench.storage import cache_folder, reading, writing

# The PMU budget and the number of faults that Khattak and Choudhry use on each.
BUNDLED = {"ieee34": (5, 60_000), "ieee123": (9, 80_000)}

_PACKAGE = Path(__file__).parent


def load_feeder(
    name_or_path: str | PathLike[str],
    substation: str | None = None,
    *,
    secondaries: bool = False,
    open: SwitchNames = (),
    close: SwitchNames = (),
) -> Feeder:
    """Read and solve "ieee34", "ieee123", or the OpenDSS master file at a path.

    `substation` names the bus at the head of the feeder, which is otherwise the one that its first lines
    leave. With `secondaries`, low-voltage lines behind service transformers are faulted too. `open` and
    `close` name switches: lines, or the fuses, reclosers, relays and switch controls that operate them.
    """
    feeder, problem = examine_feeder(
        name_or_path, substation, secondaries=secondaries, open=open, close=close
    )
    if problem:
        raise InputError(f"{name_or_path}: {problem}")
    return feeder


def examine_feeder(
    name_or_path: str | PathLike[str],
    substation: str | None = None,
    *,
    secondaries: bool = False,
    open: SwitchNames = (),
    close: SwitchNames = (),
) -> tuple[Feeder, str | None]:
    """The feeder, and why its power flow has no solution. If there is a why, its voltages mean nothing."""
    path = master_file(name_or_path)
    budget, faults = BUNDLED.get(str(name_or_path).lower(), (None, None))
    script = read_script(path)
    commands = "\n".join(statement.text for statement in script.statements)
    substation = None if substation is None else str(substation)
    options = FeederOptions(substation, secondaries, switch_names(open), switch_names(close))
    entry = cache_folder() / "feeders" / f"{_digest(commands, options, _code())}.h5"
    try:
        feeder, problem = _solved(entry, script.statements, options, trusted=budget is not None)
    except PlacedError:
        raise
    except InputError as error:
        raise InputError(f"{name_or_path}: {error}") from None
    name = _name(path)
    coordinates = {bus: script.coordinates[bus] for bus in feeder.buses if bus in script.coordinates}
    switching = [(feeder.opened, feeder.closed)] if feeder.opened or feeder.closed else []
    return replace(
        feeder,
        name=name,
        digest=_digest(name, commands, feeder.substation, secondaries, coordinates, budget, *switching),
        coordinates=coordinates,
        notes=script.notes,
        default_budget=budget,
        default_faults=faults,
    ), problem


def master_file(name_or_path: str | PathLike[str]) -> Path:
    """The master file of a bundled feeder, or the path given."""
    name = str(name_or_path).lower()
    if name in BUNDLED:
        return _PACKAGE / "bundled" / f"{name}.dss"
    path = Path(name_or_path)
    with suppress(OSError, ValueError, RuntimeError):
        path = path.expanduser()
        if path.is_file():
            return path
    scripts = []
    with suppress(OSError, ValueError):
        folder = path if path.is_dir() else path.parent
        scripts = sorted(str(file) for file in folder.iterdir() if file.suffix.lower() == ".dss")
    masters = [file for file in scripts if "master" in Path(file).name.lower()]
    close = get_close_matches(str(path), [*BUNDLED, *(masters or scripts)], cutoff=0.7)
    hint = f" Did you mean {listed(close)}?" if close else ""
    raise InputError(
        f"Unknown feeder {str(name_or_path)!r}.{hint} "
        f"Give {', '.join(BUNDLED)}, or the path of an OpenDSS master file."
    )


def _solved(
    entry: Path, statements: tuple[Statement, ...], options: FeederOptions, trusted: bool
) -> tuple[Feeder, str | None]:
    """From the cache if it is there and whole, so that a rerun never loads OpenDSS."""
    from pmubench.feeder.feeder_file import read_feeder, write_feeder

    with suppress(InputError), reading(entry, "feeder", 1) as file:
        return read_feeder(file), None
    if trusted:
        from pmubench.feeder.opendss.first_solve import try_script

        feeder, problem = try_script(statements, options, announce=lambda _: None)
    else:
        from pmubench.feeder.opendss.isolation import try_in_child

        feeder, problem = try_in_child(statements, options)
    if problem is None:
        with suppress(InputError), writing(entry, "feeder", 1) as file:
            write_feeder(file, feeder)
    return feeder, problem


def _name(path: Path) -> str:
    """The file's name, or its folder's where the file is only called Master."""
    generic = path.stem.lower() in ("master", "main", "run")
    return ((generic and path.resolve().parent.name) or path.stem).lower()


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()


@cache
def _code() -> str:
    """Of the code and the engine that turn a script into a feeder."""
    sources = [file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py"))]
    return _digest(sources, version("dss-python-backend"))
