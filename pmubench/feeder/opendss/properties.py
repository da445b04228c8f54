"""An object's properties as the engine may see them: spelt out, with data files read in, and harmless."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder.opendss.script_files import ScriptFiles, to_number
from pmubench.feeder.opendss.syntax import Parameter, calculated, parameters, spelled_out, unquoted

_NATIVE_CODE = {"usermodel": "UserModel", "shaftmodel": "ShaftModel", "dynadll": "DynaDLL"}
_DROPPED = {"debugtrace", "memorymapping", "userdata", "shaftdata", "dynadata", "eventlog"}
_SHAPES = {"loadshape": "mult", "tshape": "temp", "priceshape": "price"}
_TABLES = {
    "xycurve": ("xarray", "yarray"),
    "growthshape": ("year", "mult"),
    "spectrum": ("harmonic", "%mag", "angle"),
}
_PACKED = {"sngfile": "<f4", "dblfile": "<f8"}
_TABLE_FILES = {"csvfile", "pqcsvfile", *_PACKED}
# The engine allocates and indexes by these numbers without checking them.
_COUNTS = {"phases": 32, "nphases": 32, "nconds": 64, "windings": 16, "numsteps": 1000, "seasons": 1000}
_COUNTS |= {"npts": 10**7, "numharm": 10**4, "nvariables": 1000}
_COUNTS |= dict.fromkeys(("wdg", "winding", "tapwinding", "terminal", "monitoredterm", "switchedterm"), 16)
_COUNTS |= {"cond": 64}
_POSITIVE = {"length", "kv", "basekv"}
_NEEDING_CARE = (
    frozenset(_NATIVE_CODE) | _DROPPED | _TABLE_FILES | _POSITIVE | {*_COUNTS, "action", "interval"}
)


@dataclass
class Properties:
    files: ScriptFiles
    locate: Callable[[str], Path]
    _points: dict[str, int] = field(default_factory=dict)  # the declared size of each curve
    _uneven: set[str] = field(default_factory=set)  # shapes whose files give the hour of each point

    def text(self, kind: str, name: str, given: list[Parameter]) -> str:
        words: list[str] = []
        for key, value in spelled_out(kind, given):
            if ".-" in value and key.startswith("bus"):
                raise InputError(
                    f"In {key}={value[:60]}, a node is negative; node numbers start at 0 for ground."
                )
            if key in _NEEDING_CARE or "=" in value:
                words += self._with_care(kind, f"{kind}.{name}", key, value)
            else:
                words.append(f"{key}={value}")
        return " ".join(words).lower()

    def _with_care(self, kind: str, owner: str, key: str, value: str) -> Iterator[str]:
        bare = unquoted(value)
        if key in _NATIVE_CODE and bare.lower() not in ("", "none"):
            raise InputError(
                f"{_NATIVE_CODE[key]}={bare} would load native code, which pmubench never does. "
                "Remove it, and use one of OpenDSS's built-in models."
            )
        if key in _NATIVE_CODE or key in _DROPPED or (key == "action" and _writes(kind, bare)):
            return
        if key in _TABLE_FILES:
            yield from self._table(kind, owner, key, self.locate(bare))
        elif "=" in value:
            yield from self._arrays(kind, owner, {key: self._column(key, bare)})
        else:
            self._check(owner, key, calculated(value))
            yield f"{key}={value}"

    def _check(self, owner: str, key: str, number: float | None) -> None:
        if key in _COUNTS and (number is None or not 1 <= number <= _COUNTS[key]):
            raise InputError(f"{key} must be a whole number from 1 to {_COUNTS[key]:,}.")
        # A later `switch=yes` replaces a length of zero.
        if key in _POSITIVE and number is not None and (number < 0 or (number == 0 and key != "length")):
            raise InputError(f"{key} must be above zero.")
        if key in ("npts", "numharm") and number:
            self._points[owner] = int(number)
        if key == "interval":
            (self._uneven.add if number == 0 else self._uneven.discard)(owner)

    def _column(self, key: str, reference: str) -> np.ndarray:
        """The numbers behind `(file=name, column=2, header=yes)`, `(sngfile=name)` or `(dblfile=name)`."""
        (way, name), *rest = parameters(reference) or [("", "")]
        for packed, dtype in _PACKED.items():
            if way and packed.startswith(way):
                return self.files.binary(self.locate(unquoted(name)), dtype, 1)[:, 0]
        if way != "file":
            raise InputError(f"Cannot read {key}=({reference[:60]}). Is a closing bracket or quote missing?")
        options = {option[:1]: unquoted(value).lower() for option, value in rest}
        column = to_number(options.get("c", "1"))
        if column is None or column < 1:
            raise InputError(f"The column in {key}=({reference[:60]}) must be a number from 1 up.")
        header = options.get("h", "no").startswith(("y", "t"))
        wanted = range(int(column) - 1, int(column))
        return self.files.numbers(self.locate(unquoted(name)), wanted, header)[:, 0]

    def _table(self, kind: str, owner: str, key: str, path: Path) -> Iterator[str]:
        if kind in _SHAPES:
            values = ("mult", "qmult") if key == "pqcsvfile" else (_SHAPES[kind],)
            columns = ("hour", *values) if owner in self._uneven else values
        else:
            columns = _TABLES[kind]
        if key in _PACKED:
            table = self.files.binary(path, _PACKED[key], len(columns))
        else:
            table = self.files.numbers(path, range(len(columns)))
        return self._arrays(kind, owner, dict(zip(columns, table.T, strict=True)))

    def _arrays(self, kind: str, owner: str, arrays: dict[str, np.ndarray]) -> Iterator[str]:
        for key, values in arrays.items():
            if not len(values) or not np.isfinite(values).all():
                raise InputError(f"The file for {key} is empty, or holds something other than numbers.")
            if (kind in _SHAPES or kind in _TABLES) and key != "points":
                # The engine shortens a curve to its file, where it would pad a written list with zeros.
                count = self._points[owner] = min(len(values), self._points.get(owner, len(values)))
                values = values[:count]
                yield f"{'numharm' if kind == 'spectrum' else 'npts'}={count}"
            yield f"{key}=[{' '.join(map(repr, values.tolist()))}]"


def _writes(kind: str, action: str) -> bool:
    """Whether `action=` saves a file. On a switch or protective device it sets the state."""
    return kind == "energymeter" or (kind in _SHAPES and not action.lower().startswith("n"))
