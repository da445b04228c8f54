"""`pmubench train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.errors import InputError
from pmubench.name_lists import as_typed, with_files_read

if TYPE_CHECKING:
    from pmubench.evaluation.records import Evaluation
    from pmubench.feeder import Feeder
    from pmubench.locators.model import Model
    from pmubench.simulation import Events


def train(
    source: Annotated[
        str,
        Argument(metavar="FEEDER", help="ieee34, ieee123, an OpenDSS master file, or an events file (.h5)."),
    ],
    more_buses: shared.MoreBuses = None,
    buses: shared.SensorNames = None,
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="The sensors of a plan from `place`: its JSON or CSV.")
    ] = None,
    locator: shared.OneLocator = None,
    conditions: shared.OneConditions = None,
    seed: shared.OneSeed = None,
    faults: shared.FaultCount = None,
    split: shared.SplitName = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    states: Annotated[
        list[str] | None,
        Option("--state", metavar="TEXT", help='Also cover this state: "open sw3 close sw7". Repeatable.'),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The model file.")] = shared.DEFAULT_OUT / "model.h5",
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Train a locator for PMUs at the substation and --buses, and save it as one model file."""
    from h5py import is_hdf5

    from pmubench.feeder import load_feeder
    from pmubench.file_kinds import MODEL
    from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, build_locator
    from pmubench.locators.model import require_storable, write_model
    from pmubench.storage import check_output
    from pmubench.study.algorithms import Algorithm
    from pmubench.study.evaluating import evaluate_model, split_named
    from pmubench.study.other_states import switched_feeders
    from pmubench.study.simulating import cached_events
    from pmubench.study.training import taught_among, taught_events, train_on, with_states

    file, part = shared.output_file(out, "model.h5"), split_named(split or "test")
    check_output(file, MODEL)
    if plan:
        buses = [*with_files_read([f"@{plan / 'placement.json' if plan.is_dir() else plan}"]), *(buses or ())]
    if not (buses or more_buses) and LOCATORS.name((locator or DEFAULT_LOCATOR).split(",")[0]) != "takagi":
        raise InputError("Name the PMUs' buses, as in --buses 848,850,854. `pmubench place` chooses them.")
    with shared.working(jobs):
        algorithm = Algorithm.of(LOCATORS, locator or DEFAULT_LOCATOR)
        require_storable(algorithm.name, build_locator(algorithm.load(LOCATORS), **algorithm.options))
        if source.lower().endswith(".h5") or is_hdf5(source):
            if seed is not None or any((conditions, faults, substation, secondaries, open, close, states)):
                raise InputError(
                    "An events file has its own conditions, seed, faults, substation and switches. "
                    "Give those options to `pmubench simulate`, or train on the feeder itself."
                )
            parts, switched = _read_parts(Path(source), buses, more_buses), []
            taught, scored = taught_among(parts, part), parts[part]
        else:
            feeder = load_feeder(
                source, substation, secondaries=secondaries, open=open or (), close=close or ()
            )
            sensors, switched = _installed(feeder, buses, more_buses), switched_feeders(feeder, states or ())
            drawn = shared.drawn_conditions(conditions, faults)
            taught = taught_events(algorithm, feeder, sensors, drawn, seed or 0, part)
            scored = cached_events(feeder, drawn, seed or 0, part, sensors)
        model = with_states(train_on(algorithm, *taught.values()), algorithm, switched)
        write_model(file, model)
        tested = evaluate_model(model, algorithm, scored, taught)
    if json:
        shared.print_json({"model": file, **dict(tested)})
    else:
        _show(tested, file)
        _show_states(model)


def _installed(feeder: "Feeder", buses: list[str] | None, more_buses: list[str] | None) -> tuple[str, ...]:
    from pmubench.sensors import Layout

    return Layout.installed(feeder, shared.named_sensors(feeder, buses, more_buses)).names


def _read_parts(file: Path, buses: list[str] | None, more_buses: list[str] | None) -> dict[str, "Events"]:
    from pmubench.simulation import PARTS
    from pmubench.simulation.events_file import read_events

    held = read_events(file)
    if missing := [part for part in PARTS if part not in held]:
        raise InputError(f"{file} has no {' or '.join(missing)} faults. Make it with `pmubench simulate`.")
    sensors = _installed(held["train"].feeder, buses, more_buses)
    return {part: held[part].at_buses(sensors) for part in PARTS}


def _show(tested: "Evaluation", file: Path) -> None:
    from pmubench.evaluation.ranking import accuracy_interval
    from pmubench.evaluation.statistics import interval_in_words

    interval, crew = interval_in_words(accuracy_interval(tested)), tested.crew
    print(f"Saved the {tested.locator} locator for {tested.feeder} to {file}")
    print(f"Sensors: {as_typed(tested.buses)}")
    faults = f"{tested.location.total:,} simulated {tested.faults_in_words}"
    print(f"On {faults} under {tested.conditions} conditions:")
    print(f"  line {tested.location.accuracy:.2%} (95% interval {interval}), top 3 {crew.top_3:.2%}")
    if crew.patrol_mean_metres is not None:
        print(
            f"  patrol until the fault is reached: mean {crew.patrol_mean_metres:,.0f} m, "
            f"90th percentile {crew.patrol_p90_metres:,.0f} m"
        )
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


def _show_states(model: "Model") -> None:
    from pmubench.locators.states import state_name

    if model.other_states:
        print(f"Those figures are for the first state, {state_name(model.feeder)}. The model also covers:")
    for state in model.other_states:
        lost = [sensor for sensor in model.buses if sensor not in state.buses]
        print(f"  {state_name(state.feeder)}" + (f" (without the sensors {as_typed(lost)})" if lost else ""))
