"""Each key of the conditions changes what it says, as the engine's own elements show."""

from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from pmubench.feeder.opendss.engine import compiled, settle
from pmubench.simulation import (
    BUILT_IN,
    FAULT_TYPES,
    FIELD,
    IDEAL,
    UTILITY,
    draw_events,
    draw_faults,
    fault_prior,
    load_conditions,
)
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter

EVERY_KIND = Path(__file__).parent / "every_kind.dss"
LINES = ["code", "matrices", "sequence", "geometry", "spacing", "cable", "lateral", "swapped"]
LOADS = ["kw", "kva", "xfkva", "kwh", "fixed", "lone"]
REGULATING = "new generator.model3 bus1=f kv=12.47 kw=100 model=3 vpu=1.2 maxkvar=30 minkvar=-30"


@pytest.fixture(scope="module")
def feeder():
    return pb.load_feeder(EVERY_KIND, substation="sub")


@pytest.fixture
def extended(tmp_path):
    def load(commands):
        (tmp_path / "more.dss").write_text(f"{EVERY_KIND.read_text()}\n{commands}\ncalcvoltagebases")
        return pb.load_feeder(tmp_path / "more.dss", substation="sub")

    return load


def observed(feeder, read, elements, points=40, **keys):
    """What `read` finds for each element: in the snapshot, and (points, ...) with only these keys varied."""

    def each(dss):
        found = {}
        for name in elements:
            assert dss.Circuit.SetActiveElement(name) >= 0
            found[name] = read(dss.CktElement)
        return found

    with compiled(feeder.script) as dss:
        settle(dss)
        snapshot, seen = each(dss), []
        setter = PointSetter(dss, feeder, Draw(IDEAL.changed(**keys), 0, "test"))
        for number in range(points):
            setter.set(OperatingPoint(None, number))
            settle(dss)
            seen.append(each(dss))
    return [(snapshot[name], np.array([point[name] for point in seen])) for name in elements]


def primitive(element):
    flat = np.array(element.YPrim()).view(complex)
    return flat.reshape(round(len(flat) ** 0.5), -1)


def series_ohms(element):
    count = element.NumConductors()
    return np.linalg.inv(-primitive(element)[:count, count:])


def kilovolt_amperes(element):
    return np.array(element.Powers()).view(complex).sum()


def line_ohms(feeder, **keys):
    return observed(feeder, series_ohms, [f"line.{name}" for name in LINES], **keys)


def assert_fills(values, lowest, highest):
    """All values lie in the range, and come near both of its ends."""
    margin = (highest - lowest) / 5
    assert lowest - 1e-5 < np.min(values) < lowest + margin
    assert highest - margin < np.max(values) < highest + 1e-5


def test_impedance_error_stretches_each_line_on_its_own(feeder):
    stretches = []
    for model, seen in line_ohms(feeder, impedance_error=0.1):
        stretches.append((seen[:, 0, 0] / model[0, 0]).real)
        assert seen == pytest.approx(stretches[-1][:, None, None] * model, rel=1e-6)
        assert_fills(stretches[-1], 0.9, 1.1)
    assert np.abs(np.corrcoef(stretches) - np.eye(len(LINES))).max() < 0.6


def test_earth_return_error_changes_all_lines_together_and_not_their_positive_sequence(feeder):
    errors = []
    for model, seen in line_ohms(feeder, earth_return_error=0.15):
        change = seen - model
        assert change == pytest.approx(change[:, :1, :1] * np.ones_like(model), abs=1e-8)
        if len(model) > 1:
            errors.append(change[:, 0, 1] / model[~np.eye(len(model), dtype=bool)].mean())
        else:  # its earth return is a good part of its impedance
            assert 0.2 < np.abs(change[:, 0, 0] / errors[0] / model[0, 0]).mean() < 0.6
    assert np.array(errors) == pytest.approx(np.tile(errors[0].real, (len(errors), 1)), abs=1e-6)
    assert_fills(errors[0].real, -0.15, 0.15)


