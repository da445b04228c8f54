"""`pmubench place` as a planner types it, on the nine-line feeder."""

import csv
import json
import shlex
from pathlib import Path

import pytest

import pmubench as pb
from pmubench.name_lists import with_files_read
from pmubench.report.plotting.scale_bar import metres_a_unit
from pmubench.study.drawing import drawing_of

FEW = ("--faults", 1000)
QUESTION = ("--cost", "pmu=20, recloser=25,FCI = 1", "--spend", 24, "--require", "recloser@a1", *FEW)
# Kilometres east and north of the substation, as far apart as the lines are long.
PLACES = {"sub": (0, 0), "t1": (1, 0), "hub": (2, 0), "s1": (1, 1.5), "a1": (2, 2), "a2": (2, 4)}
PLACES |= {"b1": (4, 0), "b2": (6, 0), "c1": (2, -2), "c2": (2, -4)}


@pytest.fixture(scope="module")
def mapped(star_file, tmp_path_factory):
    """In UTM zone 17N, with the substation on its central meridian, 81 degrees west."""
    folder = tmp_path_factory.mktemp("mapped")
    rows = (f"{bus},{500_000 + 1000 * x},{4_000_000 + 1000 * y}\n" for bus, (x, y) in PLACES.items())
    (folder / "xy.csv").write_text("".join(rows))
    (folder / "star.dss").write_text(star_file.read_text() + "buscoords xy.csv\n")
    return folder / "star.dss"


def test_a_purchase_keeps_to_the_money_and_the_rules_and_beats_the_relay(command, mapped):
    plan = command("place", mapped, *QUESTION, "--only", "three-phase", "--forbid", "b?", "--json").json
    prices = {"fci": 1, "recloser": 25}
    assert plan["cost"] == sum(prices.get(name.partition("@")[0], 20) for name in plan["bought"]) <= 24
    assert set(plan["sensors"]) == {"sub", "recloser@a1", *plan["bought"]}
    assert not {"s1", "b1", "b2"} & set(plan["sensors"])
    today, *_, best = plan["curve"]
    assert (today["locator"], today["cost"], today["sensors"]) == ("takagi", 0, ["sub"])
    assert best["chosen"]
    assert best["patrol_interval"][1] < today["patrol_interval"][0] / 2
    assert not today["tied_with_chosen"]


def test_the_plans_files_agree_and_train_takes_them(command, mapped):
    done = command("place", mapped, *QUESTION, "--out", "plan", "--crs", "EPSG:32617")
    assert "site rules" not in done.out
    assert "recloser, owned" in Path("plan/figures/map.svg").read_text()
    assert "with the substation's relay alone" in " ".join(done.out.split())
    sensors = json.loads(Path("plan/placement.json").read_text())["sensors"]
    rows = list(csv.DictReader(Path("plan/plan.csv").read_text("utf-8-sig").splitlines()))
    assert [row["sensor"].removeprefix("pmu@") for row in rows] == sensors
    recloser = next(row for row in rows if row["kind"] == "recloser")
    assert [recloser[key] for key in ("status", "bus", "metres_from_substation")] == ["owned", "hub", "2000"]
    substation = json.loads(Path("plan/plan.geojson").read_text())["features"][0]
    assert substation["geometry"]["coordinates"] == pytest.approx([-81, 36.145], abs=0.001)
    assert "about 2.0 km" in Path("plan/figures/map.svg").read_text()
    assert "Money spent" in Path("plan/report.html").read_text()
    for given in (["--sensors", "@plan/plan.csv"], ["--plan", "plan/placement.json"]):
        assert (
            command("train", mapped, *given, "--locator", "takagi", *FEW, "--json").json["buses"] == sensors
        )


def test_the_answer_says_that_site_rules_do_not_bind_the_indicators_that_it_buys(command, mapped):
    done = command("place", mapped, *QUESTION, "--only", "three-phase", "--forbid", "b?")
    assert "do not bind fault indicators" in " ".join(done.out.split())


@pytest.mark.parametrize("name", ["run", "export"])
def test_a_task_file_without_its_ending_is_pointed_out(command, name):
    Path("small-v1.toml").touch()
    done = command(name, "small-v1")
    assert done.status == 2
    assert "in small-v1.toml, write its ending too" in done.err


def test_python_gives_the_same_purchase(command, mapped):
    conditions, prices = (
        pb.load_conditions("utility").changed(faults=1000),
        {"pmu": 20, "recloser": 25, "fci": 1},
    )
    purchase = pb.plan_purchase(
        pb.load_feeder(mapped), prices, 24, require="recloser@a1", conditions=conditions
    )
    assert (
        purchase.model_dump(mode="json")["curve"]
        == command("place", mapped, *QUESTION, "--json").json["curve"]
    )


