"""Fault simulation beside a plain OpenDSS loop that edits one cut line and solves, at the same tolerance."""

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.seeds import stream
from pmubench.simulation import FAULT_TYPES, IDEAL, possible_pairs
from pmubench.simulation.datasets import random_faults
from pmubench.workers import cores, using_cores


def compare(versus, feeder, title, lines, each, baseline_share, jobs, target):
    """`each` faults on each of `lines` lines, in line order, so that the baseline seldom has to cut anew."""
    rng, pairs = stream(0, "benchmark"), possible_pairs(feeder)
    chosen = dict.fromkeys(rng.choice(pairs[:, 0], 20 * lines))
    drawn = np.vstack([rng.choice(pairs[pairs[:, 0] == line], each) for line in list(chosen)[:lines]])
    columns = (column.tolist() for column in random_faults(drawn, IDEAL, rng).columns().values())
    faults = [
        pb.Fault(feeder.lines[line], FAULT_TYPES[kind], *rest)
        for line, kind, *rest in zip(*columns, strict=True)
    ]
    sample, bus = faults[::baseline_share], feeder.candidates[-1]
    pb.simulate(feeder, faults[:1])  # first-use compilation is timed apart
    reference = PlainOpenDSS(feeder.script, tolerance=1e-8)

    def ours():
        with using_cores(jobs):
            return pb.simulate(feeder, faults).voltages(bus)[::baseline_share, 1]

    def plain():
        volts = []
        for fault in sample:
            reference.fault(fault)
            volts.append(reference.voltages(bus))
        return np.array(volts)

    fast, slow = versus(
        work=f"Fault simulation, {title}, {len(faults):,} faults, {jobs} core{'s' * (jobs > 1)}",
        ours=ours,
        baseline=plain,
        baseline_name="OpenDSS loop on a cut line, one core",
        baseline_scale=baseline_share,
        target=target * jobs,
        note=f"The baseline solved one fault in {baseline_share}." if baseline_share > 1 else "",
    )
    assert np.abs(fast - slow).max() < 1e-3 * np.abs(slow).max()


@pytest.mark.parametrize("jobs", sorted({1, cores()}))
@pytest.mark.parametrize(("name", "target"), [("ieee34", 2), ("ieee123", 2.5)])
def test_bundled_feeder(versus, name, target, jobs):
    compare(versus, pb.load_feeder(name), name.replace("ieee", "IEEE "), 20, 400, 4, jobs, target)


@pytest.mark.full
@pytest.mark.parametrize(
    ("master", "title", "target"),
    [("epri-ckt5/Master_ckt5.dss", "EPRI ckt5", 2), ("ieee8500/Master.dss", "IEEE 8500", 5)],
)
def test_large_feeder(versus, public_feeders, master, title, target):
    compare(versus, pb.load_feeder(public_feeders / master), title, 10, 200, 10, 1, target)
