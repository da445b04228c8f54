"""Reads a master file and all that it redirects to, and keeps only what defines a circuit.

Nothing that a user wrote reaches the engine as written: each command is parsed, looked up in a list of
those allowed, and written again with full names. So the result names no file and can do nothing else.
"""

import os
import re
from collections import Counter
from pathlib import Path

from pmubench.errors import InputError, known
from pmubench.feeder.opendss import newer_engine
from pmubench.feeder.opendss.properties import Properties
from pmubench.feeder.opendss.script_files import ScriptFiles, find, to_number
from pmubench.feeder.opendss.statements import (
    PROTECTION,
    SOLVE,
    USING_METERS,
    PlacedError,
    Script,
    Statement,
    for_snapshot,
)
from pmubench.feeder.opendss.syntax import (
    Parameter,
    command_lines,
    expanded,
    parameters,
    position,
    printable,
    quoted,
    spelled_out,
    unquoted,
    vocabulary,
)

MOST_NESTING = 32
MOST_LINES = 2_000_000

_ON_ONE_OBJECT = {"open", "close", "enable", "disable"}
_PASSED_ON = USING_METERS | {
    "calcvoltagebases",
    "makebuslist",
    "reprocessbuses",
    "setkvbase",
    "setloadandgenkv",
}
_UNSUPPORTED = {"makeposseq", "rephase"}  # they change the circuit, so skipping them would be wrong
_OPTIONS = {
    *("defaultbasefrequency", "basefrequency", "voltagebases"),
    *("earthmodel", "longlinecorrection", "cktmodel"),
    *("loadmult", "genmult", "year", "%growth", "allocationfactors", "cfactors", "numallociterations"),
    *("keeplist", "reduceoption", "keepload", "zmag"),
}
_SKIPPED_CLASSES = ("fault", "monitor", "fmonitor")


def read_script(master: Path) -> Script:
    reader = _Reader(master)
    reader.read(Path(os.path.realpath(master)), Path(os.path.realpath(master.parent)))
    return reader.finish()


