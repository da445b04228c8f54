"""Fault simulation beside the tightest plain OpenDSS loop, at the same tolerance."""

from itertools import count, groupby

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.feeder.opendss.engine import reuse_factors
from pmubench.seeds import stream
from pmubench.simulation import FAULT_TYPES, IDEAL, UTILITY, draw_events, fault_prior, possible_pairs
from pmubench.simulation.datasets import PARTS
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter
from pmubench.simulation.prior import random_faults
from pmubench.workers import cores, using_cores

BASELINE = {"baseline_name": "OpenDSS loop on a cut line, one core", "baseline_kind": "outside"}
TOLERANCE = 1e-8
TARGET = 6
FAULTS_A_POINT = 50
LARGE = {"EPRI ckt5": "epri-ckt5/Master_ckt5.dss", "IEEE 8500": "ieee8500/Master.dss"}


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


def solve_on_cut(dss, faults, bus):
    """The bus's volts in faults of the type and line that are in place. The API sets only four numbers."""
    line, grounded, volts = faults[0].line, faults[0].fault_type.endswith("G"), []
    dss.Lines.Name(f"near_{line}")
    near = dss.Lines.Idx()
    dss.Circuit.SetActiveClass("fault")
    for fault in faults:
        dss.Lines.Idx(near)
        dss.Lines.Length(fault.position)
        dss.Lines.Idx(near + 1)
        dss.Lines.Length(1 - fault.position)
        dss.ActiveClass.Name(f"legs_{line}")
        dss.Properties.Value("r", fault.r_fault)
        if grounded:
            dss.ActiveClass.Name(f"ground_{line}")
            dss.Properties.Value("r", fault.r_ground)
        dss.Solution.Solve()
        dss.Circuit.SetActiveBus(bus)
        volts.append(dss.Bus.Voltages())
    return volts


def placed_runs(reference, faults):
    """Each run of faults of one type on one line, once that line is cut."""
    for (line, kind), run in groupby(faults, lambda fault: (fault.line, fault.fault_type)):
        reference.place_fault(line, kind)
        yield list(run)


def tight_loop(reference, faults, bus):
    runs = placed_runs(reference, faults)
    return np.array([volts for run in runs for volts in solve_on_cut(reference.dss, run, bus)]).view(complex)


def tight_loop_over_points(reference, feeder, faults):
    """Settles our next operating point for every 50 faults, by the engine's batch interface as we do."""
    setter, numbers = PointSetter(reference.dss, feeder, Draw(UTILITY, 0, "train")), count()
    reuse_factors(reference.dss)
    for run in placed_runs(reference, faults):
        for start in range(0, len(run), FAULTS_A_POINT):
            setter.set(OperatingPoint(12, next(numbers)))
            reference.solve(f"edit fault.legs_{run[0].line} r=1e12\nset controlmode=static")
            reference.run("set controlmode=off")
            solve_on_cut(reference.dss, run[start : start + FAULTS_A_POINT], feeder.substation)


def named(title, faults, jobs):
    return f"Fault simulation, {title}, {faults:,} faults, {jobs} core{'s' * (jobs > 1)}"


def warm_up(feeder, jobs, conditions=IDEAL):
    """Compile the solver and, for several cores, start the process that a long simulation would.

    That process is needed only because the baseline loaded OpenDSS before pmubench did.
    """
    faults = 200 if jobs == 1 else 15_000_000 // len(feeder.network.nodes)
    with using_cores(jobs):
        draw_events(feeder, conditions.changed(faults=faults), 0, "train", buses=[])


def compare(versus, feeder, title, runs, each, baseline_share, jobs=1):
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
        target=TARGET,
        note=f"The baseline solved one fault in {baseline_share}.",
        **BASELINE,
    )
    reference.dss.Circuit.SetActiveBus(bus)
    in_order = slow[:, np.argsort(reference.dss.Bus.Nodes())[:3]]
    assert np.abs(fast - in_order).max() < 1e-3 * np.abs(slow).max()


def compare_under_utility(versus, feeder, title, points, runs, baseline_share):
    solved = FAULTS_A_POINT * points
    conditions = UTILITY.changed(faults=round(solved / PARTS["train"]))
    faults = faults_in_runs(feeder, UTILITY, runs, solved // baseline_share // runs)
    reference = PlainOpenDSS(feeder.script, tolerance=TOLERANCE)
    warm_up(feeder, 1, UTILITY)

    def ours():
        with using_cores(1):
            return draw_events(feeder, conditions, 0, "train", buses=[])

    events, _ = versus(
        work=named(f"{title} under utility", solved, 1),
        ours=ours,
        baseline=lambda: tight_loop_over_points(reference, feeder, faults),
        baseline_scale=baseline_share,
        target=TARGET,
        note=f"Both settle an operating point for every {FAULTS_A_POINT} faults. The baseline solved one "
        f"fault in {baseline_share}, and did less than the conditions demand: it cut only {runs} lines and "
        "kept one type of fault on each, where ours drew both for every fault, and it limited no inverter.",
        **BASELINE,
    )
    assert len(events) == solved == baseline_share * len(faults)


@pytest.mark.parametrize(("name", "jobs"), sorted({("ieee34", 1), ("ieee123", 1), ("ieee123", cores())}))
def test_bundled_feeder(versus, name, jobs):
    compare(versus, pb.load_feeder(name), name.replace("ieee", "IEEE "), 20, 600, 4, jobs)


def test_bundled_feeder_under_utility(versus):
    compare_under_utility(versus, pb.load_feeder("ieee123"), "IEEE 123", 160, 20, 2)


@pytest.mark.full
@pytest.mark.parametrize("title", LARGE)
def test_large_feeder(versus, public_feeders, title):
    compare(versus, pb.load_feeder(public_feeders / LARGE[title]), title, 10, 400, 10)


@pytest.mark.full
@pytest.mark.parametrize("title", LARGE)
def test_large_feeder_under_utility(versus, public_feeders, title):
    compare_under_utility(versus, pb.load_feeder(public_feeders / LARGE[title]), title, 40, 10, 4)
