"""The options and the output that commands have in common."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pmubench.name_lists import split_names, with_files_read

if TYPE_CHECKING:
    from pmubench.feeder import Feeder
    from pmubench.simulation import Conditions
    from pmubench.study.results import Results

DEFAULT_OUT = Path("pmubench-out")

_CONDITIONS_HELP = "utility (default), field, ideal, or a TOML file."


def _list_option(*spellings: str, help: str) -> Any:
    """Its value is a list of entries, each of which may hold several names: see `split_names`."""
    return Option(*spellings, metavar="NAMES", callback=with_files_read, help=f"{help}; or @FILE.")


FeederName = Annotated[str, Argument(metavar="FEEDER", help="ieee34, ieee123, or an OpenDSS master file.")]
Substation = Annotated[str | None, Option(metavar="BUS", help="The substation bus, if the guess is wrong.")]
Secondaries = Annotated[
    bool, Option("--secondaries", help="Also fault, and allow PMUs on, low-voltage lines.")
]
FaultCount = Annotated[
    int | None, Option("--faults", metavar="N", help="Training, validation and test faults together.")
]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method", metavar="NAME", help="A method or module:name, with options: fsnr-svm,C=500. Repeatable."
    ),
]
Locators = Annotated[
    list[str] | None,
    Option(
        "--locator", metavar="NAME", help="A locator or module:name, with options: cnn,epochs=5. Repeatable."
    ),
]
ConditionsNames = Annotated[
    list[str] | None, Option("--conditions", metavar="NAME", help=f"{_CONDITIONS_HELP} Repeatable.")
]
Seeds = Annotated[list[int] | None, Option("--seed", metavar="N", help="Fixes every result. Repeatable.")]
Budget = Annotated[int | None, Option(metavar="N", help="The number of PMUs, the substation's included.")]
SplitName = Annotated[
    str | None,
    Option(metavar="PART", help="test (default), or validation: to tune without meeting a test fault."),
]
SensorNames = Annotated[
    list[str] | None,
    _list_option("--buses", "--sensors", help="The sensors: 848,850,recloser@l16,meter@822,fci@l8"),
]
# `--buses 848 850` leaves 850 here.
MoreBuses = Annotated[list[str] | None, Argument(hidden=True, metavar="")]
OneLocator = Annotated[
    str | None, Option(metavar="NAME", help="model-based (default), or another with options: cnn,epochs=5.")
]
OneConditions = Annotated[str | None, Option(metavar="NAME", help=_CONDITIONS_HELP)]
OneSeed = Annotated[
    int | None, Option(metavar="N", min=0, max=2**32 - 1, help="Fixes every result. Default: 0.")
]
Require = Annotated[
    list[str] | None, _list_option("--require", help="Sensors that are already owned: 848,recloser@l16")
]
Only = Annotated[
    list[str] | None, _list_option("--only", help="The only sites allowed: three-phase, names, or 8*")
]
Forbid = Annotated[list[str] | None, _list_option("--forbid", help="Sites not allowed: names, or 8*")]
Open = Annotated[list[str] | None, _list_option("--open", help="Switches to open: sw3,sw4")]
Close = Annotated[list[str] | None, _list_option("--close", help="Switches to close: sw7,sw8")]
TargetShare = Annotated[
    float | None, Option(metavar="SHARE", help="Find the fewest PMUs that locate this share of faults: 0.95.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for results.json and the reports.")]
Jobs = Annotated[int | None, Option(metavar="N", min=1, help="Cores to use. Default: all.")]
Json = Annotated[bool, Option("--json", help="Put only JSON on standard output.")]


@contextmanager
def working(jobs: int | None = None) -> Iterator[None]:
    """Around a command's computation: progress bars, the core limit, and stray prints to standard error."""
    from pmubench import progress, workers

    with redirect_stdout(sys.stderr), progress.shown(), workers.using_cores(jobs):
        yield


def print_json(value: object) -> None:
    """Print plain data or pydantic records."""
    from pydantic_core import to_jsonable_python

    from pmubench.study.results import readable_json

    print(readable_json(to_jsonable_python(value, inf_nan_mode="null")))


def check_folder(out: Path) -> None:
    """Refuse a folder that cannot be written before the work, not after it."""
    from pmubench.report import folder

    folder.check_folder(out)


def publish(results: "Results", out: Path) -> None:
    """Write results.json and the reports."""
    from pmubench.report import write_results_and_report

    write_results_and_report(results, out)
    print(f"Wrote report.md, report.html and results.json to {out}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> None:
    from tabulate import tabulate

    print(tabulate(rows, headers, disable_numparse=True))


def output_file(out: Path, name: str) -> Path:
    """`out`, or `name` inside it if it is a folder."""
    return out / name if out.is_dir() else out


def drawn_conditions(name: str | None, faults: int | None) -> "Conditions":
    from pmubench.study.definition import Study

    return Study.of(feeders=[""], conditions=name, faults=faults).drawn_conditions()[0]


def named_sensors(feeder: "Feeder", typed: Sequence[str] | None, more: Sequence[str] | None) -> list[str]:
    """Those of `SensorNames` and `MoreBuses` together."""
    *earlier, last = typed or [""]
    rejoined = " ".join([last, *with_files_read(more)])  # a shell splits an unquoted `--buses pole 7`
    return split_names([*earlier, rejoined], (*feeder.buses, *feeder.lines))
