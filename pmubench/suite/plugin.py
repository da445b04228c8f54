"""The pytest plug-in. Every pytest run loads this, so the rest of pmubench is imported only when needed."""

from typing import TYPE_CHECKING, Any, Literal

import pytest

from pmubench.suite.pytest_options import REPEATABLE, SINGLE, SWEPT, option

if TYPE_CHECKING:
    from pmubench.suite.session import Session

_SESSION = pytest.StashKey["Session"]()
_SUMMARY = pytest.StashKey[list[str]]()
_UNSAVED = pytest.StashKey[bool]()  # whether the baseline or the report could not be written
_ON_WORKERS = "Each worker of pytest-xdist ranks only the runs that it made. For one ranking, leave out -n."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pmubench", "checks of PMU placement methods and fault locators")
    for name, text in (REPEATABLE | SWEPT).items():
        group.addoption(option(name), action="append", metavar="VALUE", help=f"{text}; repeatable")
        kind: Literal["linelist", "string"] = "linelist" if name in REPEATABLE else "string"
        parser.addini(f"pmu_{name}", text, type=kind)
    # These gather their values too, so that a second one is refused and does not replace the first.
    for name, text in SINGLE.items():
        group.addoption(option(name), action="append", metavar="VALUE", help=text)
        parser.addini(f"pmu_{name}", text)
    group.addoption(
        "--pmu-save-baseline",
        action="append",
        nargs="?",
        const=True,
        metavar="FILE",
        help="store the results as the baseline",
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
    stash = session.config.stash
    if ours := stash.get(_SESSION, None):
        stash[_UNSAVED], stash[_SUMMARY] = not ours.finish(), ours.summary
        getattr(session.config, "workeroutput", {})["pmubench"] = stash[_UNSAVED], ours.summary
    if stash.get(_UNSAVED, False):
        session.exitstatus = pytest.ExitCode.USAGE_ERROR


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """A worker of pytest-xdist hands over how it finished."""
    stash = node.config.stash
    unsaved, summary = getattr(node, "workeroutput", {}).get("pmubench", (False, []))
    stash[_UNSAVED] = stash.get(_UNSAVED, False) or unsaved
    if summary:
        stash[_SUMMARY] = list(dict.fromkeys([_ON_WORKERS, *stash.get(_SUMMARY, []), *summary]))


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    if summary := config.stash.get(_SUMMARY, None):
        terminalreporter.section("pmubench")
        terminalreporter.line("\n".join(summary))


def _session(config: pytest.Config) -> "Session":
    from pmubench.suite.session import Session

    if _SESSION not in config.stash:
        config.stash[_SESSION] = Session(config)
    return config.stash[_SESSION]