def test_conductor_error_changes_all_lines_together_and_only_their_own_resistance(feeder):
    errors = []
    for model, seen in line_ohms(feeder, conductor_error=0.08):
        change = seen - model
        assert change == pytest.approx(change.real * np.eye(len(model)), abs=1e-8)
        if len(model) > 1:
            mutual = model[~np.eye(len(model), dtype=bool)].mean()
            errors.append(change[:, 0, 0].real / (model[0, 0] - mutual).real)
        else:
            assert 0.5 < (change[:, 0, 0].real / errors[0] / model[0, 0].real).mean() < 1
    assert np.array(errors) == pytest.approx(np.tile(errors[0], (len(errors), 1)), abs=1e-6)
    assert_fills(errors[0], -0.08, 0.08)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "r1=1 x1=5 r0=2 x0=9",
        "isc3=9000 isc1=7000",
        "puz1=[0.01 0.1] puz0=[0.02 0.2]",
        "z1=[1 5] z2=[1 4]",
    ],
)
def test_source_impedance_scales_all_that_lies_upstream(extended, source):
    feeder = extended(f"edit vsource.source {source}")
    upstream = ["vsource.source", "reactor.limiter", "line.transmission", "transformer.main"]
    *scaled, (model, seen) = observed(
        feeder, primitive, [*upstream, "line.code"], source_impedance=(0.8, 1.25)
    )
    assert (seen == model).all()
    multiples = (scaled[0][0][0, 0] / scaled[0][1][:, 0, 0]).real
    assert_fills(multiples, 0.8, 1.25)
    for model, seen in scaled:
        assert seen * multiples[:, None, None] == pytest.approx(np.array([model] * 40), rel=1e-4, abs=1e-6)


def test_a_weaker_source_gives_less_fault_current(feeder):
    near = IDEAL.changed(faults=200, r_fault=(0.1, 0.1), inverters="limited", type_shares=(0, 0, 0, 1))
    stiff, weak = (draw_events(feeder, near.changed(source_impedance=(m, m)), 0, "test") for m in (1, 2))
    ratios = np.abs(weak.substation_currents()[:, 1] / stiff.substation_currents()[:, 1])
    assert 0.49 < ratios.min() < ratios.max() < 0.9


def test_load_level_moves_all_loads_together(feeder):
    loads = observed(feeder, kilovolt_amperes, [f"load.{name}" for name in LOADS], load_level=(0.3, 1.1))
    levels = np.array([seen / model for model, seen in loads])
    assert levels == pytest.approx(np.tile(levels[0].real, (len(LOADS), 1)), abs=1e-6)
    assert_fills(levels.real, 0.3, 1.1)


def test_load_spread_moves_each_load_on_its_own(feeder):
    loads = observed(feeder, kilovolt_amperes, [f"load.{name}" for name in LOADS], load_spread=0.5)
    shares = np.array([seen / model for model, seen in loads])
    assert np.abs(shares.imag).max() < 1e-6
    for own in shares.real:
        assert_fills(own, 0.5, 1.5)
    assert np.abs(np.corrcoef(shares.real) - np.eye(len(LOADS))).max() < 0.6


@pytest.mark.parametrize(
    ("models", "exponents"),
    [
        (["power"], {0}),
        (["current"], {1}),
        (["impedance"], {2}),
        (["power", "current", "impedance"], {0, 1, 2}),
    ],
)
def test_load_models_set_how_power_follows_voltage(extended, models, exponents):
    def power_and_volts(element):
        volts = np.array(element.Voltages()).view(complex)[: element.NumPhases()]
        return kilovolt_amperes(element).real, np.abs(volts).mean() / 7200

    feeder = extended("edit vsource.source pu=0.93")
    for (rated, _), seen in observed(
        feeder, power_and_volts, [f"load.{name}" for name in LOADS], points=15, load_models=models
    ):
        assert set((np.log(seen[:, 0] / rated) / np.log(seen[:, 1])).round(1)) == exponents


def test_capacitors_are_off_as_often_as_stated_whatever_their_control_wants(extended):
    feeder = extended(
        "new capacitor.matrix bus1=f cmatrix=[2|-0.5 2|-0.5 -0.5 2]\n"
        "new capacitor.series bus1=f bus2=beyond kv=1 kvar=900\nnew load.beyond bus1=beyond kv=12.47 kw=50"
    )
    names = [f"capacitor.{name}" for name in ("kvar", "steps", "cuf", "controlled", "matrix", "series")]
    *shunts, series = observed(feeder, kilovolt_amperes, names, points=200, capacitors_off=0.25)
    for model, seen in shunts:
        shares = np.abs(seen / model)
        assert np.mean(shares < 1e-4) == pytest.approx(0.25, abs=0.08)
        assert shares[shares >= 1e-4] == pytest.approx(1, abs=0.05)
    assert series[1] == pytest.approx(series[0], rel=0.1)


