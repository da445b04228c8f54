"""`load_feeder`: from a name or a master file to a `Feeder`."""

from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from hashlib import sha256
from os import PathLike
from pathlib import Path

from pmubench.cache import cached_file
from pmubench.errors import InputError, listed
from pmubench.feeder.opendss.engine_threads import ready_on_this_thread
from pmubench.feeder.opendss.isolation import try_in_child
from pmubench.feeder.opendss.options import FeederOptions, SwitchNames, switch_names
from pmubench.feeder.opendss.script import read_script
from pmubench.feeder.opendss.statements import PlacedError, Statement
from pmubench.feeder.opendss.syntax import printable
from pmubench.feeder.record import Feeder
from pmubench.storage import reading, writing

# The PMU budget and the number of faults that Khattak and Choudhry use on each.
BUNDLED = {"ieee34": (5, 60_000), "ieee123": (9, 80_000)}

_PACKAGE = Path(__file__).parent

_Examined = tuple[Feeder, str | None]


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
        raise InputError(printable(f"{name_or_path}: {problem}"))
    return feeder


def examine_feeder(
    name_or_path: str | PathLike[str],
    substation: str | None = None,
    *,
    secondaries: bool = False,
    open: SwitchNames = (),
    close: SwitchNames = (),
) -> tuple[Feeder, str | None]:
    """The feeder, and what is wrong with its base case. If anything is, its voltages mean nothing."""
    path = master_file(name_or_path)
    budget, faults = BUNDLED.get(str(name_or_path).lower(), (None, None))
    script = read_script(path)
    substation = None if substation is None else str(substation)
    options = FeederOptions(substation, secondaries, switch_names(open), switch_names(close))
    try:
        feeder, problem = _solved(script.statements, options, trusted=budget is not None)
    except PlacedError:
        raise
    except InputError as error:
        raise InputError(printable(f"{name_or_path}: {error}")) from None
    name = printable(_name(path))
    commands = "\n".join(statement.text for statement in script.statements)
    coordinates = {bus: script.coordinates[bus] for bus in feeder.buses if bus in script.coordinates}
    switching = [(feeder.opened, feeder.closed)] if feeder.opened or feeder.closed else []
    return replace(
        feeder,
        name=name,
        digest=_digest(name, commands, feeder.substation, secondaries, coordinates, budget, *switching),
        coordinates=coordinates,
        notes=feeder.notes + script.notes,
        default_budget=budget,
        default_faults=faults,
    ), problem


def switched(feeder: Feeder, *, open: SwitchNames = (), close: SwitchNames = ()) -> Feeder:
    """The feeder with more switches opened and closed, named as for `load_feeder`. It reads no file."""
    options = FeederOptions(feeder.substation, feeder.secondaries, switch_names(open), switch_names(close))
    if not options.open and not options.close:
        return feeder
    statements = tuple(Statement(text, feeder.name, text.split()[0]) for text in feeder.script.split("\n"))
    changed, problem = _solved(statements, options, trusted=False)
    if problem:
        raise InputError(f"{feeder.name}, once switched: {problem}")
    return replace(
        changed,
        name=feeder.name,
        digest=_digest(feeder.digest, changed.opened, changed.closed),
        opened=tuple(sorted({*feeder.opened, *changed.opened}.difference(changed.closed))),
        closed=tuple(sorted({*feeder.closed, *changed.closed}.difference(changed.opened))),
        coordinates={bus: feeder.coordinates[bus] for bus in changed.buses if bus in feeder.coordinates},
        profiles=feeder.profiles,  # the script has lost its long load shapes
        default_budget=feeder.default_budget,
        default_faults=feeder.default_faults,
    )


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
    hint = f" Did you mean {printable(listed(close))}?" if close else ""
    with suppress(OSError):
        if Path(f"{path}.toml").is_file():
            hint = f" To run the study or task in {printable(str(path))}.toml, write its ending too."
    raise InputError(
        f"Unknown feeder {str(name_or_path)!r}.{hint} "
        f"Give {', '.join(BUNDLED)}, or the path of an OpenDSS master file."
    )


def _solved(statements: tuple[Statement, ...], options: FeederOptions, trusted: bool) -> _Examined:
    """From the cache if it is there, so that a rerun never loads OpenDSS."""

    def solve(_scratch: Path | None) -> _Examined:
        if not (trusted and ready_on_this_thread()):
            return try_in_child(statements, options)
        from pmubench.feeder.opendss.first_solve import try_script

        return try_script(statements, options, announce=lambda _: None)

    key = ([statement.text for statement in statements], options)
    return cached_file("feeders", key, make=solve, write=_write_entry, read=_read_entry)


def _write_entry(path: Path, examined: _Examined) -> None:
    from pmubench.feeder.feeder_file import write_feeder

    feeder, problem = examined
    with writing(path, "feeder", 1) as file:
        write_feeder(file, feeder)
        file.attrs["problem"] = problem or ""


def _read_entry(path: Path) -> _Examined:
    from pmubench.feeder.feeder_file import read_feeder

    with reading(path, "feeder", 1) as file:
        return read_feeder(file), file.attrs["problem"] or None


def _name(path: Path) -> str:
    """The file's name, or its folder's where the file is only called Master."""
    generic = path.stem.lower() in ("master", "main", "run")
    return ((generic and path.resolve().parent.name) or path.stem).lower()


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()
