"""The pytest plug-in. Every pytest run loads this, so the rest of pmubench is imported only when needed."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pmubench.suite.session import Session

DEFAULT_BASELINE = "pmubench-baseline.json"

# Each is an option, --pmu-NAME, and a setting in the pytest configuration, pmu_NAME.
REPEATABLE = {
    "method": "a placement method or module:name",
    "locator": "a locator or module:name (default: model-based)",
    "feeder": "ieee34 (default), ieee123, or an OpenDSS master file",
    "conditions": "field (default), ideal, or a TOML file",
    "seed": "a seed (default: 0)",
    "require": "a bus that must have a PMU",
    "forbid": "a bus that must not have one",
}
SINGLE = {
    "budget": "the number of PMUs, the substation's included",
    "faults": "training, validation and test faults together",
    "substation": "the substation bus, if the guess is wrong",
    "study": "a study's TOML file; other options replace its settings",
    "baseline": f"the baseline file (default: {DEFAULT_BASELINE})",
    "minimum_drop": "points of accuracy below which a drop is no regression (default: 1)",
    "report": "write results.json and the reports to this folder",
}

_SESSION = pytest.StashKey["Session"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pmubench", "checks of PMU placement methods and fault locators")
    for name, text in REPEATABLE.items():
        group.addoption(f"--pmu-{name}", action="append", metavar="VALUE", help=f"{text}; repeatable")
        parser.addini(f"pmu_{name}", text, type="linelist")
    for name, text in SINGLE.items():
        group.addoption(f"--pmu-{name.replace('_', '-')}", metavar="VALUE", help=text)
        parser.addini(f"pmu_{name}", text)
    group.addoption(
        "--pmu-save-baseline", nargs="?", const=True, metavar="FILE", help="store the results as the baseline"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "pmu_study(**settings): the study whose cells the pmubench checks run on"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Give a test each cell of the study, if it has one of these arguments.

    `pmu_method_cell` is left out where no method was named. `pmu_locator_cell` is one cell for each
    feeder, locator, conditions and seed.
    """
    for argument in ("pmu_cell", "pmu_method_cell", "pmu_locator_cell"):
        if argument in metafunc.fixturenames:
            marks = [mark.kwargs for mark in metafunc.definition.iter_markers("pmu_study")]
            metafunc.parametrize(argument, _session(metafunc.config).checked_cells(marks, argument), ids=str)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if (ours := session.config.stash.get(_SESSION, None)) and not ours.finish():
        session.exitstatus = pytest.ExitCode.USAGE_ERROR


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    if (ours := config.stash.get(_SESSION, None)) and ours.summary:
        terminalreporter.section("pmubench")
        terminalreporter.line("\n".join(ours.summary))


def _session(config: pytest.Config) -> "Session":
    from pmubench.suite.session import Session

    if _SESSION not in config.stash:
        config.stash[_SESSION] = Session(config)
    return config.stash[_SESSION]