def test_every_der_has_a_random_output(extended):
    generators = [f"generator.{name}" for name in ("fixed", *(f"model{n}" for n in (1, 2, 3, 4, 5, 7)))]
    names = [*generators, "pvsystem.wye", "pvsystem.delta", "pvsystem.lone"]
    for model, seen in observed(extended(REGULATING), kilovolt_amperes, names, der_output="random"):
        assert_fills(seen.real / model.real, 0, 1.01)


@pytest.mark.parametrize("control", ["", "new storagecontroller.peak element=line.code kwtarget=100"])
def test_storage_charges_and_discharges(extended, control):
    [(_, seen)] = observed(extended(control), kilovolt_amperes, ["storage.full"], der_output="random")
    assert_fills(seen.real, -200, 200)


@pytest.mark.parametrize("output", ["hourly", "random"])
def test_a_regulating_generator_keeps_its_kvar_limits(extended, output):
    [(_, seen)] = observed(extended(REGULATING), kilovolt_amperes, ["generator.model3"], 5, der_output=output)
    assert seen.imag == pytest.approx(-30, rel=1e-4)


def test_a_regulating_generator_leaves_no_fault_unsolved(extended):
    feeder = extended(REGULATING.replace("vpu=1.2 maxkvar=30 minkvar=-30", "vpu=1 maxkvar=900 minkvar=-900"))
    assert len(draw_events(feeder, UTILITY.changed(faults=2000), 0, "test").unsolved) == 0


def test_controls_that_hunt_at_some_points_cost_no_fault(extended):
    feeder = extended(  # at most loads, but not the file's, switching the bank calls for switching it back
        "new load.big bus1=a kv=12.47 kw=100 kvar=3000\nnew capacitor.big bus1=a kv=12.47 kvar=1500\n"
        "new capcontrol.narrow capacitor=big element=line.code type=kvar on=1400 off=1000"
    )
    assert len(draw_events(feeder, FIELD.changed(faults=2000), 0, "test").unsolved) == 0


@pytest.mark.parametrize(
    "device", ["fuse.tight ratedcurrent=40", "recloser.tight phasetrip=90 groundtrip=900"]
)
def test_protection_does_not_trip_at_a_heavy_point(extended, device):
    feeder = extended(f"new {device} monitoredobj=line.code")
    events = draw_events(feeder, FIELD.changed(faults=200, load_level=(1, 4)), 0, "test")
    assert len(events.unsolved) == 0
    assert np.abs(events.voltages("g")[:, 0, 2]).min() > 5000


def test_a_few_collapsed_points_are_counted_and_many_are_refused(extended):
    feeder = extended("new load.huge bus1=e kv=12.47 kw=5000 kvar=2500 model=2")
    heavy = FIELD.changed(faults=6000, load_spread=0)
    events = draw_events(feeder, heavy.changed(load_level=(1, 8.4)), 0, "train")
    assert 0 < len(events.unsolved) < 0.1 * len(events)
    assert np.abs(events.voltages("e")[:, 0]).min() > 0.4 * 7200
    with pytest.raises(pb.InputError, match=r"collapses.*over a tenth.*lower load_level"):
        draw_events(feeder, heavy.changed(load_level=(5, 10)), 0, "test")


def test_utility_faults_follow_length_and_the_shares_that_the_phases_allow(feeder):
    prior = dict(zip(feeder.lines, fault_prior(feeder, UTILITY), strict=True))
    metres = {"code": 900, "matrices": 1609.344, "sequence": 1500, "geometry": 1200, "spacing": 609.6}
    metres |= {"cable": 500, "lateral": 2000, "swapped": 1000}
    assert {name: row.sum() * sum(metres.values()) for name, row in prior.items()} == pytest.approx(metres)
    types = {name: dict(zip(FAULT_TYPES, row / row.sum(), strict=True)) for name, row in prior.items()}
    three_phase = [0.70 / 3] * 3 + [0.15 / 3] * 3 + [0.10 / 3] * 3 + [0.05 / 2] * 2
    assert list(types["code"].values()) == pytest.approx(three_phase)
    two_phase = {kind: 0.95 * share for kind, share in types["swapped"].items() if share}
    assert two_phase == pytest.approx({"AG": 0.35, "CG": 0.35, "AC": 0.15, "ACG": 0.10})
    assert types["lateral"]["CG"] == 1


