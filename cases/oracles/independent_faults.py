"""Recordings of faults under the `utility` table, made without pmubench's simulator and sensors.

    faults = write_faults("Master.dss", ["848", "890"], folder, count=200, seed=1, cycles=3)
    answers = locate_all(pb.train(pb.load_feeder("Master.dss"), ["848", "890"]), faults)

pmubench's reader supplies only the substation, what leaves it, and the faultable lines' phases and lengths.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pmubench as pb
from cases.oracles.perturbed_feeder import NoSolutionError, PerturbedFeeder, log_uniform
from cases.oracles.pmu_frames import as_measured, errors, p_class_frames, synthesised, write_csv
from pmubench.feeder import master_file
from pmubench.feeder.topology import metres_between

TYPE_SHARES = {
    **dict.fromkeys(("AG", "BG", "CG"), 0.70 / 3),
    **dict.fromkeys(("AB", "BC", "AC"), 0.15 / 3),
    **dict.fromkeys(("ABG", "BCG", "ACG"), 0.10 / 3),
    **dict.fromkeys(("ABC", "ABCG"), 0.05 / 2),
}
_CYCLES_BEFORE, _CYCLES_AFTER = 30, 10
_MOST_DRAWS = 20  # of the feeder's state, for one fault


@dataclass(frozen=True)
class RecordedFault:
    path: Path
    line: str
    position: float
    fault_type: str
    r_fault: float
    r_ground: float
    cycles: float
    miswired: tuple[str, ...]  # the channels that a wrong set-up changed

    @property
    def ohms(self):
        """In one phase's way to the ground or the star point."""
        return self.r_fault + self.r_ground * self.fault_type.endswith("G")


@dataclass(frozen=True)
class Answer:
    fault: RecordedFault
    located: object  # what `pb.locate` returned, or None if it refused the recording
    refusal: str = ""
    metres_off: float = np.inf

    @property
    def right(self):
        return self.located is not None and self.located.line == self.fault.line

    @property
    def listed(self):
        return self.located is not None and self.fault.line in self.located.shortlist

    @property
    def confidently_wrong(self):
        return np.isfinite(self.metres_off) and not self.right and self.located.lines[0].probability > 0.95


def write_faults(
    master,
    buses,
    folder,
    count,
    seed,
    *,
    cycles=(2, 30),
    r_fault=(0.001, 3),
    r_ground=(0.001, 50),
    wrong=None,
    trips=False,
    commands="",
    substation=None,
):
    """Write a CSV recording of each fault, from PMUs at the substation and the buses.

    `cycles` and the resistances are each a value, or a range to draw from log-uniformly. `wrong` is one of
    the wrong set-ups below. With `trips`, the substation's breaker ends the fault; otherwise the load
    returns. `commands` change the real feeder and not its file, as by moving a tie.
    The same seed gives the same faults, whatever `cycles`, `wrong` and `trips` are.
    """
    feeder = pb.load_feeder(master, substation)
    buses = list(dict.fromkeys([feeder.substation, *buses]))
    real = PerturbedFeeder(master_file(master).resolve(), feeder.lines, commands)
    lengths = np.array([feeder.line(name).metres for name in feeder.lines])
    Path(folder).mkdir(parents=True, exist_ok=True)
    faults = []
    for number in range(count):
        rng, timing, instruments = np.random.default_rng([seed, number]).spawn(3)
        line, position = str(rng.choice(feeder.lines, p=lengths / lengths.sum())), rng.uniform(1e-3, 1 - 1e-3)
        fault = (_fault_type(rng, feeder.line(line).conductors), _drawn(rng, r_fault), _drawn(rng, r_ground))
        before, during = _phasors(rng, real, feeder, buses, line, position, fault)
        duration = _drawn(timing, cycles)
        channels = _frames(instruments, before, during, duration, feeder.substation if trips else None)
        changed = wrong(instruments, channels) if wrong else {}
        path = Path(folder) / f"fault-{number:05}.csv"
        write_csv(path, channels | changed, real.hertz)
        faults.append(RecordedFault(path, line, position, *fault, duration, tuple(changed)))
    return faults


