"""`pmubench locate`: from recordings to what a crew is told."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from cases.simulation.devices import as_text, frames_of, noisy, polar, waveforms, write_comtrade
from pmubench.locators.combining import StageAnswer, combined
from pmubench.locators.interface import Predictions, Suspect, Verdict
from pmubench.simulation import FIELD, IDEAL, UTILITY
from pmubench.simulation.recording import read_recording

PMUS = ["a2", "b2", "c2"]
UTM_17N = "EPSG:32617"
# Kilometres east and north of a point on the zone's central meridian, 81 degrees west, at 36.1447 north
PLACES = {"sub": (0, 0), "t1": (1, 0), "hub": (2, 0), "s1": (1, -1.5)}
PLACES |= {"a1": (2, 2), "a2": (2, 4), "b1": (4, 0), "b2": (6, 0), "c1": (2, -2), "c2": (2, -4)}
ON_B2 = pb.Fault("b2", "BCG", 0.25, 2, 5)


@pytest.fixture(scope="module")
def model_file(star_file, tmp_path_factory):
    """Of the star with coordinates, a fuse on one lateral, and a tie between two."""
    folder = tmp_path_factory.mktemp("mapped")
    rows = [f"{bus},{500_000 + 1000 * x},{4_000_000 + 1000 * y}" for bus, (x, y) in PLACES.items()]
    (folder / "xy.csv").write_text("\n".join(rows))
    more = "new fuse.fb monitoredobj=line.b1 ratedcurrent=1000\nbuscoords xy.csv\n"
    (folder / "mapped.dss").write_text(star_file.read_text() + more)
    model = pb.train(pb.load_feeder(folder / "mapped.dss"), PMUS, conditions=FIELD.changed(faults=2000))
    pb.write_model(folder / "model.h5", model)
    return folder / "model.h5"


@pytest.fixture(scope="module")
def model(model_file):
    return pb.read_model(model_file)


@pytest.fixture
def record(model, command):
    def record(name, *steps, feeder=model.feeder, columns=polar):
        """A PMU recording of these (fault or "healthy" or "dead", cycles), after 30 healthy cycles."""
        steps = steps or ((ON_B2, 6), ("dead", 10))
        faults = [fault for fault, _ in steps if isinstance(fault, pb.Fault)] or [ON_B2]
        truth = pb.simulate(feeder, faults).measure(PMUS, IDEAL)
        healthy, faulted = truth.phasors[0, 0], iter(truth.phasors[:, 1])
        named = {"healthy": healthy, "dead": healthy * (np.arange(len(healthy)) < 3)}
        states = [named[state] if isinstance(state, str) else next(faulted) for state, _ in steps]
        times = 30.3 + np.cumsum([0, *(cycles for _, cycles in steps)])
        seconds, frames = frames_of([healthy, *states], times[:-1], times[-1], hertz=0.03)
        Path(name).parent.mkdir(exist_ok=True)
        clock = "2025-03-01 14:05:{:09.6f}".format
        Path(name).write_text(as_text(truth, seconds, noisy(frames), columns, clock, "time"))
        return name

    return record


def test_the_answer_gives_the_place_the_times_the_current_and_the_protection(
    command, model_file, model, record
):
    found = command("locate", model_file, record("fault.csv"), "--json").json
    best, (first, *_) = found["lines"][0], found["stretches"]
    assert (found["verdict"], found["line"], found["fault_type"]) == ("located", "b2", "BCG")
    assert (found["shortlist"], found["further_faults"], found["notes"]) == (["b2"], [], [])
    assert best["metres"] == pytest.approx(500, abs=150)  # b2 is written from its far end
    assert best["metres_from_substation"] == pytest.approx(6000 - best["metres"])
    assert first["start_metres"] < 500 < first["end_metres"] < first["start_metres"] + 600
    assert first["ends"][0]["xy"] == pytest.approx([506_000 - first["start_metres"], 4_000_000])
    assert (found["time"][:22], found["shots"]) == ("2025-03-01T14:05:00.50", 1)
    assert found["duration_seconds"] == pytest.approx(0.1, abs=0.002)
    amperes = abs(pb.simulate(model.feeder, [ON_B2]).substation_currents()).max()
    assert found["fault_amperes"] == pytest.approx(amperes, rel=0.003)
    assert (found["protection"]["kind"], found["protection"]["name"]) == ("fuse", "fb")


def test_the_printed_form_explains_itself(command, model_file, record):
    printed = command("locate", model_file, record("fault.csv"), "--crs", UTM_17N).out
    for words in (
        "BCG fault on line b2",
        "phases B and C to ground",
        "m from b2 toward b1",
        "fuse fb at bus hub",
    ):
        assert words in printed
    assert "(36.144" in printed


def test_a_missing_pmu_is_named_and_the_others_answer(command, model_file, record):
    dark = record("fault.csv", columns=lambda name, values: {} if name[:2] == "a2" else polar(name, values))
    printed = command("locate", model_file, dark).out
    assert "on line b2" in printed
    assert "Missing PMUs: a2" in printed


def test_a_quiet_recording_has_no_fault(command, model_file, record):
    found = command("locate", model_file, record("quiet.csv", ("healthy", 9)), "--json").json
    assert (found["verdict"], found["lines"], found["onset_seconds"]) == ("no fault", [], None)


def test_a_poor_fit_says_so_and_still_sends_the_crew_somewhere(command, model_file, model, record, star_file):
    longer = star_file.read_text().replace(
        "bus2=hub linecode=three length=1", "bus2=hub linecode=three length=9"
    )
    Path("other.dss").write_text(longer)
    record("other.csv", (pb.Fault("a2", "ABC"), 20), feeder=pb.load_feeder("other.dss"))
    found = command("locate", model_file, "other.csv", "--json").json
    assert (found["verdict"], found["fault_type"][:3]) == ("does not fit the model", "ABC")
    assert found["stretches"]
    assert any("under field conditions" in note and "--conditions utility" in note for note in found["notes"])
    assert "kinder" not in str(pb.locate(replace(model, conditions=UTILITY), "other.csv").notes)
    assert found["spot"]["metres_from_substation"] > 0
    assert "does not fit the model" in command("locate", model_file, "other.csv").out


def test_reversed_currents_give_the_right_line_and_name_the_cause(model, record):
    reverse = record(
        "fault.csv", columns=lambda name, values: polar(name, -values if ".i" in name else values)
    )
    found = pb.locate(model, reverse)
    assert (found.line, found.suspects) == ("b2", ["sub"])
    assert "polarity" in found.notes[0]


@pytest.mark.parametrize(
    ("conditions", "fault", "words"),
    [
        (UTILITY, pb.Fault("b1", "AG", 0.5, 1, 40), None),
        (UTILITY, pb.Fault("b1", "AG", 0.5, 1, 200), "well above the 0.002 to 53 ohm"),
        (UTILITY, pb.Fault("b1", "BC", 0.5, 9), "well above the 0.001 to 3 ohm"),
        (FIELD, pb.Fault("b1", "AG", 0.5, 0.01, 0.01), "well below"),
    ],
)
def test_a_resistance_beyond_the_training_gets_a_note(model, record, conditions, fault, words):
    found = pb.locate(replace(model, conditions=conditions), record("fault.csv", (fault, 20)))
    assert [words in note for note in found.notes if "resistance" in note] == ([True] if words else [])


@pytest.mark.parametrize("between", ["healthy", "dead"])
def test_every_fault_of_a_file_is_reported(command, model_file, record, between):
    steps = (
        (pb.Fault("a2", "AG", 0.5, 1, 2), 5),
        (between, 60),
        (pb.Fault("c2", "AG", 0.5, 1, 2), 5),
        ("dead", 9),
    )
    found = command("locate", model_file, record("two.csv", *steps), "--json").json
    (second,) = found["further_faults"]
    assert (found["line"], second["line"], second.keys()) == ("a2", "c2", found.keys())
    assert second["onset_seconds"] == pytest.approx(95.3 / 60, abs=0.005)
    assert "Fault 2 of 2" in command("locate", model_file, "two.csv").out


@pytest.mark.parametrize("between", ["healthy", "dead"])
def test_shots_and_stages_are_one_fault(model, record, between):
    single, wetter = pb.Fault("b2", "BG", 0.25, 2, 5), pb.Fault("b2", "BG", 0.25, 1, 1)
    steps = (single, 4), (between, 30), (wetter, 8), (ON_B2, 8), ("dead", 9)
    found = pb.locate(model, record("shots.csv", *steps))
    assert (found.line, found.shots, found.fault_types, found.further_faults) == ("b2", 2, ["BG", "BCG"], [])
    assert found.duration_seconds == pytest.approx(20 / 60, abs=0.02)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([0.7, 0.3, 0], [0.7, 0.3, 0], [0.7, 0.3, 0]),
        ([0.5, 0.5, 0], [0, 0.5, 0.5], [0, 1, 0]),
        ([1 / 3] * 3, [0.9, 0.1, 0], [0.9, 0.1, 0]),
    ],
    ids=["a repeat is no surer", "each rules lines out", "a vague stage costs nothing"],
)
def test_the_evidence_of_stages_adds_up_without_overconfidence(model, record, first, second, expected):
    (recorded,) = read_recording(record("fault.csv"), model.feeder, PMUS).stages
    answers = (Predictions(np.pad([lines], ((0, 0), (0, 6))), np.zeros(1, int)) for lines in (first, second))
    together = combined([StageAnswer(recorded, model, 1, answer) for answer in answers])
    assert together.line_probabilities[0, :3] == pytest.approx(expected)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def folder(record):
    record("events/1.csv")
    Path("events/2.csv").write_text("=cmd,this is no recording\n")
    record("events/3.csv", ("healthy", 9))
    record(
        "events/4.csv", (pb.Fault("spur", "AG"), 30), ("healthy", 60), (pb.Fault("c1", "BC"), 3), ("dead", 9)
    )
    return "events"


def test_a_folder_gives_a_row_for_each_fault_and_for_each_bad_file(command, model_file, folder):
    for _ in range(2):  # the first table now lies among the recordings
        done = command("locate", model_file, folder, "--out", "events/located.csv")
        rows = table("events/located.csv")
        assert [(row["file"][-5:], row["fault"], row["verdict"], row["line"]) for row in rows] == [
            ("1.csv", "1", "located", "b2"),
            ("2.csv", "", "error", ""),
            ("3.csv", "", "no fault", ""),
            ("4.csv", "1", "located", "spur"),
            ("4.csv", "2", "located", "c1"),
        ]
    assert (done.status, "2.csv" in rows[1]["error"], "2.csv" in done.out) == (0, True, True)
    assert (float(rows[0]["x"]), rows[0]["longitude"]) == (pytest.approx(505_500, abs=150), "")
    assert "spur" in command("locate", model_file, folder).out


def test_a_recording_gets_the_same_answer_alone_and_in_a_batch_with_one_prediction(
    command, model_file, model, folder, monkeypatch
):
    alone, sizes, predict = pb.locate(model, "events/1.csv"), [], type(model.locator).predict
    monkeypatch.setattr(
        type(model.locator), "predict", lambda self, seen: sizes.append(len(seen)) or predict(self, seen)
    )
    first, bad, *_ = command("locate", model_file, folder, "--json").json
    assert first["spot"]["xy"] == pytest.approx(alone.spot.xy, abs=0.1)
    assert first["stretches"][0]["start"] == pytest.approx(alone.stretches[0].start, abs=1e-4)
    assert (sizes, first["error"], bool(bad["error"])) == ([3], None, True)


def test_geojson_holds_the_stretches_in_degrees(command, model_file, folder):
    assert command("locate", model_file, folder, "--out", "map.geojson", "--crs", UTM_17N).status == 0
    features = json.loads(Path("map.geojson").read_text())["features"]
    assert [feature["geometry"] is None for feature in features] == [False, True, True, False, False]
    (west, latitude), (east, _) = sorted(features[0]["geometry"]["coordinates"][0])
    assert west < -81 + 5.5 / (111.32 * np.cos(np.radians(36.1447))) < east
    assert latitude == pytest.approx(36.1447, abs=1e-4)


def test_a_fault_that_is_not_on_the_map_says_so(command, model, folder):
    known = {bus: xy for bus, xy in model.feeder.coordinates.items() if bus != "b2"}
    pb.write_model("partial.h5", replace(model, feeder=replace(model.feeder, coordinates=known)))
    printed = command("locate", "partial.h5", folder, "--out", "map.geojson", "--crs", UTM_17N).out
    unmapped, *_, mapped = json.loads(Path("map.geojson").read_text())["features"]
    assert (unmapped["geometry"], "map" in mapped["properties"]["notes"]) == (None, False)
    assert "not on the map: the feeder's files give no coordinates for b2" in unmapped["properties"]["notes"]
    assert printed.count("Not on the map, for lack of coordinates: the stretches on b2") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "map.geojson"], "needs longitude and latitude"),
        (["--crs", "EPSG:4326"], "may be only a drawing's"),
        (["--crs", "EPSG:2264"], "may be only a drawing's"),  # in feet
        (["--crs", "the moon"], "Unknown coordinate system"),
        (["--out", "fault.csv"], "fault.csv"),
        (["--out", "located.xlsx"], ".geojson"),
        (["--plot", "event.jpg"], ".png or .svg or .pdf"),
        (["--plot", "event.png", "again.csv"], "draws one event"),
        (["--open", "b1"], "not trained with those switches"),
    ],
)
def test_a_bad_option_is_refused_and_writes_nothing(command, model_file, record, options, message):
    before = {name: Path(record(name)).read_bytes() for name in ("fault.csv", "again.csv")}
    done = command("locate", model_file, "fault.csv", *options)
    assert (done.status, message in done.err) == (2, True)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


def test_a_drawing_within_the_range_of_degrees_is_not_taken_for_them(model, record):
    drawn = replace(model, feeder=replace(model.feeder, coordinates=PLACES))
    with pytest.raises(pb.InputError, match="111 times as long"):
        pb.locate(drawn, record("fault.csv"), crs="EPSG:4326")


def test_nothing_readable_is_an_error(command, model_file):
    Path("events").mkdir()
    assert "no recording in events" in command("locate", model_file, "events").err
    Path("events/a.csv").write_text("nothing")
    assert [command("locate", model_file, path).status for path in ("events", "events/a.csv")] == [2, 2]


def test_the_files_of_several_devices_make_one_event(command, model_file, model):
    truth = pb.simulate(model.feeder, [ON_B2]).measure(PMUS, IDEAL)
    before, during = truth.phasors[0]
    waves = waveforms([before, during, before], [6.2, 10.2], np.arange(16 * 32) / 32)
    Path("events").mkdir()
    write_comtrade(Path("events/relay.cfg"), truth.channels[:6], waves[:, :6], 1920)
    late = "01/03/2025,14:05:00.025000"
    write_comtrade(Path("events/ends.cfg"), truth.channels[6:], waves[48:, 6:], 1920, late)
    (found,) = command("locate", model_file, "events", "--json").json
    assert (len(found["files"]), found["line"], found["missing_pmus"]) == (2, "b2", [])
    assert found["onset_seconds"] == pytest.approx(
        6.2 / 60, abs=0.004
    )  # from the earlier file's first sample


@pytest.fixture(scope="module")
def switching_states(star_file, tmp_path_factory):
    """A model of the star as it usually is, and one in which a tie feeds line a2 from bus b2."""
    ties = "new line.sa bus1=a1 bus2=x switch=yes\nnew line.tie bus1=b2 bus2=x switch=yes\nopen line.tie\n"
    script = (
        star_file.read_text()
        .replace("line.a2 bus1=a1", "line.a2 bus1=x")
        .replace("set volt", f"{ties}set volt")
    )
    file = tmp_path_factory.mktemp("tied") / "tied.dss"
    file.write_text(script)
    states = [pb.load_feeder(file), pb.load_feeder(file, open=["sa"], close=["tie"])]
    return [pb.train(feeder, PMUS, conditions=FIELD.changed(faults=1000)) for feeder in states]


@pytest.mark.parametrize("line", ["a2", "b1"])
def test_a_tie_that_the_model_never_closed_widens_a_doubtful_answer(switching_states, record, line):
    usual, moved = switching_states
    found = pb.locate(usual, record("moved.csv", (pb.Fault(line, "AG", 0.5, 1, 1), 9), feeder=moved.feeder))
    assert line in found.shortlist
    assert found.line == line or found.lines[0].probability < 0.6
    assert any("ties open: tie" in note and "--state" in note for note in found.notes)


def test_an_open_tie_does_not_widen_an_answer_that_fits(switching_states, record):
    usual, _ = switching_states
    found = pb.locate(usual, record("usual.csv", (ON_B2, 9), feeder=usual.feeder))
    assert (found.shortlist, found.notes) == (["b2"], [])


def test_the_switching_state_is_taken_or_weighed(command, switching_states, record):
    usual, moved = switching_states
    pb.write_model("both.h5", replace(usual, other_states=(moved,)))
    record("moved.csv", (pb.Fault("a2", "AG", 0.5, 1, 1), 9), feeder=moved.feeder)
    for options in ([], ["--open", "sa", "--close", "tie"]):
        found = command("locate", "both.h5", "moved.csv", "--json", *options).json
        assert (found["line"], found["state"]) == ("a2", "open sa, close tie")
        printed = command("locate", "both.h5", "moved.csv", *options).out
        weighed = found["state_probability"] is not None, "close tie (probability" in printed
        assert weighed == (not options, not options)
        assert found["spot"]["metres_from_substation"] == pytest.approx(7000, abs=300)


def test_a_locator_that_gives_only_lines_still_gives_stretches(model, record):
    class Plain:
        def predict(self, measurements):
            doubt = {0: Suspect(("a2",), "Check a2.")}
            return Predictions(
                np.eye(9)[[2]], np.zeros(1, int), verdicts=np.array([Verdict.LOCATED]), suspects=doubt
            )

    found = pb.locate(replace(model, locator=Plain()), record("fault.csv"))
    assert [(each.line, each.start_metres, each.end_metres) for each in found.stretches] == [("a1", 0, 2000)]
    assert (found.spot, found.suspects, found.notes) == (None, ["a2"], ["Check a2."])


def test_the_plot_shows_the_frames_used_and_the_stretches(command, model_file, record):
    for steps in ((), (("healthy", 9),)):  # the second picture replaces the first
        assert command("locate", model_file, record("fault.csv", *steps), "--plot", "event.svg").status == 0
        drawn = Path("event.svg").read_text()
        assert ("frames used in the fault" in drawn, "stretches to patrol" in drawn) == (not steps,) * 2


@pytest.mark.full
@pytest.mark.parametrize("master", ["Master.dss", "IEEE123_PV_base.dss"])
def test_a_fault_from_another_simulator_is_found_at_its_bus(command, public_feeders, master):
    """PNNL's transient simulation of a BG fault at bus 1, against a model with either source."""
    folder = public_feeders.parent / "recordings" / "pnnl-ieee123"
    if not folder.is_dir():
        pytest.skip(f"needs {folder}")
    sensors = "--substation", 150, "--buses", 150
    assert command("train", folder / master, *sensors, "--out", "model.h5").status == 0
    files = folder / "f1_1b274run.cfg", "--channels", folder / "channels.toml"
    found = command("locate", "model.h5", *files, "--json").json
    best = found["lines"][0]
    assert (found["verdict"], found["fault_type"], found["further_faults"]) == ("located", "BG", [])
    assert "1" in (best["bus1"], best["bus2"])
    assert best["metres_from_substation"] == pytest.approx(122, abs=25)


@pytest.mark.parametrize(("conditions", "advised"), [(IDEAL, True), (FIELD, True), (UTILITY, False)])
def test_a_located_fault_with_a_poor_fit_blames_kind_conditions(model, record, conditions, advised):
    class Doubtful:
        def predict(self, measurements):
            return Predictions(np.eye(9)[[2]], np.zeros(1, int), suspects={0: Suspect((), "A poor fit.")})

    found = pb.locate(replace(model, locator=Doubtful(), conditions=conditions), record("fault.csv"))
    assert (found.verdict, "--conditions utility" in found.notes[-1]) == ("located", advised)