class _Reader:
    """Follows the state that gives later commands their meaning: the folder, the active object, variables."""

    def __init__(self, master: Path) -> None:
        self.master = master
        self.home = self.folder = Path(os.path.realpath(master.parent))
        self.files = ScriptFiles()
        self.open_files: list[Path] = []
        self.lines_read = 0
        self.place = printable(str(master))
        self.statements: list[Statement] = []
        self.variables: dict[str, str] = {}
        self.skipped: dict[str, list[str]] = {}
        self.clear()

    def clear(self) -> None:
        self.statements = [kept for kept in self.statements if kept.kind == "defaultbasefrequency"]
        self.properties = Properties(self.files, self.locate)
        self.coordinates: dict[str, tuple[float, float]] = {}
        self.created: Counter[tuple[str, str]] = Counter()
        self.disarming: dict[str, Statement] = {}
        self.active = ("", "")
        self.duplicates_allowed = False
        self.controls_act = True
        self.in_snapshot_mode = True

    def read(self, path: Path, folder: Path) -> None:
        if path in self.open_files:
            raise InputError(
                f"{path.name} is already being read, so this redirect would never end. Remove it."
            )
        if len(self.open_files) == MOST_NESTING:
            raise InputError(f"Redirects nest deeper than the limit of {MOST_NESTING} files.")
        text = self.files.script(path)
        self.lines_read += text.count("\n")
        if self.lines_read > MOST_LINES:
            raise InputError(
                f"With {path.name}, the feeder passes the limit of {MOST_LINES:,} lines of script."
            )
        shown = printable(str(path.relative_to(self.home) if path.is_relative_to(self.home) else path))
        self.open_files.append(path)
        self.folder = folder
        for number, line in command_lines(text):
            self.place = f"{shown}, line {number}"
            try:
                self.command(line)
            except PlacedError:
                raise
            except (InputError, OSError) as error:
                raise PlacedError(f"{shown}, line {number}: {printable(str(error))}") from None
        self.open_files.pop()

    def command(self, line: str) -> None:
        given = parameters(f"~ {line[1:]}" if line[0] == "~" else line)
        if not given:
            return
        if "@" in line:
            # In `var @a=1` the variable is the name, so only values are filled in.
            given = [(name, expanded(value, self.variables)) for name, value in given]
        (target, word), *rest = given
        if target:  # line.l1.length=2
            owner, _, key = target.rpartition(".")
            self.edit("edit", *(self.object(owner) if owner else self.active), [(key, word), *rest])
            return
        if word.lower() in newer_engine.COMMANDS:
            self.skip(f"the command {word.lower()}")
            return
        verb = vocabulary()["commands"][position("commands", unquoted(word).lower())]
        match verb:
            case "new" | "edit":
                self.edit(verb, *self.object(_first(verb, rest)), rest[1:])
            case "batchedit":
                label = _first(verb, rest)
                self.edit(verb, self.object(label)[0], _pattern(label), rest[1:])
            case "more" | "m" | "~":
                self.edit("edit", *self.active, rest)
            case "select":
                self.object(_first(verb, rest))
            case "redirect" | "compile":
                self.redirect(verb, rest)
            case "set" | "solve":
                self.set_options(rest)
                if verb == "solve" and self.controls_act and self.in_snapshot_mode:
                    self.statements += self.disarming.values()
                    self.keep(SOLVE, "solve")
            case "clear" | "clearall":
                self.clear()
            case "cd":
                self.change_folder(_first(verb, rest))
            case "var":
                self.variables |= dict(rest)
            case "buscoords" | "latlongcoords":
                self.read_coordinates(_first(verb, rest), swap=verb == "latlongcoords")
            case "setbusxy":
                cells = {
                    name[:1] or "bxy"[index]: unquoted(value) for index, (name, value) in enumerate(rest[:3])
                }
                self.place_bus([cells.get(key, "") for key in "bxy"])
            case _:
                self.other_command("allocateloads" if verb == "estimate" else verb, rest)

    def other_command(self, verb: str, given: list[Parameter]) -> None:
        if verb in _UNSUPPORTED:
            raise InputError(f"Cannot apply {verb}. Remove it, or save the changed circuit from OpenDSS.")
        if verb in _ON_ONE_OBJECT:
            kind, name = self.object(_first(verb, given))
            if kind not in _SKIPPED_CLASSES:
                self.keep(f"{verb} {quoted(f'{kind}.{name}')} {_plain(given[1:])}", kind)
        elif verb in _PASSED_ON:
            self.keep(f"{verb} {_plain(given)}", verb)
        else:
            self.skip(f"the command {verb}")

    def object(self, label: str) -> tuple[str, str]:
        """Make `class.name` the active object. With no class given, it is of the last one used."""
        kind, name = label.lower().split(".", 1) if "." in label else (self.active[0], label.lower())
        if not kind or not name:
            raise InputError(f"{label[:60]!r} names no object. Write its class and name, as in line.l1.")
        newer_engine.check_class(kind)
        if kind not in _SKIPPED_CLASSES and (kind not in vocabulary() or kind in ("commands", "options")):
            kind = known("class", kind, ["circuit", *list(vocabulary())[2:], *_SKIPPED_CLASSES])
        self.active = (kind, name)
        return self.active

    def edit(self, verb: str, kind: str, name: str, given: list[Parameter]) -> None:
        if not name:
            raise InputError("This line continues an object, but none has been defined yet.")
        if kind in _SKIPPED_CLASSES:
            if verb == "new":
                self.skip(f"{kind} objects")
            return
        if verb == "new":
            self.created[kind, name] += 1
            if self.duplicates_allowed and self.created[kind, name] > 1 and "enabled" in vocabulary()[kind]:
                kind, name = self.object(f"{kind}.{name}_copy{self.created[kind, name]}")
        label = quoted(f"{kind}.{name}")
        if kind == "circuit":
            kind, name = self.object("vsource.source")
            label = label if verb == "new" else "vsource.source"
        given, skipped = newer_engine.without_newer(kind, given)
        for key in skipped:
            self.skip(f"the {kind} property {key}, which cannot change the solution")
        if skipped and kind in PROTECTION:
            # Without all its settings it could trip at the wrong current.
            self.disarming[kind] = Statement(f"disable {kind}.*", self.place, kind)
        self.keep(f"{verb} {label} {self.properties.text(kind, name, given)}", kind, name * (verb == "new"))

    def redirect(self, verb: str, given: list[Parameter]) -> None:
        path, folder = self.locate(_first(verb, given), ("", ".dss"), _whole(given)), self.folder
        self.read(path, path.parent)
        if verb == "redirect":  # `compile` stays in the file's folder
            self.folder = folder

    def locate(self, name: str, endings: tuple[str, ...] = ("",), unsplit: str = "") -> Path:
        """`unsplit` is the name if it has spaces in it, and the quotes were forgotten."""
        for text in filter(None, (name, unsplit)):
            for folder in (self.folder, self.open_files[-1].parent, self.home):
                if (path := find(text, folder, endings)) and path.is_file():
                    return path
        raise InputError(f"Cannot find the file {unsplit or name} from the folder {self.folder}.")

    def change_folder(self, name: str) -> None:
        if (folder := find(name, self.folder)) and folder.is_dir():
            self.folder = folder
        else:
            self.skip("a change to a folder that does not exist")

    def set_options(self, given: list[Parameter]) -> None:
        for newer in (name for name, _ in given if name in newer_engine.OPTIONS):
            self.skip(f"the option {newer}")
        given = [(name, value) for name, value in given if name not in newer_engine.OPTIONS]
        for option, value in spelled_out("options", given):
            bare = unquoted(value).lower()
            if option in _OPTIONS or (option == "frequency" and to_number(bare) in (50, 60)):
                self.keep(f"set {_plain([(option, value)])}", option)
            elif option == "controlmode":
                self.controls_act = not bare.startswith("o")
            elif option == "mode":
                self.in_snapshot_mode = bare.startswith("s")
                if not self.in_snapshot_mode:
                    self.skip("solution modes other than the snapshot")
            elif option == "allowduplicates":
                self.duplicates_allowed = bare.startswith(("y", "t"))
            elif option == "datapath":
                self.change_folder(unquoted(value))
            elif option in ("object", "element"):
                self.object(bare)
            elif option in ("class", "type"):
                self.active = (bare, "")
            else:
                self.skip(f"the option {option}")

    def read_coordinates(self, name: str, swap: bool) -> None:
        try:
            rows = self.files.rows(self.locate(name), named=True)
        except InputError:
            self.skip(f"the coordinates in {name}, which cannot be read")  # they only serve drawings
            return
        unread = []
        for number, cells in rows:
            placed = self.place_bus([cells[0], *cells[2:0:-1]] if swap else cells)
            is_heading = number == rows[0][0]
            if not placed and not is_heading:
                unread.append(number)
        if unread:
            self.skip(f"the rows of {name} that are not a bus, x and y (the first is line {unread[0]})")

    def place_bus(self, cells: list[str]) -> bool:
        """Whether the cells are a bus, its x and its y."""
        if (
            len(cells) >= 3
            and (x := to_number(cells[1])) is not None
            and (y := to_number(cells[2])) is not None
        ):
            self.coordinates[cells[0].lower()] = (x, y)
            return True
        return False

    def keep(self, text: str, kind: str, name: str = "") -> None:
        self.statements.append(Statement(text.rstrip(" "), self.place, kind, name))

    def skip(self, what: str) -> None:
        self.skipped.setdefault(what, []).append(self.place)

    def finish(self) -> Script:
        if not any(kind == "circuit" for kind, _ in self.created):
            raise InputError(
                f"{printable(str(self.master))} defines no circuit. Give the file that has `new circuit`."
            )
        notes = [
            f"Skipped {what} ({places[0]}{f', and {len(places) - 1} more' * (len(places) > 1)})."
            for what, places in self.skipped.items()
        ]
        statements = for_snapshot(
            [*self.statements, *self.disarming.values()], self.controls_act, printable(self.master.name)
        )
        return Script(statements, self.coordinates, tuple(notes))


def _first(verb: str, given: list[Parameter]) -> str:
    if not given:
        raise InputError(f"{verb} needs a name after it.")
    return unquoted(given[0][1])


def _pattern(label: str) -> str:
    """The regular expression in `class.pattern`. Letter case counts only in its escapes, such as \\D."""
    pattern = label.split(".", 1)[-1]
    return re.sub(r"(\\.)|[^\\]+", lambda match: match[1] or match[0].lower(), pattern)


def _whole(given: list[Parameter]) -> str:
    return " ".join(unquoted(value) for _, value in given) if len(given) > 1 else ""


def _plain(given: list[Parameter]) -> str:
    """The arguments of a command that takes no file. A nested `name=value` could be one."""
    for _, value in given:
        if "=" in value:
            raise InputError(f"{value[:60]} is not supported here. Write the values themselves.")
    return " ".join(f"{name}={value}" if name else value for name, value in given).lower()
