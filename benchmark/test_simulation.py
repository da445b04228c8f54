"""Fault simulation beside the tightest plain OpenDSS loop, at the same tolerance."""

from itertools import groupby

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.drawn_points import at_first_point, faults_of_first_point
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.seeds import stream
from pmubench.simulation import FAULT_TYPES, IDEAL, UTILITY, draw_events, fault_prior, possible_pairs
from pmubench.simulation.prior import random_faults
from pmubench.workers import cores, using_cores

BASELINE = {"baseline_name": "OpenDSS loop on a cut line, one core", "baseline_kind": "outside"}
TOLERANCE = 1e-8


def faults_in_runs(feeder, conditions, runs, each):
    """`each` faults of one type on one line, `runs` times, so that the baseline seldom has to cut anew."""
    rng, pairs = stream(0, "benchmark"), possible_pairs(feeder)
    chosen = rng.choice(pairs, runs, replace=False, p=fault_prior(feeder, conditions)[*pairs.T])
    faults = random_faults(np.repeat(np.unique(chosen, axis=0), each, axis=0), conditions, rng)
    columns = (column.tolist() for column in faults.columns().values())
    return [
        pb.Fault(feeder.lines[line], FAULT_TYPES[kind], *rest)
        for line, kind, *rest in zip(*columns, strict=True)
    ]


def tight_loop(reference, faults, bus):
    """The bus's volts in each fault. Within a run the API sets only two lengths and two resistances."""
    dss, volts = reference.dss, []
    for (line, kind), run in groupby(faults, lambda fault: (fault.line, fault.fault_type)):
        reference.place_fault(line, kind)
        dss.Lines.Name(f"near_{line}")
        near = dss.Lines.Idx()
        dss.Circuit.SetActiveClass("fault")
        for fault in run:
            dss.Lines.Idx(near)
            dss.Lines.Length(fault.position)
            dss.Lines.Idx(near + 1)
            dss.Lines.Length(1 - fault.position)
            dss.ActiveClass.Name(f"legs_{line}")
            dss.Properties.Value("r", fault.r_fault)
            if kind.endswith("G"):
                dss.ActiveClass.Name(f"ground_{line}")
                dss.Properties.Value("r", fault.r_ground)
            dss.Solution.Solve()
            dss.Circuit.SetActiveBus(bus)
            volts.append(dss.Bus.Voltages())
    return np.array(volts).view(complex)


def named(title, count, jobs):
    return f"Fault simulation, {title}, {count:,} faults, {jobs} core{'s' * (jobs > 1)}"


def warm_up(feeder, jobs):
    """Compile the solver and, for several cores, start the process that a long simulation would.

    That process is needed only because the baseline loaded OpenDSS before pmubench did.
    """
    count = 200 if jobs == 1 else 5_000_000 // len(feeder.network.nodes)
    with using_cores(jobs):
        draw_events(feeder, IDEAL.changed(faults=count), 0, "train", buses=[])


def compare(versus, feeder, title, runs, each, baseline_share, jobs, target):
    faults = faults_in_runs(feeder, IDEAL, runs, each)
    bus = next(bus for bus in reversed(feeder.candidates) if min(feeder.network.phase_nodes(bus)) >= 0)
    reference = PlainOpenDSS(feeder.script, tolerance=TOLERANCE)
    warm_up(feeder, jobs)

    def ours():
        with using_cores(jobs):
            return pb.simulate(feeder, faults, [bus]).voltages(bus)[::baseline_share, 1]

    fast, slow = versus(
        work=named(title, len(faults), jobs),
        ours=ours,
        baseline=lambda: tight_loop(reference, faults[::baseline_share], bus),
        baseline_scale=baseline_share,
        target=target * jobs,
        note=f"The baseline solved one fault in {baseline_share}.",
        **BASELINE,
    )
    reference.dss.Circuit.SetActiveBus(bus)
    in_order = slow[:, np.argsort(reference.dss.Bus.Nodes())[:3]]
    assert np.abs(fast - in_order).max() < 1e-3 * np.abs(slow).max()


@pytest.mark.parametrize("jobs", sorted({1, cores()}))
@pytest.mark.parametrize(("name", "target"), [("ieee34", 2), ("ieee123", 2.5)])
def test_bundled_feeder(versus, name, target, jobs):
    compare(versus, pb.load_feeder(name), name.replace("ieee", "IEEE "), 20, 400, 2, jobs, target)


def test_utility_conditions(versus):
    feeder, conditions = pb.load_feeder("ieee123"), UTILITY.changed(faults=10_000)
    bus, faults = feeder.substation, faults_in_runs(feeder, UTILITY, 20, 175)
    first = draw_events(feeder, conditions.changed(faults=2000, inverters="as-written"), 0, "test")
    reference = at_first_point(first)
    reference.run(f"set tolerance={TOLERANCE}")

    def ours():
        with using_cores(1):
            return draw_events(feeder, conditions, 0, "train", buses=[])

    events, _ = versus(
        work=named("IEEE 123 under utility", 2 * len(faults), 1),
        ours=ours,
        baseline=lambda: tight_loop(reference, faults, bus),
        baseline_scale=2,
        note="We also draw and settle an operating point for every 50 faults, and limit the inverters. "
        "The baseline stayed at one such point, and solved half as many faults, on 20 lines.",
        **BASELINE,
    )
    assert len(events) == 2 * len(faults)
    rows, checked = zip(*faults_of_first_point(first), strict=True)
    slow = tight_loop(at_first_point(first), checked, bus)
    assert np.abs(first.voltages(bus)[rows, 1] - slow).max() < 1e-3 * np.abs(slow).max()


@pytest.mark.full
@pytest.mark.parametrize(
    ("master", "title", "target"),
    [("epri-ckt5/Master_ckt5.dss", "EPRI ckt5", 2), ("ieee8500/Master.dss", "IEEE 8500", 5)],
)
def test_large_feeder(versus, public_feeders, master, title, target):
    compare(versus, pb.load_feeder(public_feeders / master), title, 10, 200, 5, 1, target)
