"""`pmubench train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.errors import InputError

if TYPE_CHECKING:
    from pmubench.evaluation.records import Evaluation
    from pmubench.simulation import Events


def train(
    source: Annotated[
        str,
        Argument(metavar="FEEDER", help="ieee34, ieee123, an OpenDSS master file, or an events file (.h5)."),
    ],
    more_buses: shared.MoreBuses = None,
    buses: shared.Buses = None,
    locator: shared.OneLocator = None,
    conditions: shared.OneConditions = None,
    seed: shared.OneSeed = None,
    faults: shared.FaultCount = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    out: Annotated[Path, Option(metavar="FILE", help="The model file.")] = shared.DEFAULT_OUT / "model.h5",
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Train a locator for PMUs at the substation and --buses, and save it as one model file."""
    from h5py import is_hdf5

    from pmubench.feeder import load_feeder
    from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, build_locator
    from pmubench.locators.model import require_storable, write_model
    from pmubench.sensors import Layout
    from pmubench.study.choices import choose
    from pmubench.study.testing import assess
    from pmubench.study.training import events_for, train_on

    file = shared.output_file(out, "model.h5", source)
    if file.is_file() and file.suffix.lower() != ".h5" and not is_hdf5(file):
        raise InputError(f"--out {file} would replace a file that is no model. Give a name such as model.h5.")
    if not (pmus := shared.bus_list([*(buses or ()), *(more_buses or ())])):
        raise InputError("Name the PMUs' buses, as in --buses 848,850,854. `pmubench place` chooses them.")
    with shared.working(jobs):
        choice = choose(LOCATORS, shared.only("locator", locator, DEFAULT_LOCATOR))
        require_storable(choice.name, build_locator(choice.load(LOCATORS), **choice.options))
        if source.lower().endswith(".h5") or is_hdf5(source):
            if secondaries or any((conditions, seed, faults, substation)):
                raise InputError(
                    "An events file has its own conditions, seed, faults and substation. "
                    "Give those options to `pmubench simulate`."
                )
            parts = _read_parts(Path(source), pmus)
        else:
            feeder = load_feeder(source, substation, secondaries=secondaries)
            drawn, ordered = shared.drawn_conditions(conditions, faults), Layout.installed(feeder, pmus).names
            parts = events_for(choice, feeder, ordered, drawn, shared.only("seed", seed, 0))
        model = train_on(choice, parts["train"], parts["validation"])
        write_model(file, model)
        tested = assess(model, choice, parts)
    if json:
        shared.print_json({"model": file, **dict(tested)})
    else:
        _show(tested, file)


def _read_parts(file: Path, buses: list[str]) -> dict[str, "Events"]:
    from pmubench.sensors import Layout
    from pmubench.simulation import PARTS
    from pmubench.simulation.events_file import read_events

    held = read_events(file)
    if missing := [part for part in PARTS if part not in held]:
        raise InputError(f"{file} has no {' or '.join(missing)} faults. Make it with `pmubench simulate`.")
    return {part: held[part].at_buses(Layout.installed(held[part].feeder, buses).names) for part in PARTS}


def _show(tested: "Evaluation", file: Path) -> None:
    (low, high), crew = tested.location.interval, tested.crew
    print(f"Saved the {tested.locator} locator for {tested.feeder}, PMUs {','.join(tested.buses)}, to {file}")
    print(f"On {tested.location.total:,} simulated test faults under {tested.conditions} conditions:")
    print(f"  line {tested.location.accuracy:.2%} ({low:.2%} to {high:.2%}), top 3 {crew.top_3:.2%}")
    print(f"  type {tested.fault_type.accuracy:.2%}")
    if crew.unanswered:
        print(f"  {crew.unanswered:,} were too faint for these PMUs or fitted no line, and count as wrong")
    if crew.median_metres is not None:
        print(
            f"  distance error of those located: median {crew.median_metres:,.0f} m, "
            f"95th percentile {crew.p95_metres:,.0f} m"
        )
    if unsolved := sum(tested.unsolved.values()):
        print(f"{unsolved:,} faults did not converge, and were left out.")
