"""A set of conditions in words, briefly or in full. What is as in the feeder's file goes without saying."""

from collections.abc import Iterator, Mapping, Sequence

from pmubench.report.document import Document
from pmubench.report.wording import and_list
from pmubench.simulation import FIELD, Conditions

_KINDS_OF_FAULT = ("one phase to ground", "two phases", "two to ground", "three")


def add_conditions(document: Document, conditions: Mapping[str, Conditions]) -> None:
    document.heading("Conditions")
    document.paragraph("All accuracies come from simulated faults, none from field recordings.")
    for name, given in conditions.items():
        document.paragraph(described(given), f"Under {name} conditions:")


def in_brief(given: Conditions) -> str:
    uncertain = {
        "loads": given.load_spread or given.load_models or given.load_level != (1, 1),
        "line impedances": given.lines_vary,
        "source impedance": given.source_impedance != (1, 1),
        "capacitors": given.capacitors_off,
    }
    differing = and_list(what for what, differs in uncertain.items() if differs)
    faults = (
        f"Simulated faults of {_span(given.cycles)} cycles" if given.cycles else "Simulated lasting faults"
    )
    measured = "exactly, as no real sensor does" if given.exact else "with noise and instrument errors"
    feeder = (
        f"a feeder that differs from its file in {differing}" if differing else "the feeder as in its file"
    )
    return f"{faults}, measured {measured}, on {feeder}."


def described(conditions: Conditions) -> str:
    return "; ".join([*_instruments(conditions), *_feeder(conditions), *_faults(conditions)]) + "."


def _instruments(given: Conditions) -> Iterator[str]:
    if given.exact:
        yield "exact measurements, which no real PMU gives"
        return
    fixed = _within(given.gain_error, given.angle_error_degrees)
    yield f"{_share(given.noise)} noise a frame, and fixed channel errors within {fixed}"
    if given.fault_current_error or given.fault_current_error_degrees:
        further = _within(given.fault_current_error, given.fault_current_error_degrees)
        yield f"fault currents within a further {further}"
    if given.change_error or given.change_error_degrees:
        yield f"each channel's change within {_within(given.change_error, given.change_error_degrees)}"
    if given.indicator_error:
        yield f"{_share(given.indicator_error)} of indicators wrong"


def _feeder(given: Conditions) -> Iterator[str]:
    spread = f", each load within a further {_share(given.load_spread)}" if given.load_spread else ""
    yield f"load level {_span(given.load_level)}{spread}"
    if given.load_models:
        yield f"loads of constant {and_list(given.load_models, last='or')}"
    yield f"{given.der_output} DER output"
    if given.inverters == "limited":
        yield f"inverters limited to {given.inverter_limit:g} times their rated current"
    if given.inverters == "varied":
        yield f"varied inverters, limited to about {given.inverter_limit:g} times their rated current"
    if given.capacitors_off:
        yield f"capacitors off {_share(given.capacitors_off)} of the time"
    if given.source_impedance != (1, 1):
        yield f"source impedance {_span(given.source_impedance)} of the model's"
    errors = {
        "line impedances": given.impedance_error,
        "earth return": given.earth_return_error,
        "conductor resistance": given.conductor_error,
    }
    if within := [f"{what} within {_share(error)}" for what, error in errors.items() if error]:
        yield f"{', '.join(within)} of the model"
    yield f"taps {given.taps}"


def _faults(given: Conditions) -> Iterator[str]:
    if given.fault_lines == "by-length":
        yield "faults spread evenly along the conductor"
    if weights := given.type_shares:
        shares = zip(weights, _KINDS_OF_FAULT, strict=True)
        yield ", ".join(f"{weight / sum(weights):.0%} {kind}" for weight, kind in shares)
    if given.resistances == "log-uniform":
        ground = f"{_span(given.r_ground)} to ground, log-uniform"
    else:
        ground = f"{and_list((f'{ohms:g}' for ohms in given.r_ground), last='or')} to ground"
    yield f"fault resistance {_span(given.r_fault)} ohms, and {ground}"
    if given.cycles:
        window = f"a window of class {given.window} at {given.frame_rate:g} frames a second"
        yield f"faults of {_span(given.cycles)} cycles, seen through {window}"
    if given.faults:
        yield f"{given.faults:,} faults in all"
    if given.most_placement_samples != FIELD.most_placement_samples:
        yield f"placement samples thinned towards {given.most_placement_samples:,}"


def _share(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def _within(fraction: float, degrees: float) -> str:
    return f"{_share(fraction)} and {degrees:g}°"


def _span(ends: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in ends))
