"""The kinds of file that users have pmubench write: how each is named, and how an earlier one is known."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

_OPENING_BYTES = 2**20

Recogniser = Callable[[Path], bool]


@dataclass(frozen=True)
class FileKind:
    name: str  # as messages put it: "model file"
    endings: tuple[str, ...]  # in lower case; "" allows a name that has none
    recognises: Recogniser  # whether an existing file is of this kind

    def describes(self, path: Path) -> bool:
        """A file that cannot be read as one is not of this kind."""
        try:
            return self.recognises(path)
        except (OSError, ValueError, RuntimeError, BadZipFile):
            return False


def starting_with(pattern: str) -> Recogniser:
    """For a text file whose start matches a regular expression, such as a table with our headings."""

    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return re.match(pattern, file.read(_OPENING_BYTES)) is not None

    return recognises


def json_with(*keys: str, without: str | None = None) -> Recogniser:
    """For a JSON object that has all of these keys."""

    def recognises(path: Path) -> bool:
        content = json.loads(path.read_bytes())
        return isinstance(content, dict) and set(keys) <= set(content) and without not in content

    return recognises


def _hdf5_of(kind: str) -> Recogniser:
    def recognises(path: Path) -> bool:
        import h5py

        with h5py.File(path, "r", locking=False) as file:
            return str(file.attrs.get("kind")) == kind

    return recognises


def _npz_with(*arrays: str) -> Recogniser:
    def recognises(path: Path) -> bool:
        with ZipFile(path) as archive:
            return {f"{name}.npy" for name in arrays} <= set(archive.namelist())

    return recognises


EVENTS = FileKind("events file", (".h5", ".hdf5", ""), _hdf5_of("events"))
MODEL = FileKind("model file", (".h5", ".hdf5", ""), _hdf5_of("model"))
ARRAY_DATA_SET = FileKind("data set", (".npz",), _npz_with("format", "channels", "before", "during"))
GRAPH = FileKind("graph", (".npz",), _npz_with("format", "digest", "lines", "impedance"))
DATA_CARD = FileKind("data card", (".md",), starting_with(r"# The pmubench task \S+\n"))
TASK = FileKind("task file", (".toml",), starting_with(r'format = \d+\nname = ".*"\ndigest = '))
TABLE_DATA_SET = FileKind("data set", (".csv",), starting_with(r"line,fault_type,position,.*\.before\.re"))
SIMULATED_RECORDING = FileKind(
    "simulated recording", (".csv", ""), starting_with(r"time \(s\),.* magnitude \(V\),.*\n0,")
)
RESULTS = FileKind("results file", (".json", ""), json_with("format", "provenance", "runs"))
BASELINE = FileKind("baseline", (".json", ""), json_with("format", "runs", "failures", without="provenance"))
PLACEMENT = FileKind("placement", (".json",), json_with("format", "method", "buses", "indistinguishable"))
