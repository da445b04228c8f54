"""The shipped checks, themselves tested: each broken method or locator fails its own check and no other."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import pmubench as pb
from pmubench.errors import InputError
from pmubench.suite.checked_cell import CheckedCell
from pmubench.suite.pytest_options import SINGLE, option
from pmubench.suite.request import Request

ROOT = Path(__file__).parents[2]
HEAVY = {"numpy", "scipy", "pydantic", "torch", "sklearn", "numba", "opendssdirect", "dss"}
BROKEN = {
    "overspends": ("test_method_keeps_its_budget", "over budget"),
    "repeats_a_bus": ("test_method_returns_distinct_buses", "duplicate bus"),
    "invents_a_bus": ("test_method_returns_allowed_buses", "not allowed: nowhere"),
    "drops_the_substation": ("test_method_keeps_the_required_buses", "dropped a required bus: sub"),
    "ignores_its_seed": ("test_method_repeats_itself_under_one_seed", "not repeatable"),
    "spoils_the_folds": ("test_method_leaves_the_problem_unchanged", "changed the problem's folds"),
    "spoils_the_feeder": ("test_method_leaves_the_problem_unchanged", "changed the problem's feeder"),
    "huddles": ("test_method_is_not_worse_than_random", "worse than random"),
    "raises": ("test_method_runs", "ZeroDivisionError"),
    "sounds_over_budget": ("test_method_runs", "my search is over budget"),
}
FURTHER_OUTSIDERS = """

def sounds_over_budget(problem, budget, rng):
    raise pb.InputError("my search is over budget")


def moody(problem, budget, rng):
    if os.environ.get("MOOD") == "declines":
        raise pb.Declined("not today")
    return ends(problem, budget, rng)


def unsuited(problem, budget, rng):
    raise pb.Declined("never")


def tunable(problem, budget, rng, bad=0):
    return huddles(problem, budget, rng) if bad else ends(problem, budget, rng)


class UnseededTraining(Nearest):
    def fit(self, training):
        super().fit(training)
        self.memory["line"] = np.random.default_rng().permutation(self.memory["line"])


class Declining(Nearest):
    def fit(self, training):
        raise pb.Declined("too few sensors")


class Guessing(Nearest):
    def predict(self, measurements):
        answers = super().predict(measurements)
        shuffled = np.random.default_rng().permutation(answers.line_probabilities)
        return pb.Predictions(shuffled, answers.fault_type)
"""


def project(folder):
    """A user's repository: their module, their feeder and their settings."""
    (folder / "mine.py").write_text((ROOT / "cases/study/outsiders.py").read_text() + FURTHER_OUTSIDERS)
    shutil.copy(ROOT / "cases/study/star.dss", folder)
    settings = 'pmu_feeder = ["star.dss"]\npmu_locator = ["mine:Nearest"]\npmu_conditions = ["field"]\n'
    settings += 'pmu_budget = "3"\npmu_faults = "2000"'
    (folder / "pyproject.toml").write_text(f"[tool.pytest.ini_options]\n{settings}")
    return folder


def suite(folder, *options, python=sys.executable, plugin=("-p", "pmubench.suite.plugin")):
    """The finished process, and the message of each test that failed."""
    command = [
        python,
        "-P",
        "-B",
        "-m",
        "pytest",
        *plugin,
        "--pyargs",
        "pmubench.suite",
        "--junitxml=junit.xml",
    ]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return done, {
        case.get("name"): case.find("failure").text for case in cases if case.find("failure") is not None
    }


def failures_of(method, failures):
    return [(name.partition("[")[0], text) for name, text in failures.items() if f"-mine:{method}-" in name]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("project"))
    return folder, *suite(folder, *(f"--pmu-method=mine:{name}" for name in ["ends", "lucky_dip", *BROKEN]))


@pytest.mark.parametrize("method", ["ends", "lucky_dip"])
def test_a_good_method_passes_and_is_ranked(verdicts, method):
    _, done, failures = verdicts
    assert not failures_of(method, failures)
    assert re.search(rf"^\d+ +mine:{method} +\d+\.\d\d%", done.stdout, re.MULTILINE)
    assert re.search(r"^\d+ +random ", done.stdout, re.MULTILINE)


@pytest.mark.parametrize("method", BROKEN)
def test_a_broken_method_fails_the_right_check_only(verdicts, method):
    ((check, message),) = failures_of(method, verdicts[2])
    assert check == BROKEN[method][0]
    assert BROKEN[method][1] in message


def test_a_failure_says_how_to_repeat_it(verdicts):
    folder, _, failures = verdicts
    ((check, message),) = failures_of("overspends", failures)
    options = message.partition("To repeat it: pytest --pyargs pmubench.suite")[2].split()
    assert [name.partition("[")[0] for name in suite(folder, *options)[1]] == [check]