def test_without_prices_a_budget_counts_pmus_and_what_stays_ambiguous_is_in_metres(command, mapped):
    plan = command("place", mapped, "--budget", 1, "--require", "recloser@a1", *FEW, "--json").json
    assert (plan["buses"], plan["sensors"]) == (["sub"], ["sub", "recloser@a1"])
    assert sorted(line for group in plan["ambiguous"] for line in group["lines"]) == ["b1", "b2", "c1", "c2"]
    assert plan["ambiguous_metres"] == 8000
    assert {group["metres_from_substation"] for group in plan["ambiguous"]} == {2000, 4000}


def test_a_target_in_metres_gives_the_cheapest_plan_that_surely_reaches_it(command, mapped):
    plan = command("place", mapped, "--target", "300m", *FEW, "--json").json
    chosen = next(point for point in plan["curve"] if point["chosen"])
    assert plan["target"]["reached"]
    assert chosen["patrol_interval"][1] <= 300
    cheaper = [point for point in plan["curve"] if point["cost"] < chosen["cost"]]
    assert cheaper[-1]["cost"] == chosen["cost"] - 1
    assert all(point["patrol_interval"][1] > 300 for point in cheaper)


def test_a_plan_that_must_survive_is_measured_without_a_sensor(command, mapped):
    plan = command("place", mapped, "--budget", 2, "--survive", 1, "--require", "a2", *FEW, "--json").json
    assert plan["curve"][-1]["lost"] == "a2"
    assert plan["intact"]["accuracy"] > plan["curve"][-1]["accuracy"] + 0.1


def test_a_count_of_pmus_keeps_to_a_file_of_sites_and_a_drawing_gets_no_degrees(command, mapped):
    Path("sites.txt").write_text("A*\ns1  # one phase\n")
    rules = "--only", "@sites.txt", "--only", "three-phase"
    plan = command(
        "place", mapped, "--method", "random", "--budget", 3, *rules, "--out", "plan", "--json"
    ).json
    assert sorted(plan["sensors"]) == ["a1", "a2", "sub"]
    features = json.loads(Path("plan/plan.geojson").read_text())["features"]
    assert [feature["geometry"] for feature in features] == [None] * 3


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffsensor,kind\r\npmu@a2,pmu\r\nfci@b1,fci\r\n",
        '"note";"Sensor"\n"pole 7, left";"pmu@a2"\n\n;fci@b1\n',
        "sensor\npmu@a2\nfci@b1",
    ],
)
def test_a_plans_table_is_read_as_a_spreadsheet_saves_it(tmp_path, saved):
    (tmp_path / "plan.csv").write_bytes(saved.encode())
    assert with_files_read([f"@{tmp_path}/plan.csv"]) == ["pmu@a2", "fci@b1"]


def test_a_map_has_a_scale_only_if_its_lines_agree_on_one(mapped, star):
    drawing = drawing_of(pb.load_feeder(mapped))
    in_feet = {bus: (x / 0.3048, y / 0.3048) for bus, (x, y) in drawing.coordinates.items()}
    squashed = {bus: (x, y / 4) for bus, (x, y) in drawing.coordinates.items()}
    assert metres_a_unit(drawing.model_copy(update={"coordinates": in_feet})) == pytest.approx(0.3048)
    assert metres_a_unit(drawing.model_copy(update={"coordinates": squashed})) is None
    assert metres_a_unit(drawing_of(star)) is None


def test_inspect_gives_what_a_list_of_sites_is_made_from(command, mapped):
    facts = command("inspect", mapped, "--json").json
    assert facts["bus_details"]["s1"] == {"phases": "A", "coordinates": [501_000, 4_001_500]}
    assert facts["line_details"]["b2"] == {"bus1": "b2", "bus2": "b1", "phases": "ABC", "metres": 2000}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("--spend 10", "needs prices"),
        ("--cost pmu=20 --budget 3", "--spend"),
        ("--cost pmu=20,000", "no comma inside"),
        ("--cost pmu=$20", "no currency sign"),
        ("--cost pmu=20 --cost pmu=30", "two prices"),
        ("--cost pmus=20", "Did you mean pmu"),
        ("--cost pmu=0", "above 0"),
        ("--cost pmu=1 --seed 0 --seed 1", "once for each"),
        ("--method random --require recloser@a1", "Leave it out"),
        ("--survive 1 --budget 1 --require a2", "from 2"),
        ("--cost pmu=1 --require a2 --forbid a2", "cannot be forbidden"),
        ("--cost pmu=1 --out plan.geojson", "--crs"),
        ("--cost pmu=1 --crs EPSG:4326", "only a drawing's"),
        ("--cost pmu=1 --out own", "no plan from pmubench"),
        ("--require @own/other.json", "not a placement"),
        ("--require own/plan.csv", "write @own/plan.csv"),
    ],
)
def test_a_bad_question_is_refused(command, mapped, arguments, hint):
    Path("own").mkdir()
    Path("own/plan.csv").write_text("my poles")
    Path("own/other.json").write_text("[1]")
    done = command("place", mapped, *shlex.split(arguments))
    assert (done.status, Path("own/plan.csv").read_text()) == (2, "my poles")
    assert hint in done.err
