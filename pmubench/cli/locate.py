"""`pmubench locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pmubench.cli import shared

if TYPE_CHECKING:
    from pmubench.locators.locating import Located


def locate(
    model: Annotated[Path, Argument(help="A model file from `pmubench train`.")],
    recording: Annotated[Path, Argument(help="A CSV file of time-stamped phasors.")],
    locator: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="The class of an outside locator that the file holds.")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Find the fault in a PMU recording."""
    from pmubench.locators import locating
    from pmubench.locators.model import read_model

    with shared.working():
        found = locating.locate(read_model(model, locator), recording)
    if json:
        shared.print_json(found)
        return
    if found.verdict == "located":
        _show(found)
    elif found.verdict == "no fault":
        print("No fault: the recording holds no disturbance that looks like one.")
    else:
        print(
            f"The disturbance at {found.onset_seconds:.3f} s does not fit the model: no fault on a line of "
            f"{found.feeder} explains it. Check the model's switches, phases and PMU buses."
        )
    if found.missing_pmus:
        print(f"Missing PMUs: {', '.join(found.missing_pmus)}. The answer comes from the others.")
    for note in found.notes:
        print(note)


def _show(found: "Located") -> None:
    print(f"{found.fault_type} fault on line {found.line}, {found.onset_seconds:.3f} s into the recording.")
    if found.r_fault is not None:
        ground = "" if found.r_ground is None else f", and {found.r_ground:.3g} ohm to ground"
        print(f"Fault resistance {found.r_fault:.3g} ohm{ground}.")
    print(f"Shortlist: {', '.join(found.shortlist)}")
    print(
        f"Such a list holds 95% of faults under {found.conditions} conditions; "
        f"this one holds this fault with probability {found.shortlist_probability:.0%}.\n"
    )
    rows = [
        [
            line.line,
            f"{line.probability:.1%}",
            f"{line.bus1} to {line.bus2}",
            _shown(line.position, ".0%"),
            _shown(line.metres, ",.0f"),
            _shown(line.metres_from_substation, ",.0f"),
        ]
        for line in found.lines
    ]
    shared.print_table(
        rows, ["line", "probability", "buses", "along it", "metres along it", "metres from substation"]
    )


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
