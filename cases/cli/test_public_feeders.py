"""A planner's whole way, on feeders as they are published."""

import pytest

import pmubench as pb

SMALL = ["ieee13/IEEE13Nodeckt.dss", "ieee34/ieee34Mod1.dss", "ieee37/ieee37.dss"]
OTHERS = [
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
