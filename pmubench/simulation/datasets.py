"""The sets of faults that pmubench simulates: the user's own, the locators' and the placement methods'."""

from collections.abc import Iterable, Sequence

import numpy as np

from pmubench.errors import InputError, expect, known
from pmubench.feeder import Feeder
from pmubench.seeds import stream
from pmubench.sensors import Layout
from pmubench.simulation.conditions import IDEAL, Conditions
from pmubench.simulation.events import Events
from pmubench.simulation.faults import Fault, Faults, possible_pairs
from pmubench.simulation.points import Draw, OperatingPoint
from pmubench.simulation.prior import draw_faults, random_faults

PARTS = {"train": 0.70, "validation": 0.15, "test": 0.15}

_FAULTS_A_POINT = 50
_FEWEST_POINTS = 20


def simulate(feeder: Feeder, faults: Iterable[Fault], buses: Sequence[str] | None = None) -> Events:
    """The exact phasors of these faults, in their order, at `buses` (default: every live bus)."""
    from pmubench.simulation.solver import solve

    expect(feeder, Feeder, "pb.load_feeder")
    given = [faults] if isinstance(faults, Fault) else list(faults)
    hours = {hour: index for index, hour in enumerate(dict.fromkeys(fault.hour for fault in given))}
    events = solve(
        feeder,
        Faults.on(feeder, given),
        [OperatingPoint(hour) for hour in hours],
        np.array([hours[fault.hour] for fault in given], dtype=np.int64),
        Layout.of(feeder, feeder.buses if buses is None else buses),
        Draw(IDEAL, 0, "given"),
    )
    if unsolved := events.unsolved:  # leaving one out would shift the rows after it
        raise InputError(
            f"{len(unsolved)} of {len(given)} faults did not converge, the first on line "
            f"{feeder.lines[unsolved.line[0]]} through {unsolved.r_fault[0]:g} ohm. Raise its resistance, "
            "or check the feeder's load and DER models at low voltage."
        )
    return events


def fault_count(feeder: Feeder, conditions: Conditions) -> int:
    """Training, validation and test faults together.

    By default 200 for each (line, type), within 30,000 and 80,000, and fewer where a fault is slow to solve.
    """
    affordable = max(20_000, 200_000_000 // len(feeder.network.nodes) // 1000 * 1000)
    by_size = int(np.clip(200 * len(possible_pairs(feeder)), 30_000, 80_000))
    return conditions.faults or feeder.default_faults or min(by_size, affordable)


def placement_repeats(feeder: Feeder, conditions: Conditions) -> int:
    """Placement samples a (line, type): one every 1, 2, 3 or 4 hours, the most that the conditions allow."""
    most = conditions.most_placement_samples / len(possible_pairs(feeder))
    return next((repeats for repeats in (24, 12, 8) if repeats <= most), 6)


def has_papers_samples(feeder: Feeder, conditions: Conditions) -> bool:
    """Whether the placement samples are the paper's: exact, and alike but for the hour of the day."""
    return conditions.exact and conditions.hourly and _changes_by_hour(feeder)


def _changes_by_hour(feeder: Feeder) -> bool:
    return any(len(set(profile)) > 1 for profile in feeder.profiles.values())


def draw_events(
    feeder: Feeder, conditions: Conditions, seed: int, part: str, buses: Sequence[str] | None = None
) -> Events:
    """Simulate the "train", "validation", "test" or "placement" faults of a seed.

    The faults do not depend on `buses` (default: every candidate), so every placement meets the same ones.
    Parts share no random operating point.
    """
    from pmubench.simulation.solver import solve

    part = known("part", part, [*PARTS, "placement"])
    faults, points, point = draw_part(feeder, conditions, seed, part)
    recorded = Layout.of(feeder, feeder.candidates if buses is None else buses)
    return solve(feeder, faults, points, point, recorded, Draw(conditions, seed, part))


def draw_part(
    feeder: Feeder, conditions: Conditions, seed: int, part: str
) -> tuple[Faults, list[OperatingPoint], np.ndarray]:
    """A part before it is simulated: its faults, its operating points, and each fault's index in those."""
    rng = stream(seed, part, "faults")
    if part == "placement":
        repeats = placement_repeats(feeder, conditions)
        faults = random_faults(np.repeat(possible_pairs(feeder), repeats, axis=0), conditions, rng)
    else:
        faults = draw_faults(feeder, conditions, round(PARTS[part] * fault_count(feeder, conditions)), rng)
    count = len(faults)

    if part == "placement" and has_papers_samples(feeder, conditions):
        # Section III-B: a bolted fault at each line's midpoint.
        midpoint, bolted, one_ohm = (np.full(count, value) for value in (0.5, 0.001, 1.0))
        faults = Faults(faults.line, faults.fault_type, midpoint, bolted, one_ohm)
        points = [OperatingPoint(hour) for hour in range(0, 24, 24 // repeats)]
        point = np.arange(count) % repeats
    else:
        if conditions.hourly:
            points = [OperatingPoint(hour) for hour in (range(24) if _changes_by_hour(feeder) else [0])]
        else:
            hours = stream(seed, part, "hours").integers(
                24, size=max(_FEWEST_POINTS, count // _FAULTS_A_POINT)
            )
            points = [OperatingPoint(int(hour), index) for index, hour in enumerate(hours)]
        point = stream(seed, part, "points").integers(len(points), size=count)
    return faults, points, point
