"""Methods and locators as a user might write them, most with one fault. They are made for star.dss."""

import os
import signal
from pathlib import Path

import numpy as np

import pmubench as pb


def ends(problem, budget, rng):
    return [*problem.required, "a2", "b2", "c2", "s1", "a1", "b1", "c1", "hub", "t1"][:budget]


def lucky_dip(problem, budget, rng):
    return [*problem.required, *rng.choice(problem.candidates, budget - len(problem.required), replace=False)]


def overspends(problem, budget, rng):
    return ends(problem, budget + 1, rng)


def repeats_a_bus(problem, budget, rng):
    return [*problem.required, "a2", "a2"]


def invents_a_bus(problem, budget, rng):
    return [*problem.required, "nowhere"]


def drops_the_substation(problem, budget, rng):
    return ["a2", "b2"]


_CALLS = []


def ignores_its_seed(problem, budget, rng):
    _CALLS.append(None)
    return [*problem.required, "a2", "bc"[len(_CALLS) % 2] + "2"]


def spoils_the_folds(problem, budget, rng):
    problem.folds.pop()
    return ends(problem, budget, rng)


def spoils_the_feeder(problem, budget, rng):
    problem.feeder.line_models["a1"].impedance.flags.writeable = True
    problem.feeder.line_models["a1"].impedance[:] *= 2
    return ends(problem, budget, rng)


def huddles(problem, budget, rng):
    return [*problem.required, "t1", "hub"]


def raises(problem, budget, rng):
    return 1 / 0


def crashes(problem, budget, rng):
    os.kill(os.getpid(), signal.SIGKILL)


def crashes_once(problem, budget, rng, marker):
    if not Path(marker).exists():
        Path(marker).touch()
        crashes(problem, budget, rng)
    return ends(problem, budget, rng)


class Nearest:
    """The training fault whose voltage drops, for each ampere, are the most alike."""

    def fit(self, training):
        faults = training.train.faults
        self.memory = {
            "features": self.features(training.train.measurements),
            "line": faults.line,
            "type": faults.fault_type,
            "lines": np.array(len(training.feeder.lines)),
        }

    def predict(self, measurements):
        known = self.memory["features"]
        nearest = ((known**2).sum(axis=1) - 2 * self.features(measurements) @ known.T).argmin(axis=1)
        return pb.Predictions(
            np.eye(self.memory["lines"])[self.memory["line"][nearest]], self.memory["type"][nearest]
        )

    @staticmethod
    def features(measurements):
        change = np.nan_to_num(measurements.phasors[:, 0] - measurements.phasors[:, 1])
        amperes, volts = change[:, 3:6], np.delete(change, [3, 4, 5], axis=1)
        size = np.linalg.norm(amperes, axis=1, keepdims=True) + 1
        drops = volts - np.tile(volts[:, :3], volts.shape[1] // 3)
        return np.abs(np.hstack([3 * amperes, drops]) / size)

    def state(self):
        return self.memory

    @classmethod
    def restore(cls, feeder, state):
        restored = cls()
        restored.memory = dict(state)
        return restored


class Unnormalised(Nearest):
    def predict(self, measurements):
        answers = super().predict(measurements)
        return pb.Predictions(2 * answers.line_probabilities, answers.fault_type)


class Smoothing(Nearest):
    def predict(self, measurements):
        answers = super().predict(measurements)
        probabilities = 0.8 * answers.line_probabilities + 0.2 * np.roll(
            answers.line_probabilities, 1, axis=0
        )
        return pb.Predictions(probabilities, answers.fault_type)
