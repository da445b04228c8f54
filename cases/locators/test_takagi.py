"""The substation's relay, on faults whose phasors follow from Ohm's law."""

import numpy as np
import pytest

import pmubench as pb
from pmubench.locators import Verdict
from pmubench.sensors import Layout, Measurements

THIN, THICK = (0.9 + 0.5j, 1.8 + 1.6j), (0.2 + 0.4j, 0.6 + 1.5j)  # ohms a km: positive and zero sequence
SOURCE = 0.1 + 1j
RATIO = 1.1
EMF = 7200 * np.exp(-2j * np.pi / 3 * np.arange(3))

# Unloaded. The trunk is thick, then thin; a regulator at its highest tap feeds `far`.
CIRCUIT = f"""
new circuit.hand basekv=12.47 bus1=sub r1=0.1 x1=1 r0=0.1 x0=1
new linecode.thick nphases=3 r1=0.2 x1=0.4 r0=0.6 x0=1.5 c1=0 c0=0 units=km
new linecode.thin nphases=3 r1=0.9 x1=0.5 r0=1.8 x0=1.6 c1=0 c0=0 units=km
new line.first bus1=sub bus2=a linecode=thick length=2 units=km
new line.second bus1=b bus2=a linecode=thin length=1 units=km
new line.twin phases=3 bus1=a bus2=t linecode=thin length=0.5 units=km
new transformer.reg phases=3 buses=[b c] kvs=[12.47 12.47] kvas=[9e4 9e4] xhl=0.001 %loadloss=0.0001
~ taps=[1 {RATIO}]
new line.far bus1=c bus2=d linecode=thick length=4 units=km
set voltagebases=[12.47]
calcvoltagebases
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("takagi") / "hand.dss"
    file.write_text(CIRCUIT)
    return pb.train(pb.load_feeder(file), [], "takagi", pb.load_conditions("ideal").changed(faults=600))


def record(feeder, sections, fault_type, ohms):
    """`sections` are (sequence impedances, km) up to the fault, as the substation sees them."""
    positive, zero = sum(np.array(code) * km for code, km in sections)
    amperes, phases = np.zeros(3, complex), ["ABC".index(it) for it in fault_type if it != "G"]
    if len(phases) == 1:
        amperes[phases] = EMF[phases] / (SOURCE + (2 * positive + zero) / 3 + ohms)
    elif len(phases) == 2:
        amperes[phases] = np.array([1, -1]) * -np.diff(EMF[phases]) / (2 * (SOURCE + positive + ohms))
    else:
        amperes = EMF / (SOURCE + positive + ohms)
    before, during = np.append(EMF, np.zeros(3)), np.append(EMF - SOURCE * amperes, amperes)
    return Measurements.of(Layout.of(feeder, []), before[None, None], during[None, None])


@pytest.mark.parametrize("ohms", [0, 10])
@pytest.mark.parametrize("fault_type", ["AG", "CG", "BC", "AC", "ABC"])
@pytest.mark.parametrize(
    ("line", "position", "sections"),
    [
        ("first", 0.25, [(THICK, 0.5)]),
        ("second", 0.2, [(THICK, 2), (THIN, 0.8)]),  # the line is written from its far end
        ("far", 0.75, [(THICK, 2), (THIN, 1), (THICK, 3 / RATIO**2)]),
    ],
)
def test_it_finds_a_fault_worked_out_by_hand(model, line, position, sections, fault_type, ohms):
    found = model.locator.predict(record(model.feeder, sections, fault_type, ohms))
    assert (model.feeder.lines[found.line[0]], pb.FAULT_TYPES[found.fault_type[0]]) == (line, fault_type)
    assert found.position[0] == pytest.approx(position, abs=0.002)


def test_branches_at_one_electrical_distance_share_the_probability(model):
    found = model.locator.predict(record(model.feeder, [(THICK, 2), (THIN, 0.25)], "BG", 1))
    second, twin = map(model.feeder.lines.index, ("second", "twin"))
    assert found.line_probabilities[0, [second, twin]].sum() > 0.99
    assert found.line_probabilities[0, [second, twin]].min() > 0.3
    assert found.positions[0, [second, twin]] == pytest.approx([0.75, 0.5], abs=0.002)


def test_no_change_is_no_fault_and_a_missing_channel_is_no_answer(model):
    seen = record(model.feeder, [(THICK, 1)], "AG", 0)
    quiet = Measurements.of(seen.layout, seen.during, seen.during)
    assert model.locator.predict(quiet).verdicts == [Verdict.NO_FAULT]
    assert model.locator.predict(seen.without("sub")).verdicts == [Verdict.DOES_NOT_FIT]


def test_a_model_file_gives_the_same_answers(model, tmp_path):
    pb.write_model(tmp_path / "relay.h5", model)
    seen = record(model.feeder, [(THICK, 1)], "AB", 2)
    stored, fresh = (it.locator.predict(seen) for it in (pb.read_model(tmp_path / "relay.h5"), model))
    assert (stored.line_probabilities == fresh.line_probabilities).all()
    assert (stored.position_spreads == fresh.position_spreads).all()


def test_its_shortlist_holds_the_fault_on_a_loaded_feeder_with_errors(star):
    tested = pb.evaluate(star, [], "takagi", pb.load_conditions("utility").changed(faults=2000))
    assert tested.crew.shortlist_coverage > 0.93
    assert 0.35 < tested.location.accuracy < 0.6  # three of its laterals are alike
    assert tested.fault_type.accuracy > 0.85
