"""Our own currents of loads and DERs, and the engine's where we have none, against plain OpenDSS."""

import pytest

import pmubench as pb
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.simulation import IDEAL, UTILITY, draw_events, injections, loads, visits

FEEDER = """
new circuit.models basekv=12.47 bus1=sub r1=0.3 x1=2 r0=0.5 x0=3
new linecode.open r1=0.3 x1=0.5 r0=0.8 x0=1.5 units=km
new line.trunk bus1=sub bus2=mid linecode=open length=4 units=km
new line.tie bus1=mid bus2=end linecode=open length=3 units=km
set voltagebases=[12.47]
calcvoltagebases
"""
WIRINGS = [
    "bus1=end kv=12.47",
    "bus1=mid kv=12.47 conn=delta",
    "bus1=end.2 phases=1 kv=7.2",
    "bus1=end.1.2 phases=2 kv=12.47",
]
# A DER that is wired like this follows other ranges, which we leave to the engine.
ONE_PHASE_DELTA = "bus1=mid.1.3 phases=1 kv=12.47 conn=delta"
LOAD, GENERATOR = "kw=150 kvar=70 vminpu=0.8", "kw=100 kvar=20 kva=150"
PV = "kva=100 pmpp=90 irradiance=1 pf=0.97"
OURS = {
    **{f"load model {model}": ("load", f"{LOAD} model={model}") for model in (1, 2, 3, 4, 5)},
    "load with its own exponents": ("load", f"{LOAD} model=4 cvrwatts=0.8 cvrvars=3"),
    "load with its own ranges": ("load", f"{LOAD} vlowpu=0.3 vminpu=0.6 vmaxpu=1.1"),
    "load with no sagging range": ("load", f"{LOAD} vlowpu=0.85 model=5"),
    "load with a multiplier": ("load", f"{LOAD}\nset loadmult=0.6"),
    "fixed load with a multiplier": ("load", f"{LOAD} status=fixed\nset loadmult=0.6"),
    "generator": ("generator", GENERATOR),
    "generator model 2": ("generator", f"{GENERATOR} model=2"),
    "pv": ("pvsystem", PV),
    "storage": ("storage", "kva=100 kwrated=100 kwhrated=500 state=discharging"),
}
ENGINES = {
    **{f"load model {model}": ("load", f"{LOAD} model={model}") for model in (6, 7)},
    "load model 8": ("load", f"{LOAD} model=8 zipv=[0.3 0.3 0.4 0.5 0.2 0.3 0]"),
    "load that has grown": ("load", f"{LOAD}\nset year=9"),
    "generator model 5": ("generator", f"{GENERATOR} model=5"),
    "pv between two phases": ("pvsystem", f"{PV}\nedit pvsystem.n0 {ONE_PHASE_DELTA}"),
    "balanced pv": ("pvsystem", f"{PV} balanced=yes"),
}
# From bolted to slight, so that every range of every model is met.
FAULTS = [
    pb.Fault("tie", kind, 0.4, ohms, ohms) for kind in ("AG", "BC", "ABCG") for ohms in (0.01, 2, 6, 15, 60)
]


def in_each_wiring(kind, properties):
    wirings = [*WIRINGS, ONE_PHASE_DELTA] if kind == "load" else WIRINGS
    return FEEDER + "".join(f"new {kind}.n{n} {wiring} {properties}\n" for n, wiring in enumerate(wirings))


@pytest.fixture
def used(monkeypatch):
    """The injections with which faults get solved."""
    solve, seen = visits.solve_faults, []
    monkeypatch.setattr(visits, "solve_faults", lambda *given: seen.append(given[1]) or solve(*given))
    return seen


@pytest.fixture
def check(tmp_path, used):
    """Compares a circuit's faults with plain OpenDSS, and returns whether the currents were our own."""

    def compare(script):
        (tmp_path / "models.dss").write_text(script)
        volts = pb.simulate(pb.load_feeder(tmp_path / "models.dss"), FAULTS).voltages("end")
        reference = PlainOpenDSS(script)
        for fault, (_, during) in zip(FAULTS, volts, strict=True):
            reference.clear_fault(fault.line)
            reference.fault(fault)
            assert during == pytest.approx(reference.voltages("end"), abs=0.01), fault
        return not len(used[-1].engine.nodes)

    return compare


@pytest.mark.parametrize("model", OURS)
def test_our_own_currents_match_a_cut_line(check, model):
    assert check(in_each_wiring(*OURS[model]))


@pytest.mark.parametrize("model", ENGINES)
def test_any_other_model_takes_its_currents_from_the_engine(check, model):
    assert not check(in_each_wiring(*ENGINES[model]))


@pytest.mark.parametrize(
    "element",
    [
        "generator.machine bus1=end kv=12.47 kw=500 model=3 vpu=1.2 maxkvar=300 minkvar=300",
        "indmach012.motor bus1=end kv=12.47 kw=300 kva=400 slipoption=fixedslip",
    ],
    ids=["regulating generator", "induction machine"],
)
def test_a_model_with_a_memory_serves_one_fault_at_a_time(tmp_path, used, element):
    (tmp_path / "machine.dss").write_text(f"{FEEDER}new {element}")
    slight = [fault for fault in FAULTS if fault.r_fault > 10]
    volts = pb.simulate(pb.load_feeder(tmp_path / "machine.dss"), slight).voltages("end")
    reference = PlainOpenDSS(f"{FEEDER}new {element}")
    for fault, (_, during) in zip(slight, volts, strict=True):
        reference.fault(fault)
        assert during == pytest.approx(reference.voltages("end"), abs=0.01), fault
    assert not any(given.memoryless for given in used)


def test_a_mistake_in_our_currents_is_noticed_and_does_no_harm(check, monkeypatch):
    monkeypatch.setattr(loads, "set_outer_ranges", lambda legs, exponent: None)
    script = in_each_wiring("load", LOAD)
    assert not check(script)
    monkeypatch.setattr(injections, "_AGREEMENT", 1e9)
    with pytest.raises(AssertionError):
        check(script)


def test_an_idle_pv_system_on_a_dead_bus_leaves_no_fault_unsolved(tmp_path):
    """Its nodes then have no admittance at all."""
    (tmp_path / "dead.dss").write_text(
        f"{in_each_wiring('load', LOAD)}new pvsystem.cut bus1=off kv=12.47 {PV}"
    )
    conditions = UTILITY.changed(faults=400)
    assert not draw_events(pb.load_feeder(tmp_path / "dead.dss"), conditions, 0, "test").unsolved


@pytest.mark.parametrize(("year", "own"), [(0, True), (9, False)])
def test_an_inverter_at_a_loads_node_does_not_hide_it_from_the_comparison(tmp_path, used, year, own):
    at_end = "bus1=end kv=12.47"
    script = f"{FEEDER}new load.town {at_end} {LOAD}\nnew pvsystem.roof {at_end} {PV}\nset year={year}"
    (tmp_path / "roof.dss").write_text(script)
    conditions = IDEAL.changed(faults=200, inverters="limited")
    draw_events(pb.load_feeder(tmp_path / "roof.dss"), conditions, 0, "test")
    assert {not len(given.engine.nodes) for given in used} == {own}
