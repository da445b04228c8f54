"""The plug-in's options. Each is an option, --pmu-NAME, and a setting in pytest's configuration, pmu_NAME."""

DEFAULT_BASELINE = "pmubench-baseline.json"

REPEATABLE = {
    "method": "a placement method or module:name",
    "locator": "a locator or module:name (default: model-based)",
    "feeder": "ieee34 (default), ieee123, or an OpenDSS master file",
    "conditions": "utility (default), field, ideal, or a TOML file",
    "test_conditions": "conditions to test under, if not those of the training",
    "seed": "a seed (default: 0)",
    "buses": "fixed sensors, in place of a method or beside it; or @FILE",
    "sensors": "a second name of buses",
    "require": "buses that must have a PMU, or @FILE",
    "only": "the only sites allowed: three-phase, names, or @FILE",
    "forbid": "buses that must not have one, or @FILE",
    "open": "switches to open, or @FILE",
    "close": "switches to close, or @FILE",
}
# These repeat too. As settings they are strings, such as "5" or "3,5,7".
SWEPT = {
    "budget": "the number of PMUs, the substation's included",
    "training_size": "train on only this many faults",
}
SINGLE = {
    "task": "a task (see `pmubench tasks`) or its file, in place of a feeder",
    "split": "test (default), or validation: to tune without meeting a test fault",
    "faults": "training, validation and test faults together",
    "substation": "the substation bus, if the guess is wrong",
    "study": "a study's TOML file; other options replace its settings",
    "baseline": f"the baseline file, which must then hold every run (default: {DEFAULT_BASELINE})",
    "against": "hold each run to this locator's: the one in a named baseline, or else one made now",
    "minimum_drop": "points of accuracy below which a drop is no regression (default: 1)",
    "report": "write results.json and the reports to this folder",
}


def option(name: str) -> str:
    return f"--pmu-{name.replace('_', '-')}"
