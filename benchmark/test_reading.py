"""Loading a feeder and a recording, beside the least that plain tools need for the same files."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import pmubench as pb
from pmubench.feeder import master_file
from pmubench.simulation.recording import read_recording, write_recording

OURS = "import sys, pmubench; print(len(pmubench.load_feeder(sys.argv[1]).network.nodes))"
PLAIN = """
import sys, opendssdirect as dss
dss.Text.Commands(f'redirect "{sys.argv[1]}"\\nsolve maxiterations=500 maxcontroliter=300 tolerance=1e-8')
print(dss.Circuit.NumNodes())
"""


def nodes(program, feeder):
    return int(
        subprocess.run([sys.executable, "-c", program, feeder], capture_output=True, check=True).stdout
    )


def tree_of_lines(path, count):
    """A three-phase feeder in which every tenth bus starts a lateral, and every bus has a small load."""
    rows = ["new circuit.tree bus1=b0 basekv=24.9", "new linecode.wire r1=0.2 x1=0.4 r0=0.6 x0=1.2 units=km"]
    for before, bus in pairwise(range(count + 1)):
        parent = before if bus % 10 else bus // 3
        rows.append(f"new line.l{bus} bus1=b{parent} bus2=b{bus} linecode=wire length=0.03")
        rows.append(f"new load.h{bus} bus1=b{bus} kv=24.9 kw=0.3")
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(params=["IEEE 123", "IEEE 8500", pytest.param("60,000 nodes", marks=pytest.mark.full)])
def feeder(request, tmp_path):
    if request.param == "IEEE 123":
        return request.param, "ieee123"
    if request.param == "IEEE 8500":
        return request.param, request.getfixturevalue("public_feeders") / "ieee8500" / "Master.dss"
    return request.param, tree_of_lines(tmp_path / "tree.dss", 19_999)


@pytest.mark.parametrize("cached", [False, True], ids=["first", "cached"])
def test_loading_a_feeder(versus, feeder, cached, tmp_path, monkeypatch):
    label, source = feeder

    def load():
        monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path / "cache"))
        return nodes(OURS, source)

    if cached:
        load()
    ours, plain = versus(
        work=f"Loading a feeder {'again' if cached else 'for the first time'}, {label}",
        ours=load,
        baseline=lambda: nodes(PLAIN, master_file(source)),
        baseline_name="OpenDSS compile and solve; both in a new Python",
    )
    assert ours == plain


def test_finding_the_fault_in_ten_minutes(versus, ieee34, tmp_path):
    buses, path = ["800", "822", "840", "848", "890"], tmp_path / "long.csv"
    events = pb.simulate(ieee34, [pb.Fault("l14", "AG", r_fault=5.0)] * 2400)
    noisy = events.measure(buses, pb.load_conditions("field").changed(gain_error=0, angle_error_degrees=0))
    healthy = noisy.before.reshape(1, 36_000, -1)
    rest = np.concatenate([noisy.during[:1], healthy[:, 30_015:]], axis=1)
    write_recording(path, type(noisy)(noisy.buses, healthy[:, :30_000], rest), ieee34)
    recording, table = versus(
        work="Reading a ten-minute recording of five PMUs, and finding its fault",
        ours=lambda: read_recording(path, ieee34, buses),
        baseline=lambda: np.genfromtxt(path, delimiter=",", skip_header=1),
        baseline_name="numpy.genfromtxt, reading only",
    )
    assert (recording.onset, len(table)) == (pytest.approx(500), 36_000)
