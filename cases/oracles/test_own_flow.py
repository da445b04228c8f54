"""Our own power flow beside OpenDSS's, over random operating points that each start from the last's taps."""

import numpy as np
import pytest
from scipy import sparse

import pmubench as pb
from pmubench.simulation import FIELD, UTILITY, draw_events, factors, iteration, visits
from pmubench.simulation.own_flow import OwnFlow

FEEDER = """
new circuit.town basekv=69 bus1=grid mvasc3=900 mvasc1=700
new transformer.main buses=[grid sub] conns=[delta wye] kvs=[69 12.47] kvas=[20000 20000] xhl=8
new linecode.open r1=0.2 x1=0.4 r0=0.6 x0=1.3 units=km
new line.first bus1=sub bus2=a linecode=open length=3
new transformer.booster buses=[a ar] kvs=[12.47 12.47] kvas=[9000 9000] xhl=0.1
new line.second bus1=ar bus2=b linecode=open length=3
new line.third bus1=b bus2=c linecode=open length=2
new line.lateral bus1=b.2 bus2=d.2 phases=1 rmatrix=[0.9] xmatrix=[0.9] length=2 units=km
new transformer.service phases=1 buses=[d.2 house.1] kvs=[7.2 0.24] kvas=[100 100] xhl=2
new load.house bus1=house.1 phases=1 kv=0.24 kw=60 pf=0.95
new load.mill bus1=b kv=12.47 kw=2000 kvar=1200 conn=delta
new load.town bus1=c kv=12.47 kw=2500 kvar=1200
new capacitor.bank bus1=c kv=12.47 numsteps=2 kvar=[450 450]
new pvsystem.farm bus1=c kv=12.47 kva=3000 pmpp=3000 %cutin=30 %cutout=10
new generator.wind bus1=a kv=12.47 kw=500 pf=0.95 conn=delta
"""
TAPS = "new regcontrol.taps transformer=booster winding=2 vreg=122 band=1.5 ptratio=60"
BANK = "new capcontrol.switch capacitor=bank ptratio=60 ctratio=1"
OURS = {
    "no control": "",
    "compensated regulator": f"{TAPS} ctprim=400 r=3 x=6",
    "remote regulator": f"{TAPS} bus=c",
    "regulator upstream": f"{TAPS} transformer=main",
    "capacitor by kvar": f"{TAPS}\n{BANK} element=line.third type=kvar on=400 off=-100",
    "capacitor by current": f"{TAPS}\n{BANK} element=line.second type=current on=130 off=100",
    "capacitor by voltage": f"{BANK} element=line.third terminal=2 type=voltage on=114 off=117",
    "hunting capacitor": f"{BANK} element=line.third type=kvar on=330 off=300",
}
ENGINES = {
    "storage": "new storage.battery bus1=b kv=12.47 kwrated=200 kwhrated=800",
    "zip load": "new load.zip bus1=b kv=12.47 kw=300 model=8 zipv=[0.3 0.3 0.4 0.3 0.3 0.4 0.6]",
    "grown loads": "set year=9",
    "capacitor by a load": f"{BANK} element=load.town type=current on=90 off=60",
    "capacitor by a far bus": f"makebuslist\n{BANK} element=line.third voltoverride=yes vbus=a vmin=110",
    "volt-var inverter": "new xycurve.vv npts=2 xarray=[0.5 1.5] yarray=[0.1 -0.1]\n"
    "new pvsystem.roof bus1=b kv=12.47 kva=300 pmpp=200\n"
    "new invcontrol.vv derlist=[pvsystem.roof] mode=voltvar vvc_curve1=vv",
}


@pytest.fixture
def town(tmp_path):
    def load(commands):
        (tmp_path / "town.dss").write_text(f"{FEEDER}{commands}\nset voltagebases=[69 12.47 0.416]\ncalcv")
        return pb.load_feeder(tmp_path / "town.dss", substation="sub")

    return load


@pytest.fixture
def compare(monkeypatch):
    """Checks the phasors against those with the engine's power flow. Returns whether ours settled them."""

    def run(feeder, conditions):
        conditions, states, settled = conditions.changed(faults=200), OwnFlow.states, []
        monkeypatch.setattr(OwnFlow, "states", lambda *given: settled.append(states(*given)) or settled[-1])
        ours = draw_events(feeder, conditions, 0, "train")
        monkeypatch.setattr(visits, "take_over", lambda whole, first: None)
        engines = draw_events(feeder, conditions, 0, "train")
        for found, wanted in ((ours.before, engines.before), (ours.during, engines.during)):
            assert np.all(np.abs(found - wanted) <= 2e-6 * np.abs(wanted).max(axis=0))  # a tap is 6e-3
        return bool(settled)

    return run


@pytest.mark.parametrize("controls", OURS)
def test_taps_and_capacitors_end_where_the_engine_leaves_them(town, compare, controls):
    assert compare(town(OURS[controls]), UTILITY)


@pytest.mark.parametrize("conditions", [FIELD, UTILITY.changed(taps="held")], ids=["field", "held taps"])
def test_other_conditions_agree_too(town, compare, conditions):
    assert compare(town(OURS["capacitor by kvar"]), conditions)


@pytest.mark.parametrize("name", ["ieee34", "ieee123"])
def test_the_bundled_feeders_agree(compare, name):
    assert compare(pb.load_feeder(name), UTILITY)


@pytest.mark.full
@pytest.mark.parametrize(
    "master",
    [
        "ieee13/IEEE13Nodeckt.dss",
        "ieee37/ieee37.dss",
        "ieee342/Master.dss",
        "european-lv/Master.dss",
        "epri-ckt5/Master_ckt5.dss",
        "ieee8500/Master.dss",
    ],
)
def test_public_feeders_agree(public_feeders, compare, master):
    assert compare(pb.load_feeder(public_feeders / master), UTILITY)


@pytest.mark.parametrize("element", ENGINES)
def test_the_engine_settles_what_we_cannot(town, compare, element):
    assert not compare(town(ENGINES[element]), FIELD)


def test_the_engine_takes_over_where_our_power_flow_fails(town, compare, monkeypatch):
    monkeypatch.setattr(iteration.PowerFlow, "solve", lambda *given: False)
    assert not compare(town(TAPS), UTILITY)


def test_the_factors_make_room_for_a_switch_that_closes(town):
    network = town("").network
    size = len(network.nodes)
    first, last = network.phase_nodes("sub")[0], network.phase_nodes("c")[0]
    tie = sparse.coo_array(([2j, -2j, -1j, 1j], ([first, first, last, last], [first, last, first, last])))
    tie.resize(size, size)
    factoriser, closed = factors.Factoriser(network), network.admittance + tie
    factoriser.hold(factors.Entries(1 + tie.row.astype(int), 1 + tie.col.astype(int), tie.data))
    rest = network.admittance.tocoo()
    found = factoriser.factors(factors.Entries(1 + rest.row.astype(int), 1 + rest.col.astype(int), rest.data))
    both = sparse.csr_array((found.values, found.columns, found.starts)).toarray()
    lower, upper = np.eye(size) + np.tril(both, -1), np.diag(1 / both.diagonal()) + np.triu(both, 1)
    order = found.row_of[1:]
    np.testing.assert_allclose((lower @ upper)[np.ix_(order, order)], closed.toarray(), atol=1e-9)
