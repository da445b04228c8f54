"""Files of every released format still open. Each sample was written by the version that had its format."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

import pmubench as pb
from pmubench.locators import model
from pmubench.simulation import events_file
from pmubench.study import results

NEAREST = "cases.study.outsiders:Nearest"
SUFFIXES = {1: "", 2: "-2"}  # of each format's samples


@pytest.fixture(params=SUFFIXES, ids="format {}".format)
def sample(request, command):
    """The path of a sample of one format, in a scratch copy of the folder."""
    shutil.copytree(Path(__file__).parent / "samples", ".", dirs_exist_ok=True)

    def of_this_format(name):
        path = Path(name).with_stem(Path(name).stem + SUFFIXES[request.param])
        assert format_of(path) == request.param
        return path

    return of_this_format


def format_of(path):
    if path.suffix == ".json":
        return json.loads(path.read_bytes())["format"]
    with h5py.File(path) as file:
        return file.attrs["format"]


def test_the_newest_formats_have_samples():
    assert {model.FORMAT, events_file.FORMAT, results.FORMAT} <= set(SUFFIXES)


def test_a_model_locates(command, sample):
    found = command("locate", sample("model.h5"), "recording.csv", "--locator", NEAREST, "--json").json
    assert found["line"] == "b1"


def test_events_train_a_locator(command, sample):
    trained = command("train", sample("events.h5"), "--buses", "b2", "--locator", NEAREST, "--json").json
    assert trained["faults"] == {"train": 140, "validation": 30, "test": 30}


def test_results_match_their_baseline(command, sample):
    assert pb.read_results(sample("results.json")).runs[0].buses == ["sub", "a2", "b2"]
    (change,) = command("compare", sample("baseline.json"), sample("results.json"), "--json").json["changes"]
    assert not change["regressed"]


@pytest.mark.parametrize("sample", [2], indirect=True)
def test_format_2_keeps_sensors_states_and_test_conditions(sample):
    events = events_file.read_events(sample("events.h5"))["test"]
    assert (events.buses, events.conditions.cycles) == (
        ("sub", "b2", "recloser@a1", "meter@s1", "fci@c1"),
        (2, 30),
    )
    (state,) = pb.read_model(sample("model.h5"), NEAREST).other_states
    assert state.feeder.opened == ("spur",)
    (run,) = pb.read_results(sample("results.json")).runs
    assert (run.trained_under, run.conditions) == ("field", "utility")