def locate_all(model, faults):
    return [_answer(model, fault) for fault in faults]


def ct_ratio(factor):
    """A wrong set-up: all the substation's currents read `factor` times too high."""
    return lambda rng, channels: {name: factor * channels[name] for name in channels if name[-2] == "i"}


def reversed_polarity(rng, channels):
    """A wrong set-up: one current transformer is wired backwards."""
    name = str(rng.choice([name for name in channels if name[-2] == "i"]))
    return {name: -channels[name]}


def swapped_pmus(rng, channels):
    """A wrong set-up: two three-phase PMUs away from the substation have each other's columns."""
    one, other = rng.choice(_three_phase_buses(channels)[1:], 2, replace=False)
    return _swapped(channels, [(f"{one}.v{phase}", f"{other}.v{phase}") for phase in "abc"])


def swapped_phases(rng, channels):
    """A wrong set-up: two of one PMU's voltages have each other's columns."""
    bus, (one, other) = rng.choice(_three_phase_buses(channels)), rng.choice(list("abc"), 2, replace=False)
    return _swapped(channels, [(f"{bus}.v{one}", f"{bus}.v{other}")])


def _three_phase_buses(channels):
    buses = dict.fromkeys(name[:-3] for name in channels)
    return [bus for bus in buses if all(f"{bus}.v{phase}" in channels for phase in "abc")]


def _swapped(channels, pairs):
    return {name: channels[source] for pair in pairs for name, source in (pair, pair[::-1])}


def _drawn(rng, value):
    return log_uniform(rng, *np.broadcast_to(value, 2))


def _fault_type(rng, conductors):
    possible = {name: share for name, share in TYPE_SHARES.items() if set(name) <= {*conductors, "G"}}
    return str(rng.choice(list(possible), p=np.array(list(possible.values())) / sum(possible.values())))


def _phasors(rng, real, feeder, buses, line, position, fault):
    """By channel, before and during the fault. No fault is dropped: one with no solution gets a new state."""

    def read():
        volts = {name: value for bus in buses for name, value in real.voltages(bus).items()}
        return volts | real.currents(feeder.substation, feeder.network.outgoing)

    for _ in range(_MOST_DRAWS):
        real.rebuild()
        real.perturb(rng)
        real.cut(line, position)
        try:
            real.solve()
            before = read()
            real.fault(feeder.line(line).conductors, *fault)
        except NoSolutionError:
            continue
        return before, read()
    raise NoSolutionError(f"{fault} on {line}")


def _frames(rng, before, during, cycles, breaker_bus):
    names, count = list(before), len(before)
    before, during = (np.array([stage[name] for name in names]) for stage in (before, during))
    is_current = np.array([name[-2] == "i" for name in names])
    during = during * np.where(is_current, errors(rng, count, 0.01, 1), 1)
    during = before + (during - before) * errors(rng, count, 0.005, 0.3)
    after = before
    if breaker_bus is not None:
        after = before * np.array([name[:-1] == f"{breaker_bus}.v" for name in names])
    onset = _CYCLES_BEFORE + rng.random()
    waveforms = synthesised(
        [before, during, after], [0, onset, onset + cycles], onset + cycles + _CYCLES_AFTER
    )
    return dict(zip(names, as_measured(rng, p_class_frames(waveforms)), strict=True))


def _answer(model, fault):
    try:
        located = pb.locate(model, fault.path)
    except pb.InputError as error:
        return Answer(fault, None, str(error))
    if located.line is None:
        return Answer(fault, located)
    labels = [model.feeder.lines.index(line) for line in (fault.line, located.line)]
    metres = metres_between(model.feeder, labels[0], fault.position, labels[1], located.lines[0].position)
    return Answer(fault, located, metres_off=float(metres))
