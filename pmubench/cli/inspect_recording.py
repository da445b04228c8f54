"""`pmubench inspect RECORDING`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pmubench.cli import shared
from pmubench.errors import InputError, one_line

if TYPE_CHECKING:
    from pmubench.recorders import ChannelMap

ChannelsMap = Annotated[Path | None, Option(metavar="MAP", help="For a recording: its channel map.")]
WriteMap = Annotated[
    Path | None,
    Option(metavar="MAP", help="For a recording: write a channel map to fill in, a new .toml file."),
]

_ENDINGS = (".cfg", ".cff", ".dat", ".csv", ".tsv")


def is_recording(path: str) -> bool:
    return Path(path).suffix.lower() in _ENDINGS


def inspect_recording(path: str, channels: Path | None, write_map: Path | None, json: bool) -> None:
    """Show a recording's channels and the faults in it. `channels` is a channel map."""
    from pmubench.recorders.channel_map import read_channel_map, write_blank_map
    from pmubench.recorders.overview import overview_of

    channel_map = read_channel_map(channels) if channels else None
    overview = overview_of(path, channel_map)
    if write_map:
        write_blank_map(write_map, {trace.name: trace.channel or "" for trace in overview.channels})
    facts = asdict(overview) | _faults_and_notes(path, channel_map)
    if json:
        shared.print_json(facts)
        return
    _print(facts)
    if write_map:
        print(f"\nWrote {write_map}. Fill it in, and give it to `pmubench locate` with --channels.")


def _faults_and_notes(path: str, channel_map: "ChannelMap | None") -> dict[str, list]:
    """A file whose names are not understood is still listed, since that is how its map gets written."""
    from pmubench.recorders import read_frames
    from pmubench.simulation.recording import find_faults

    notes: list[str] = []
    try:
        frames = read_frames(path, channel_map)
        notes += [*frames.notes, *dict.fromkeys(filter(None, (each.problem for each in frames.channels)))]
        faults = [{"time": frames.clock(fault.onset), **asdict(fault)} for fault in find_faults(frames)]
    except InputError as error:
        return {"faults": [], "notes": [*notes, f"Faults could not be looked for. {error}"]}
    return {"faults": faults, "notes": notes}


def _print(facts: dict[str, Any]) -> None:
    kind = f"samples of {facts['frequency']:g} Hz waveforms" if facts["waveforms"] else "frames"
    rows = {
        "Device": _printable(facts["device"]),
        "Starts": facts["start"],
        "Holds": f"{facts['samples']:,} {kind}, over {facts['seconds']:,.3f} s",
    }
    print("\n".join(f"{label:<8} {text}" for label, text in rows.items() if text), end="\n\n")
    table = [
        (
            _printable(trace["name"]),
            "" if trace["rms"] is None else _printable(f"{round(trace['rms'], 3):,.7g} {trace['unit']}"),
            _printable(trace["channel"] or "not used"),
        )
        for trace in facts["channels"]
    ]
    shared.print_table(table, ["channel", "rms in the first cycle", "taken for"])
    print()
    print("\n".join(map(_fault_sentence, facts["faults"])) or "No fault was found.")
    for note in facts["notes"]:
        print(_printable(note))


def _fault_sentence(fault: dict[str, Any]) -> str:
    when = fault["time"] or f"{fault['onset']:.3f} s"
    parts = [
        f"on {fault['phases']}" if fault["phases"] else "",
        f"{fault['amperes']:,.0f} A" if fault["amperes"] else "",
        f"for {fault['duration']:.3f} s",
        f"in {fault['shots']} shots" if fault["shots"] > 1 else "",
    ]
    return f"Fault at {when}: {', '.join(filter(None, parts))}."


def _printable(text: str) -> str:
    return one_line(text, stand_in="?")