def test_a_broken_locator_fails_the_right_check_only(tmp_path):
    names = ["Nearest", "Unnormalised", "Smoothing", "UnseededTraining", "Guessing"]
    methods = (
        "--pmu-method=mine:unsuited,mine:ends"  # the first places nothing, which must not spare a locator
    )
    locators = (f"--pmu-locator=mine:{name}" for name in names)
    _, failures = suite(project(tmp_path), methods, *locators, "-k", "test_locator")
    assert len(failures) == 4
    for name, words in (("UnseededTraining", "second training"), ("Guessing", "asked about again")):
        ((check, message),) = failures_of(name, failures)
        assert (check, words in message) == ("test_locator_repeats_itself_under_one_seed", True)
    ((check, message),) = failures_of("Unnormalised", failures)
    assert (check, "sum to 1" in message) == ("test_locator_gives_well_formed_predictions", True)
    ((check, message),) = failures_of("Smoothing", failures)
    assert (check, "order of faults" in message) == (
        "test_locator_does_not_depend_on_the_order_of_faults",
        True,
    )


def test_an_edit_that_makes_a_method_worse_fails_the_baseline(tmp_path):
    done, _ = suite(
        project(tmp_path), "--pmu-method", "mine:ends", "--pmu-save-baseline", "--pmu-report", "out"
    )
    assert done.returncode == 0, done.stdout
    assert json.loads((tmp_path / "pmubench-baseline.json").read_text())["runs"][0]["buses"] == [
        "sub",
        "a2",
        "b2",
    ]
    assert "mine:ends" in (tmp_path / "out/report.md").read_text()
    (tmp_path / "mine.py").write_text(
        (tmp_path / "mine.py").read_text().replace('"a2", "b2", "c2"', '"a2", "t1"')
    )
    done, failures = suite(tmp_path, "--pmu-method", "mine:ends", "-k", "baseline")
    ((check, message),) = failures_of("ends", failures)
    assert (done.returncode, check) == (1, "test_no_regression_from_the_baseline")
    assert "buses: -b2 +t1" in message
    assert "location.accuracy" in message


def test_with_a_baseline_named_nothing_passes_for_lack_of_a_comparison(tmp_path, monkeypatch):
    methods = [f"--pmu-method=mine:{name}" for name in ("tunable", "moody", "unsuited")]
    done, _ = suite(project(tmp_path), *methods, "--pmu-save-baseline=kept.json", "-k", "baseline")
    assert done.returncode == 0, done.stdout
    monkeypatch.setenv("MOOD", "declines")
    methods += ["--pmu-method=mine:tunable,bad=1", "--pmu-method=mine:raises"]
    done, failures = suite(tmp_path, *methods, "--pmu-baseline=kept.json", "-k", "baseline")
    assert (done.returncode, len(failures), "2 passed" in done.stdout) == (1, 3, True)
    for method, words in (("tunable,bad=1", "no entry"), ("moody", "not today"), ("raises", "ZeroDivision")):
        ((_, message),) = failures_of(method, failures)
        assert words in message
        assert "--pmu-baseline=kept.json" in message


def test_the_gate_holds_one_locator_to_another_on_fixed_sensors_and_validation_faults(tmp_path):
    options = "--pmu-buses=a2,b2", "--pmu-split=validation", "--pmu-against=mine:Nearest"
    locators = "--pmu-locator=mine:Guessing,mine:Nearest,mine:Declining"
    done, failures = suite(project(tmp_path), *options, locators, "-k", "baseline or well_formed")
    assert [name.partition("[")[0] for name in failures] == ["test_no_regression_from_the_baseline"] * 2
    assert all(option in message for option in options for message in failures.values())
    assert "against mine:Nearest: regression" in failures_of("Guessing", failures)[0][1]
    assert re.search(r"300 validation faults\n.*\n.*\n1 +mine:Nearest .*\n2 +mine:Guessing", done.stdout)
    assert "mine:Declining was skipped" in done.stdout
    assert "test faults" not in done.stdout


@pytest.fixture
def request_of(star, pytester):
    """`star` loads h5py first. It cannot be loaded twice, and `pytester` unloads what a test has loaded."""
    project(pytester.path)
    return lambda *options: Request(pytester.parseconfig("-p", "pmubench.suite.plugin", *options))


@pytest.mark.parametrize("name", [*SINGLE, "save_baseline"])
def test_a_second_value_of_a_single_option_is_refused(request_of, name):
    request = request_of("--pmu-method=random", f"{option(name)}=3", f"{option(name)}=4")
    with pytest.raises(InputError, match=f"{option(name)} takes one value, and was given 3 and 4"):
        _ = request.study, request.gate, request.report


