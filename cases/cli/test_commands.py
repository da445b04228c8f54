"""The commands, as a user types them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import pmubench as pb
from pmubench.simulation.events_file import read_events

NEAREST = "cases.study.outsiders:Nearest"
FIELD = ("--conditions", "field")
FEW = ("--faults", 2000, *FIELD)
PMUS = ("--buses", "a2,b2,c2")
HEAVY = ("torch", "sklearn", "numba", "opendssdirect", "dss")


def without(modules, *arguments):
    """Run a command in a new process, which must load none of these modules."""
    report = f"atexit.register(lambda: print('Loaded:', set({modules}) & set(sys.modules), file=sys.stderr))"
    script = f"import atexit, sys; {report}; from pmubench.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Loaded: set()" in done.stderr
    return done.stdout


def test_help_and_version_load_nothing_heavy():
    assert "locate" in without((*HEAVY, "numpy", "pydantic"), "--help")
    assert without((*HEAVY, "numpy"), "--version") == f"pmubench {pb.__version__}\n"


def test_every_public_name_exists():
    assert all(getattr(pb, name) for name in pb.__all__)


def test_run_compares_two_methods_in_the_field_and_its_rerun_loads_nothing_heavy(command, star_file):
    arguments = "run", star_file, "--budget", 3, *FEW, "--out", "out", "--json"
    printed = command(*arguments).json
    assert printed == json.loads(Path("out/results.json").read_text())
    assert [(run["method"], run["locator"], run["conditions"]) for run in printed["runs"]] == [
        ("separability", "model-based", "field"),
        ("fsnr-svm", "model-based", "field"),
    ]
    assert all(run["location"]["accuracy"] > 0.85 and run["stress"] for run in printed["runs"])
    assert "separability" in Path("out/report.md").read_text()
    assert Path("out/report.html").exists()
    assert json.loads(without(HEAVY, *arguments))["runs"] == printed["runs"]


def test_run_takes_a_method_from_the_working_folder_and_keeps_its_prints_out_of_the_json(command, star_file):
    Path("chatty.py").write_text(
        "def place(problem, budget, rng):\n    print('hi')\n    return ['sub', 'a2']"
    )
    methods = "--method", "chatty:place", "--method", "cases.study.outsiders:raises"
    done = command(
        "run", star_file, "--budget", 3, *FEW, *methods, "--locator", NEAREST, "--no-stress", "--json"
    )
    assert [run["buses"] for run in done.json["runs"]] == [["sub", "a2"]]
    assert "raises FAILED" in done.err


def test_place_honours_required_and_forbidden_buses(command, star_file):
    placed = command(
        "place", star_file, *FIELD, "--budget", 4, "--require", "T1", "--forbid", "a2,b2", "--json"
    ).json
    assert (placed["method"], placed["conditions"], len(placed["buses"])) == ("separability", "field", 4)
    assert placed["buses"][:2] == ["sub", "t1"]
    assert not {"a2", "b2"} & set(placed["buses"])


def test_place_lists_the_lines_that_it_cannot_tell_apart(command, star_file):
    placed = command("place", star_file, *FIELD, "--budget", 2, "--require", "a2", "--json").json
    assert any({"b1", "c1"} <= set(group) for group in placed["indistinguishable"])


def test_place_speaks_of_a_coin_toss_only_where_it_lists_lines(command, star_file):
    few, all_ends = (
        command("place", star_file, *FIELD, "--budget", len(buses) + 1, "--require", ",".join(buses)).out
        for buses in (["a2"], ["a2", "b2", "c2", "s1"])
    )
    assert "coin toss" in few
    assert "cannot tell apart: none" in all_ends
    assert "coin toss" not in all_ends


def test_place_says_when_a_target_is_out_of_reach(command, star_file):
    done = command("place", star_file, "--target", 0.99, "--budget", 2, "--locator", NEAREST, *FEW)
    assert "99% is not reachable with up to 2 PMUs; the best is" in done.out


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("run ieee43", "ieee34"),
        ("run STAR --method fsnr-smv", "Did you mean fsnr-svm"),
        ("run STAR --method fsnr-svm,cost=5", "gamma"),
        ("run STAR --method nowhere:place", "working directory"),
        ("run STAR --method published-fs-svm --budget 3", "Use fs-svm"),
        ("run STAR --locator cnnn", "Did you mean cnn"),
        ("run STAR --conditions real", "field, ideal"),
        ("run STAR --budget 0", "from 1"),
        ("run STAR --faults 5", "200"),
        ("run STAR --out STAR", "not a writable folder"),
        ("run missing.toml", "no file"),
        ("place STAR --target 95", "such as 0.95"),
        ("place STAR --require a3", "Did you mean|Choose from"),
        ("place STAR --substation nowhere", "sub"),
        ("place STAR --budget 3 --method cases.study.outsiders:raises", "ZeroDivisionError"),
        ("simulate STAR --line spur --type BG", "Choose from: AG"),
        ("simulate STAR --line a1", "--type"),
        ("simulate STAR --out STAR", "input file"),
        ("simulate STAR --faults 5000000 --out all.csv", "--buses"),
        ("simulate STAR --cycles 0.2", "greater than or equal to 1"),
        ("simulate STAR --cycles 3 --rate 1000", "240"),
        ("simulate STAR --close nowhere", "Unknown"),
        ("train STAR", "--buses"),
        ("train STAR --buses a2 --seed 1 --seed 2", "one --seed"),
        ("train STAR --buses a2 --locator sklearn.svm:SVC", "state()"),
        ("locate missing.h5 recording.csv", "no model file"),
        ("compare STAR STAR", "not a results"),
    ],
)
def test_bad_input_gets_one_message_that_says_what_would_work(command, star_file, arguments, hint):
    done = command(*(star_file if word == "STAR" else word for word in arguments.split()))
    assert (done.status, done.out) == (2, "")
    assert any(words in done.err for words in hint.split("|")), done.err
    assert not list(Path().iterdir())


@pytest.fixture
def model(command, star_file):
    trained = command(
        "train", star_file, "--buses", "c2", "a2", "b2", *FEW, "--out", "model.h5", "--json"
    ).json
    assert trained["location"]["accuracy"] > 0.9
    return Path("model.h5")


@pytest.fixture
def recording(command, star_file):
    fault = "--line", "b2", "--type", "BCG", "--position", 0.25, "--r-fault", 2, "--r-ground", 5
    assert command("simulate", star_file, *PMUS, *FIELD, *fault, "--out", "fault.csv").status == 0
    return Path("fault.csv")


def test_a_truncated_or_newer_model_file_gets_a_clear_error(command, model, recording):
    Path("short.h5").write_bytes(model.read_bytes()[:3000])
    with h5py.File(model, "r+") as file:
        file.attrs["format"] = 99
    for path, hint in (("short.h5", "truncated"), (model, "Upgrade")):
        done = command("locate", path, recording)
        assert (done.status, hint in done.err) == (2, True)


def test_an_error_passes_no_control_character_to_the_terminal(command):
    with h5py.File("odd.h5", "w") as file:
        file.attrs["kind"] = "\x1b[2J\x9b31m"
    assert "is a pmubench  [2J 31m file" in command("train", "odd.h5", *PMUS).err


def test_a_model_file_never_chooses_code_to_import(command, star_file, recording):
    command("train", star_file, *PMUS, *FEW, "--locator", NEAREST, "--out", "own.h5")
    assert f"add --locator {NEAREST}" in command("locate", "own.h5", recording).err
    assert command("locate", "own.h5", recording, "--locator", NEAREST, "--json").json["line"] == "b2"


def test_training_from_an_events_file_needs_no_opendss(command, star_file, monkeypatch):
    expected = command("train", star_file, *PMUS, *FEW, "--json").json
    command("simulate", star_file, *FEW, "--out", "events.h5")
    assert "input file" in command("train", "events.h5", *PMUS, "--out", "events.h5").err
    monkeypatch.setenv("PMUBENCH_CACHE", "another cache")
    trained = json.loads(without(("opendssdirect", "dss"), "train", "events.h5", *PMUS, "--json"))
    assert trained["location"] == expected["location"]


def test_exported_data_sets_hold_the_measured_phasors_and_their_labels(command, star_file, star):
    for name in ("set.npz", "set.csv", "set.h5"):
        assert command("simulate", star_file, "--faults", 200, "--out", name, "--json").json["faults"] == 200
    test, arrays = read_events("set.h5")["test"], np.load("set.npz")
    table = np.genfromtxt("set.csv", delimiter=",", names=True, dtype=None, deletechars="")
    rows = arrays["part"] == "test"
    assert (
        list(arrays["line"][rows]) == list(table["line"][rows]) == [star.lines[i] for i in test.faults.line]
    )
    measured = test.measure(["s1"]).phasors[:, 1, 6]
    np.testing.assert_array_equal(arrays["during"][rows, list(arrays["channels"]).index("s1.va")], measured)
    np.testing.assert_array_equal(
        table["s1.va.during.re"][rows] + 1j * table["s1.va.during.im"][rows], measured
    )


def test_train_prints_its_conditions_and_the_patrol_beside_the_accuracy(command, star_file):
    crew = command("train", star_file, *PMUS, *FEW, "--json").json["crew"]
    printed = command("train", star_file, *PMUS, *FEW).out
    assert "under field conditions" in printed
    assert (
        f"mean {crew['patrol_mean_metres']:,.0f} m, 90th percentile {crew['patrol_p90_metres']:,.0f}"
        in printed
    )


def test_run_tests_under_other_conditions_than_it_trains_under(command, star_file):
    quick = "--method", "random", "--budget", 3, "--locator", NEAREST, "--no-stress", "--json"
    tests = "--test-conditions", "ideal", "--test-conditions", "field"
    runs = command("run", star_file, *FEW, *tests, *quick).json["runs"]
    assert [(run["trained_under"], run["conditions"]) for run in runs] == [
        ("field", "ideal"),
        (None, "field"),
    ]


def test_each_command_operates_the_switches_that_it_is_given(command, star_file):
    Path("switches.txt").write_text("c2\nspur\n")
    switched = star_file, *FIELD, "--faults", 200, "--open", "@switches.txt", "--open", "a2,b2", "--json"
    left, random = {"t1", "t2", "a1", "b1", "c1"}, ("--method", "random", "--budget", 6)
    assert command("simulate", *switched, "--out", "set.npz").status == 0
    assert set(np.load("set.npz")["line"]) == left
    model = command("train", *switched, "--buses", "a1", "--locator", NEAREST).json["model"]
    assert set(pb.read_model(model, NEAREST).feeder.lines) == left
    assert set(command("place", *switched, *random).json["buses"]) == {"sub", "t1", "hub", "a1", "b1", "c1"}
    (drawn,) = (
        command("run", *switched, *random, "--locator", NEAREST, "--no-stress").json["feeders"].values()
    )
    assert {line["name"] for line in drawn["lines"]} == left


def test_train_adds_switching_states_and_names_the_sensors_that_each_loses(command, star_file):
    options = *PMUS, *FIELD, "--faults", 200, "--locator", NEAREST, "--out", "model.h5"
    printed = command("train", star_file, *options, "--state", "open c2", "--state", "open spur").out
    assert printed.splitlines()[-2:] == ["  open c2 (without the sensors c2)", "  open spur"]
    states = pb.read_model("model.h5", NEAREST).other_states
    assert [state.feeder.opened for state in states] == [("c2",), ("spur",)]


@pytest.mark.parametrize(("cycles", "rate"), [(3, 60), (12, 60), (6, 120)])
def test_a_recorded_fault_lasts_its_cycles_and_clears(command, star_file, cycles, rate):
    fault = "--line", "a1", "--type", "AG", "--cycles", cycles, "--rate", rate, "--out", "fault.csv"
    assert command("simulate", star_file, *PMUS, *FIELD, *fault, "--json").json["cycles"] == cycles
    table = pd.read_csv("fault.csv")
    amperes = table["sub.ia magnitude (A)"] * np.exp(1j * np.radians(table["sub.ia angle (deg)"]))
    change = abs(amperes - amperes[0])
    assert np.diff(table["time (s)"]) == pytest.approx(1 / rate)
    assert change.sum() / change.max() == pytest.approx(cycles * rate / 60, abs=0.1)
    assert change.iloc[-1] < 0.01 * change.max()


def test_cycles_sets_the_duration_of_every_fault_of_a_set(command, star_file):
    options = *FIELD, "--faults", 200, "--cycles", 4, "--out", "set.npz", "--json"
    assert command("simulate", star_file, *PMUS, *options).json["conditions"] == "field (4 cycles)"
    assert np.load("set.npz")["frames_during"] == pytest.approx(3.5, abs=0.6)


def test_a_name_like_a_formula_stays_text_in_an_exported_table(command, star_file):
    Path("odd.dss").write_text(star_file.read_text().replace("line.t1", "line.+1+1"))
    command("simulate", "odd.dss", "--faults", 200, "--out", "set.csv")
    with Path("set.csv").open() as file:
        assert "'+1+1" in {row["line"] for row in csv.DictReader(file)}


def test_compare_exits_with_1_on_a_regression_and_2_on_other_faults(command, star_file):
    def run(out, buses, *options):
        Path("evolving.py").write_text(f"def place(problem, budget, rng): return {buses}")
        sys.modules.pop("evolving", None)
        usual = "--method", "evolving:place", "--locator", NEAREST, "--budget", 3, "--no-stress"
        assert command("run", star_file, *usual, *options, "--out", out).status == 0

    run("old", ["sub", "a2", "b2"], *FEW)
    run("new", ["sub", "t1"], *FEW)
    worse = command("compare", "old/results.json", "new/results.json")
    assert (worse.status, "buses: -a2 -b2 +t1" in worse.out) == (1, True)
    assert command("compare", "new", "old").status == 0
    Path("other.json").write_text(Path("old/results.json").read_text().replace('"faults": "', '"faults": "x'))
    assert command("compare", "old", "other.json").status == 2


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("evaluate", [["848"]]),
        ("placement_problem", []),
        ("simulate", [[]]),
        ("place", ["random"]),
        ("locate", ["a.csv"]),
    ],
)
def test_a_name_in_place_of_an_object_says_how_to_make_one(function, arguments):
    with pytest.raises(pb.InputError, match=r"Expected a \w+, as pb\."):
        getattr(pb, function)("ieee34", *arguments)
