"""What EPRI's newer OpenDSS knows and the engine here does not: what can be skipped, and what cannot."""

from difflib import get_close_matches

from pmubench.errors import InputError
from pmubench.feeder.opendss.script_files import to_number
from pmubench.feeder.opendss.statements import SWITCH_OPERATORS
from pmubench.feeder.opendss.syntax import Parameter, unquoted, vocabulary

COMMANDS = frozenset({"tear_circuit", "aggregateprofiles", "fncspublish"})
OPTIONS = frozenset(
    {"allowforms", "allowprogressbar", "opendssviewer", "giscoords", "giscolor", "gisthickness", "pypath"}
    | {"adiakoptics", "num_subcircuits", "linkbranches", "usemylinkbranches", "coverage", "ncimqgain"}
)

_CLASSES = {
    "windgen": "a wind turbine of EPRI's newer OpenDSS. Write it as a Generator of the same kW and kvar",
    "generic5": "an inverter model of EPRI's own OpenDSS. Write it as a Generator or PVSystem",
    **dict.fromkeys(("gicline", "gicsource", "gictransformer"), "for geomagnetic studies. Remove it"),
}
_SATURATION = ("bhpoints", "bhcurrent", "bhflux")
_HARMLESS = {
    "transformer": _SATURATION,
    "autotrans": _SATURATION,
    "loadshape": ("mode",),
    "line": ("heightunit",),
    # These four count only with detailed=no.
    "linespacing": ("eqdistphph", "eqdistphn", "avgphaseheight", "avgneutralheight"),
}
# What each sets, and the value at which it changes nothing. Yes is 1 and no is 0.
_CHANGING: dict[tuple[str, str], tuple[str, float | None]] = {
    ("line", "epsrmedium"): ("the permittivity around the wires", 1),
    ("line", "heightoffset"): ("a change in the wires' height", 0),
    ("line", "conductors"): ("the wires and cables, as wires= and cncables= do", None),
    ("linegeometry", "conductors"): ("the wires and cables, as wires= and cncables= do", None),
    ("linespacing", "detailed"): ("whether equivalent distances replace x= and h=", 1),
    ("cndata", "semiconlayer"): ("whether the cable has a semiconducting layer", 1),
    ("autotrans", "xfmrcode"): ("the ratings, from a transformer code", None),
    ("regcontrol", "idle"): ("whether the regulator idles at low power", 0),
    ("regcontrol", "idlereverse"): ("whether the regulator idles in reverse flow", 0),
    ("regcontrol", "idleforward"): ("whether the regulator idles in forward flow", 0),
    ("regcontrol", "fwdthreshold"): ("the power at which the regulator turns forward", 100),
}
_TRUTH = {"y": 1, "t": 1, "n": 0, "f": 0}
_STATES = ("state", "normal", "action")
_WIRING = ("monitoredobj", "monitoredterm", "switchedobj", "switchedterm", "enabled", *_STATES)


def check_class(kind: str) -> None:
    if kind in _CLASSES:
        raise InputError(f"pmubench cannot solve {kind}, which is {_CLASSES[kind]}.")


def without_newer(kind: str, given: list[Parameter]) -> tuple[list[Parameter], list[str]]:
    """An object's properties as the engine here can take them, and the names of those that were skipped."""
    kept, skipped = [], []
    for name, value in given:
        if _can_skip(kind, name, value):
            skipped.append(name[:60])
        elif name in _STATES and kind in SWITCH_OPERATORS and kind != "fuse":
            kept.append((name, _one_state(name, value)))
        else:
            kept.append((name, value))
    return kept, skipped


def _can_skip(kind: str, name: str, value: str) -> bool:
    if kind in SWITCH_OPERATORS:
        return bool(name) and _is_newer_setting(kind, name, unquoted(value).lower())
    if (kind, name) in _CHANGING:
        meaning, neutral = _CHANGING[kind, name]
        bare = unquoted(value).lower()
        if neutral is None or _TRUTH.get(bare[:1], to_number(bare)) != neutral:
            raise InputError(
                f"{name}={value[:60]} sets {meaning}. Only EPRI's newer OpenDSS knows it, and skipping it "
                "would change the solution. Describe the element without it."
            )
        return True
    return name in _HARMLESS.get(kind, ())


def _is_newer_setting(kind: str, name: str, value: str) -> bool:
    """Beyond its place and state, a device's properties say only when it trips, and most were renamed."""
    if any(known.startswith(name) for known in vocabulary()[kind]):
        return value == "none" or (name == "reset" and kind != "swtcontrol" and to_number(value) is None)
    return not get_close_matches(name, _WIRING, cutoff=0.8)  # a slip of the pen there must stay an error


def _one_state(name: str, value: str) -> str:
    """The newer engine gives a state for each phase: [open, open, open]."""
    states = unquoted(value).lower().replace(",", " ").split()
    if len({state[0] for state in states}) > 1:
        raise InputError(
            f"{name}={value[:60]} differs between phases, which only EPRI's newer OpenDSS allows. "
            "Open single conductors with a command such as `open line.l1 1 2`."
        )
    return states[0] if len(states) > 1 else value