def test_options_sweep_the_budget_the_training_size_and_an_option(request_of):
    swept = "--pmu-budget=3,4", "--pmu-budget=5", "--pmu-training-size=50,99", "--pmu-method=fs-svm,C=[1,2]"
    request = request_of(*swept)
    cells = request.study.cells()
    assert len({str(CheckedCell(cell, request.study, request, True)) for cell in cells}) == 3 * 2 * 2
    (again,) = request_of(*request.options_for(request.study, cells[-1])).study.cells()
    assert again.names == cells[-1].names


def test_an_empty_name_does_not_turn_the_baseline_off(request_of):
    with pytest.raises(InputError, match="--pmu-baseline was given an empty value"):
        _ = request_of("--pmu-baseline=").gate


def test_saving_to_one_file_is_still_held_to_another(request_of):
    assert request_of("--pmu-save-baseline=new.json", "--pmu-baseline=old.json").gate.path.name == "old.json"
    assert request_of("--pmu-save-baseline", "--pmu-baseline=old.json").gate is None


def test_required_buses_may_hold_spaces_and_be_repeated(request_of, pytester):
    feeder = pytester.path / "star.dss"
    feeder.write_text(re.sub(r"(bus\d)=c2", r'\1="pole 7"', feeder.read_text()))
    options = "--pmu-method=random", "--pmu-budget=5", "--pmu-require=Pole 7, a1", "--pmu-require=b1 b2"
    (cell,) = request_of(*options).study.cells()
    assert cell.require == ("pole 7", "a1", "b1", "b2")


def test_a_feeder_in_another_folder_does_not_hide_the_projects_settings(tmp_path, star_file):
    suite(project(tmp_path), "--pmu-feeder", star_file, "--pmu-method", "mine:ends", "--pmu-save-baseline")
    (saved,) = json.loads((tmp_path / "pmubench-baseline.json").read_text())["runs"]
    assert (saved["locator"], len(saved["buses"])) == ("mine:Nearest", 3)


def test_a_mistyped_method_gets_a_message_without_a_traceback(tmp_path):
    done, _ = suite(project(tmp_path), "--pmu-method", "fsnr-smv")
    assert done.returncode == 2
    assert "Did you mean fsnr-svm" in done.stdout
    assert "raise " not in done.stdout


def test_an_installed_package_registers_a_method_by_entry_point(tmp_path, monkeypatch):
    (project(tmp_path) / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1")
    points = "[pmubench.methods]\nmy-ends = mine:ends\n[pmubench.locators]\nnearest = mine:Nearest"
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    done, _ = suite(tmp_path, "--pmu-method", "my-ends", "--pmu-locator", "nearest")
    assert done.returncode == 0, done.stdout
    assert re.search(r"^1 +my-ends", done.stdout, re.MULTILINE)


def test_the_plug_in_loads_nothing_heavy_into_an_unrelated_run(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test_it(pytestconfig):\n"
        "    assert pytestconfig.getoption('pmu_method') is None\n"
        f"    assert not {HEAVY} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-m", "pytest", "-p", "pmubench.suite.plugin"], cwd=tmp_path, check=True)


@pytest.mark.full
def test_the_checks_work_from_a_built_wheel_in_a_new_environment(tmp_path):
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", wheel],
        check=True,
    )
    (folder := tmp_path / "elsewhere").mkdir()
    methods = [f"--pmu-method=mine:{name}" for name in ["ends", *BROKEN]]
    _, failures = suite(project(folder), *methods, "--pmu-report=out", python=python, plugin=())
    assert not failures_of("ends", failures)
    for method, (check, _) in BROKEN.items():
        assert [name for name, _ in failures_of(method, failures)] == [check]
    assert (folder / "out" / "report.html").exists()


@pytest.mark.full
def test_workers_of_xdist_check_a_task_and_tell_of_a_baseline_that_they_could_not_save(tmp_path):
    project(tmp_path).joinpath("pyproject.toml").unlink()
    study = pb.Study(feeders=[tmp_path / "star.dss"], conditions="field", faults=1000, budget=3)
    pb.freeze_task(study, "star-v1", tmp_path / "task.toml")
    options = "-n2", "--pmu-task=task.toml", "--pmu-locator=mine:Nearest", "--pmu-save-baseline"
    done, _ = suite(tmp_path, *options)
    assert done.returncode == 0
    assert done.stdout.count("task star-v1") == 1
    baseline = tmp_path / "pmubench-baseline.json"
    baseline.write_text(baseline.read_text().replace('"seed": 0', '"seed": "none"'))
    done, _ = suite(tmp_path, *options)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "Error: " in done.stdout
