"""The printed form of `pmubench locate`, for a reader who has not seen the manual."""

from collections import Counter

from pmubench.cli import shared
from pmubench.errors import listed, one_line
from pmubench.locators.located import Located, LocatedEvent, MappedStretch, Spot

_MOST_STRETCHES = 12


def print_faults(faults: list[Located]) -> None:
    """Those of one recording."""
    if faults[0].verdict == "no fault":
        print("No fault: the recording holds no disturbance that looks like one.")
    for number, fault in enumerate(faults, 1):
        if len(faults) > 1:
            print("\n" * (number > 1) + f"Fault {number} of {len(faults)}")
        if fault.lines:
            _print_fault(fault)
        if fault.missing_pmus:
            _say(f"Missing PMUs: {', '.join(fault.missing_pmus)}. The answer comes from the others.")
        for note in fault.notes:
            _say(f"Note: {note}")


def print_summary(events: list[LocatedEvent], with_rows: bool, makes_map: bool) -> None:
    """Of many recordings. Those that could not be read or mapped are always named."""
    faults = [(event, fault) for event in events for fault in event.faults]
    if with_rows and faults:
        headers = [
            "file",
            "time",
            "verdict",
            "type",
            "line",
            "probability",
            "metres from substation",
            "notes",
        ]
        shared.print_table([_summary_row(*each) for each in faults], headers)
        print()
    for event in events:
        if event.error:
            _say(f"Not read: {event.error}")
    for event, fault in faults:
        unmapped = dict.fromkeys(stretch.line for stretch in fault.stretches if not stretch.on_map)
        if makes_map and unmapped:
            _say(
                f"Not on the map, for lack of coordinates: the stretches on {listed(list(unmapped))}, "
                f"of {', '.join(event.files)}."
            )
    counts = Counter(fault.verdict for _, fault in faults)
    print(
        f"Recordings: {len(events):,}. Faults located: {counts['located']:,}; with a poor fit: "
        f"{counts['does not fit the model']:,}. Recordings with no fault: {counts['no fault']:,}; not read: "
        f"{sum(event.error is not None for event in events):,}."
    )
    if with_rows and faults:
        print("For the stretches to patrol and the notes, give one file, or add --out located.csv.")


def headline(fault: Located) -> str:
    return f"{fault.fault_type} fault on line {fault.line}, {fault.onset_seconds:.3f} s into the recording."


def _print_fault(fault: Located) -> None:
    if fault.verdict != "located":
        _say(
            f"The disturbance does not fit the model of {fault.feeder} well. What follows is the best guess, "
            "and less sure than usual."
        )
    _say(headline(fault))
    for label, text in _facts(fault).items():
        if text:
            _say(f"  {label + ':':12}{text}")
    held = sum(stretch.probability for stretch in fault.stretches)
    print(
        f"\nPatrol in this order. Together, these stretches hold the fault with probability {_percent(held)}."
    )
    rows = [_stretch_row(stretch) for stretch in fault.stretches[:_MOST_STRETCHES]]
    headers = [header for header in rows[0] if any(row[header] != "-" for row in rows)]
    shared.print_table([[one_line(row[header]) for header in headers] for row in rows], headers)
    if len(fault.stretches) > len(rows):
        print(f"{len(fault.stretches) - len(rows):,} less likely stretches follow. --json lists them all.")
    _say(f"\nShortlist: {', '.join(fault.shortlist)}")
    print(
        f"The fault is on one of these lines with probability {_percent(fault.shortlist_probability or 0)}, "
        f"going by faults simulated under {one_line(fault.conditions)} conditions."
    )


def _facts(fault: Located) -> dict[str, str | None]:
    device = fault.protection
    protection = f"{device.kind} {device.name} at bus {device.buses[0]}" if device else None
    return {
        "Where": _where(fault),
        "Type": ", then ".join(map(_in_words, fault.fault_types)),
        "Time": fault.time and fault.time.replace("T", " "),
        "Duration": f"{1000 * (fault.duration_seconds or 0):,.0f} ms in the recording"
        + (f", over {fault.shots} shots" if fault.shots > 1 else ""),
        "Current": f"{fault.fault_amperes:,.0f} A from the substation" if fault.fault_amperes else None,
        "Resistance": _resistance(fault),
        "Protection": protection and f"{protection} is the nearest upstream",
        "Switching": _switching(fault),
    }


def _switching(fault: Located) -> str | None:
    if fault.state_probability is None:
        return fault.state
    return f"{fault.state} (probability {_percent(fault.state_probability)})"


def _where(fault: Located) -> str:
    best = fault.lines[0]
    parts = [f"between buses {best.bus1} and {best.bus2} (probability {_percent(best.probability)})"]
    if best.metres is not None:
        parts.append(f"about {best.metres:,.0f} m from {best.bus1}")
    if best.metres_from_substation is not None:
        parts.append(f"{best.metres_from_substation:,.0f} m from the substation")
    return ", ".join(parts)


def _in_words(fault_type: str) -> str:
    *others, last = list(fault_type.removesuffix("G"))
    phases = f"phases {', '.join(others)} and {last}" if others else f"phase {last}"
    return f"{phases} to ground" if fault_type.endswith("G") else f"between {phases}"


def _resistance(fault: Located) -> str | None:
    if fault.r_fault is None:
        return None
    return f"about {fault.r_fault:.2f} ohm" + (
        "" if fault.r_ground is None else f", and {fault.r_ground:.2f} ohm to ground"
    )


def _stretch_row(stretch: MappedStretch) -> dict[str, str]:
    along = f"{stretch.start:.0%} to {stretch.end:.0%} of the way"
    if stretch.start_metres is not None:
        along = f"{stretch.start_metres:,.0f} to {stretch.end_metres:,.0f} m"
    reach = sorted(
        end.metres_from_substation for end in stretch.ends if end.metres_from_substation is not None
    )
    axes = "latitude, longitude" if stretch.ends[0].lon_lat else "x, y"
    row = {
        "line": stretch.line,
        "probability": _percent(stretch.probability),
        "stretch": f"{along} from {stretch.bus1} toward {stretch.bus2}",
        "from the substation": f"{reach[0]:,.0f} to {reach[-1]:,.0f} m" if reach else "-",
        "latitude, longitude": "-",
        "x, y": "-",
    }
    return row | ({axes: " to ".join(map(_coordinates, stretch.ends))} if stretch.ends[0].xy else {})


def _coordinates(spot: Spot) -> str:
    if spot.lon_lat:
        return f"({spot.lon_lat[1]:.5f}, {spot.lon_lat[0]:.5f})"
    x, y = spot.xy or (0, 0)
    decimals = 0 if max(abs(x), abs(y)) > 360 else 5  # small ones may be degrees
    return f"({round(x, decimals):.10g}, {round(y, decimals):.10g})"


def _summary_row(event: LocatedEvent, fault: Located) -> list[str]:
    onset = "-" if fault.onset_seconds is None else f"{fault.onset_seconds:.3f} s"
    metres = fault.spot and fault.spot.metres_from_substation
    cells = [
        ", ".join(event.files),
        fault.time or onset,
        fault.verdict,
        fault.fault_type or "-",
        fault.line or "-",
        _percent(fault.lines[0].probability) if fault.lines else "-",
        "-" if metres is None else f"{metres:,.0f}",
        str(len(fault.notes) + bool(fault.missing_pmus)),
    ]
    return list(map(one_line, cells))


def _percent(probability: float) -> str:
    """Nothing is certain, so it is never rounded to 0% or 100%."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _say(text: str) -> None:
    print("\n".join(map(one_line, text.split("\n"))))
