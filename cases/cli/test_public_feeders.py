"""A planner's whole way, on feeders as they are published."""

import re

import pytest

import pmubench as pb

SMALL = ["ieee13/IEEE13Nodeckt.dss", "ieee34/ieee34Mod1.dss"]
OTHERS = [
    "ieee37/ieee37.dss",
    "ieee34-short-circuit/ieee34Mod2_SC_Case_II.dss",
    "ieee123/IEEE123Master.dss",
    "ieee342/Master.dss",
    "european-lv/Master.dss",
    "epri-ckt5/Master_ckt5.dss",
    "ieee8500/Master.dss",
]


@pytest.mark.parametrize("master", [*SMALL, *(pytest.param(name, marks=pytest.mark.full) for name in OTHERS)])
def test_place_train_and_locate(command, public_feeders, master):
    path = public_feeders / master
    files = {file: file.stat().st_mtime_ns for file in path.parent.rglob("*")}
    buses = ",".join(command("place", path, "--budget", 4, "--json").json["buses"])
    assert command("train", path, "--buses", buses, "--faults", 3000, "--out", "model.h5").status == 0

    # A line at a chosen bus, where a fault of one ohm is plain to see.
    lines = pb.load_feeder(path).line_models.values()
    line = next(line for line in lines if {line.bus1, line.bus2} & set(buses.split(",")[1:]))
    kind = "".join(sorted(line.conductors.replace("N", "")))[:2]
    kind += "G" * (len(kind) == 1)
    fault = "--line", line.name, "--type", kind, "--r-fault", 1
    assert command("simulate", path, "--buses", buses, *fault, "--out", "fault.csv").status == 0

    found = command("locate", "model.h5", "fault.csv", "--json").json
    assert (found["verdict"], found["fault_type"][:2]) == ("located", kind)
    assert line.name in [ranked["line"] for ranked in found["lines"]]
    assert files == {file: file.stat().st_mtime_ns for file in path.parent.rglob("*")}


# What `inspect` must say of each small feeder that trips OpenDSS users up, and its exit status.
AWKWARD = {
    "autotrans_in_line": (0, "trunk, tail"),
    "autotransformer_regulator": (0, "radial(.|\n)*trunk, tail(.|\n)*2,581 kW"),
    "collapsed": (2, "collapsed: bus end is at 0.003 pu.*other units"),
    "default_protection": (2, r"fuse f1 \(no rating given\) blows in the base case"),
    "double_circuit": (0, "shared, west, east"),
    "late_50hz": (2, "at 60 Hz and the solution at 50 Hz"),
    "regulator_bypassed": (0, "meshed(.|\n)*8,683 kW(.|\n)*line section shorts the regulator"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_feeder_is_understood(command, public_feeders, name):
    status, said = AWKWARD[name]
    finished = command("inspect", public_feeders.parent / "inputs" / f"{name}.dss")
    assert finished.status == status
    assert re.search(said, finished.out + finished.err)


@pytest.mark.parametrize("master", ["Master.dss", "IEEE123_PV_base.dss"])
def test_pnnls_feeder_loads_with_a_real_or_an_ideal_source(public_feeders, master):
    feeder = pb.load_feeder(public_feeders.parent / "recordings" / "pnnl-ieee123" / master, "150")
    assert len(feeder.lines) == 118


@pytest.mark.full
@pytest.mark.parametrize("name", ["autotrans_in_line", "autotransformer_regulator", "double_circuit"])
def test_a_run_reports_on_every_live_line(command, public_feeders, tmp_path, name):
    path = public_feeders.parent / "inputs" / f"{name}.dss"
    finished = command(
        "run", path, "--faults", 2000, "--method", "separability", "--no-stress", "--out", "out"
    )
    assert finished.status == 0, finished.err
    report = (tmp_path / "out" / "report.html").read_text()
    assert all(line in report for line in pb.load_feeder(path).lines)
