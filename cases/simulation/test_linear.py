import numpy as np
import pytest

import pmubench as pb
from pmubench.sensors import Layout
from pmubench.simulation import FAULT_TYPES, Faults
from pmubench.simulation.linear import LinearModel

IMPEDANCE_LOADS = """
new circuit.demo basekv=12.47 bus1=sub r1=0.1 x1=1 r0=0.2 x0=2
new linecode.oh r1=0.3 x1=0.6 r0=0.9 x0=1.8 c1=0 c0=0 units=mi
new line.a bus1=sub bus2=mid linecode=oh length=2 units=mi
new line.b bus1=end bus2=mid linecode=oh length=1 units=mi
new line.ring bus1=sub bus2=end linecode=oh length=4 units=mi
new load.far bus1=end kv=12.47 kw=2000 pf=0.9 model=2
"""


def test_the_linear_model_is_exact_where_loads_are_impedances(tmp_path):
    (tmp_path / "ring.dss").write_text(IMPEDANCE_LOADS)
    feeder = pb.load_feeder(tmp_path / "ring.dss")
    given = [pb.Fault(line, kind, 0.3, 2.0, 5.0) for line in feeder.lines for kind in FAULT_TYPES]
    faults, model = Faults.on(feeder, given), LinearModel(feeder)
    responses = model.responses(Layout.of(feeder, ["end"]))[faults.line]
    change = np.einsum(
        "fp,fpc->fc", model.sources().currents(faults), responses[:, 0] + 0.3 * responses[:, 1]
    )
    phasors = pb.simulate(feeder, given).measure(["end"]).phasors
    assert change == pytest.approx(phasors[:, 1] - phasors[:, 0], abs=1e-3)
