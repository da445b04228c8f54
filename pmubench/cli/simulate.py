"""`pmubench simulate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pmubench.cli import shared
from pmubench.errors import InputError
from pmubench.file_kinds import ARRAY_DATA_SET, EVENTS, SIMULATED_RECORDING, TABLE_DATA_SET, FileKind

if TYPE_CHECKING:
    from pmubench.feeder import Feeder
    from pmubench.simulation import Conditions

# Faults times channels. The limits keep memory under 4 GB, and a CSV file under about 2 GB.
_MOST_PHASORS = {EVENTS: 120e6, ARRAY_DATA_SET: 35e6, TABLE_DATA_SET: 25e6}


def simulate(
    feeder: shared.FeederName,
    more_buses: shared.MoreBuses = None,
    buses: shared.SensorNames = None,
    conditions: shared.OneConditions = None,
    seed: shared.OneSeed = None,
    faults: shared.FaultCount = None,
    line: Annotated[
        str | None, Option(metavar="NAME", help="Write a recording of one fault on this line.")
    ] = None,
    fault_type: Annotated[
        str | None, Option("--type", metavar="TYPE", help="Its type: AG, BC, ABG, ...")
    ] = None,
    position: Annotated[float | None, Option(help="From 0 at the line's bus1 to 1. Default: 0.5.")] = None,
    r_fault: Annotated[float | None, Option(help="Ohms in each faulted phase. Default: 0.001.")] = None,
    r_ground: Annotated[float | None, Option(help="Ohms to ground. Default: 1.")] = None,
    hour: Annotated[int | None, Option(help="0 to 23. Default: the file's own snapshot.")] = None,
    cycles: Annotated[
        float | None, Option(help="How long each fault lasts. Default: drawn as the conditions say.")
    ] = None,
    rate: Annotated[int | None, Option(min=1, help="Frames a second. Default: the conditions', 60.")] = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Ends in .h5, .npz or .csv.")] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Write simulated faults to a file.

    An .h5 file holds events for `pmubench train`; .npz and .csv hold a labelled data set for numpy or pandas.
    With --line and --type it writes a PMU recording of that one fault, for `pmubench locate`.
    Without --buses, every candidate bus is recorded.
    """
    from pmubench.feeder import load_feeder
    from pmubench.storage import check_output

    typed = {"line": line, "fault_type": fault_type, "position": position, "hour": hour}
    typed |= {"r_fault": r_fault, "r_ground": r_ground}
    fault = {key: value for key, value in typed.items() if value is not None}
    if fault and not (line and fault_type):
        raise InputError("A recording of one fault needs both --line and --type, as in --line l3 --type AG.")
    name = "recording.csv" if fault else "events.h5"
    file = shared.output_file(out or shared.DEFAULT_OUT / name, name)
    kind = check_output(file, SIMULATED_RECORDING) if fault else check_output(file, *_MOST_PHASORS)
    drawn = _timed(shared.drawn_conditions(conditions, faults), cycles, rate)
    with shared.working(jobs):
        loaded = load_feeder(feeder, substation, secondaries=secondaries, open=open or (), close=close or ())
        sensors = shared.named_sensors(loaded, buses, more_buses) or list(loaded.candidates)
        if fault:
            counts = _write_recording(file, loaded, sensors, drawn, seed or 0, fault, rate)
        else:
            counts = _write_set(file, kind, loaded, sensors, drawn, seed or 0)
    if json:
        shared.print_json({"file": file, "feeder": loaded.name, "conditions": drawn.name, **counts})
        return
    what = "a recording of one fault" if fault else f"{counts['faults']:,} faults"
    print(f"Wrote {what} on {loaded.name}, under {drawn.name} conditions, to {file}")
    if counts.get("cycles"):
        print(f"It lasts {counts['cycles']:.1f} cycles.")
    if counts["unsolved"]:
        print(f"{counts['unsolved']:,} more did not converge, and were left out.")


def _timed(conditions: "Conditions", cycles: float | None, rate: int | None) -> "Conditions":
    """With the faults' duration and the frame rate that were typed, and named for them."""
    from pydantic import ValidationError

    from pmubench.settings import objections

    changes: dict[str, Any] = {}
    labels = []
    if cycles is not None:
        changes["cycles"] = (cycles, cycles)
        labels.append(f"{cycles:g} cycles")
    # The frames of a fault that never clears are the same at any rate.
    if rate not in (None, conditions.frame_rate) and (cycles is not None or conditions.cycles):
        changes["frame_rate"] = rate
        labels.append(f"{rate} frames a second")
    if not changes:
        return conditions
    try:
        return conditions.changed(name=f"{conditions.name} ({', '.join(labels)})", **changes)
    except ValidationError as error:
        raise InputError(objections(error)) from None


def _write_recording(
    file: Path,
    feeder: "Feeder",
    buses: list[str],
    conditions: "Conditions",
    seed: int,
    fault: dict[str, Any],
    rate: int | None,
) -> dict[str, Any]:
    from pmubench import simulation
    from pmubench.simulation.recording import write_recording

    events = replace(simulation.simulate(feeder, [simulation.Fault(**fault)], buses), seed=seed)
    reports = events.reports(buses, conditions)
    write_recording(file, reports, feeder, rate=rate)
    return {
        "faults": 1,
        "unsolved": 0,
        "cycles": None if reports.cycles is None else float(reports.cycles[0]),
    }


def _write_set(
    file: Path, kind: FileKind, feeder: "Feeder", buses: list[str], conditions: "Conditions", seed: int
) -> dict[str, int]:
    from pmubench.simulation import PARTS, fault_count
    from pmubench.simulation.events_file import write_events
    from pmubench.study.exporting import write_csv, write_npz
    from pmubench.study.simulating import cached_events

    count, most = fault_count(feeder, conditions), _MOST_PHASORS[kind]
    if count * 3 * len(buses) > most:
        raise InputError(
            f"{count:,} faults at {len(buses):,} buses are too many for {file.name}: the limit is "
            f"{most / 3:,.0f} faults times buses. Name the PMUs with --buses, or lower --faults."
        )
    parts = [cached_events(feeder, conditions, seed, part, buses) for part in PARTS]
    writers: dict[FileKind, Any] = {
        EVENTS: write_events,
        ARRAY_DATA_SET: write_npz,
        TABLE_DATA_SET: write_csv,
    }
    writers[kind](file, parts)
    return {"faults": sum(map(len, parts)), "unsolved": sum(len(events.unsolved) for events in parts)}