@pytest.mark.parametrize("units", [("", ""), ("units=km", "")])
def test_lengths_with_no_unit_still_weigh_the_lines(tmp_path, units):
    (tmp_path / "bare.dss").write_text(
        "new circuit.bare basekv=12.47 bus1=a\n"
        f"new line.short bus1=a bus2=b r1=0.2 x1=0.4 r0=0.6 x0=1.2 length=1 {units[0]}\n"
        f"new line.long bus1=b bus2=c r1=0.2 x1=0.4 r0=0.6 x0=1.2 length=3 {units[1]}\n"
        "new load.end bus1=c kv=12.47 kw=100"
    )
    assert fault_prior(pb.load_feeder(tmp_path / "bare.dss"), UTILITY).sum(axis=1) == pytest.approx(
        [0.25, 0.75]
    )


def test_field_faults_are_uniform_over_the_possible_pairs(feeder):
    prior = fault_prior(feeder, FIELD)
    assert prior[prior > 0] == pytest.approx(np.full(6 * 11 + 4 + 1, 1 / 71))


@pytest.mark.parametrize("name", BUILT_IN)
def test_drawn_faults_follow_the_prior(feeder, name):
    faults = draw_faults(feeder, load_conditions(name), 100_000, np.random.default_rng(0))
    shares = np.zeros((len(LINES), len(FAULT_TYPES)))
    np.add.at(shares, (faults.line, faults.fault_type), 1e-5)
    assert shares == pytest.approx(fault_prior(feeder, load_conditions(name)), abs=3e-3)


def test_utility_resistances_are_log_uniform(feeder):
    faults = draw_faults(feeder, UTILITY, 100_000, np.random.default_rng(0))
    for ohms, highest in ((faults.r_fault, 3), (faults.r_ground, 50)):
        assert np.quantile(ohms, np.linspace(0, 1, 5)) == pytest.approx(
            np.geomspace(0.001, highest, 5), rel=0.05
        )


def test_a_conditions_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "noisy.toml").write_text('base = "ideal"\nnoise = 0.01\n')
    assert load_conditions(tmp_path / "noisy.toml") == IDEAL.changed(name="noisy", noise=0.01)


def test_a_file_can_turn_utility_into_field(tmp_path):
    values = {key: [] if value is None else value for key, value in FIELD.model_dump(mode="json").items()}
    lines = [f"{key} = {value!r}" for key, value in values.items() if key != "faults"]
    (tmp_path / "all.toml").write_text("\n".join(['base = "utility"', *lines]))
    assert load_conditions(tmp_path / "all.toml") == FIELD


def test_a_file_with_no_base_starts_from_utility(tmp_path):
    (tmp_path / "mine.toml").write_text("r_ground = [1, 5]")
    assert load_conditions(tmp_path / "mine.toml") == UTILITY.changed(name="mine", r_ground=(1, 5))
    (tmp_path / "mine.toml").write_text("r_ground = [1, 5, 10]")
    with pytest.raises(pb.InputError, match=r'mine\.toml.*base = "field"'):
        load_conditions(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", BUILT_IN)
def test_changed_figures_cannot_pass_for_built_in_conditions(tmp_path, name):
    (tmp_path / f"{name}.toml").write_text("noise = 0.02\n")
    assert load_conditions(tmp_path / f"{name}.toml").name == f"{name} (changed)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nois = 1", "nois"),
        ("noise = 3", "noise"),
        ("load_level = [1, 0.5]", "lowest"),
        ("source_impedance = [2, 1]", r"write \[1, 2\]"),
        ("type_shares = [0, 0, 0, 0]", "type_shares"),
        ('base = "utility"\nr_fault = [0, 3]', "above 0"),
    ],
)
def test_a_bad_conditions_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(pb.InputError, match=message):
        load_conditions(tmp_path / "bad.toml")
