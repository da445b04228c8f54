"""Results with invented accuracies, so that reports can be tested without simulating anything."""

import re

import numpy as np

from pmubench.evaluation.metrics import classification, rate
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import CrewMetrics, Pairing, RelayMetrics, Run, Stress, TaskStamp
from pmubench.placement.outcome import Placement, Step
from pmubench.simulation import Conditions, load_conditions
from pmubench.study.drawing import Drawing, DrawnLine
from pmubench.study.results import Provenance, Results

PROVENANCE = Provenance(
    command="pmubench run toy --seed 0",
    commit="0123456789ab",
    created="2026-01-01T00:00:00+00:00",
    versions={"pmubench": "1.0", "numpy": "2.1"},
    hardware={"processor": "Abacus 9", "cores": 2},
)


def drawing(buses=("s", "a", "b", "c", "d", "e"), lines=None, coordinates=None, digest="toy"):
    """A binary tree below the first bus."""
    lines = lines or [f"l{number}" for number in range(1, len(buses))]
    drawn = [
        DrawnLine(name=name, bus1=buses[number // 2], bus2=buses[number], phases="ABC", metres=100)
        for number, name in enumerate(lines, 1)
    ]
    return Drawing(
        digest=digest, substation=buses[0], buses=buses, coordinates=coordinates or {}, lines=drawn, links=[]
    )


def run(feeder, /, method="good", accuracy=0.95, *, buses=None, seed=0, faults=1000, detailed=False, **names):
    """Exactly `accuracy` of the faults are right; the others are put on a nearby line."""
    buses = list(buses or [feeder.substation, *feeder.buses[-2:]])
    rng, count = np.random.default_rng(seed), len(feeder.lines)
    line, kind = rng.integers(count, size=faults), rng.integers(11, size=faults)
    hardness = rng.random(faults) * rng.random(count)[line] ** 4
    correct = hardness.argsort().argsort() < round(accuracy * faults)
    placed, details = Placement(buses=tuple(buses)), {"indistinguishable": []}
    if detailed:
        steps = [
            Step(buses=tuple(buses[:pmus]), score=accuracy - 0.3**pmus) for pmus in range(1, len(buses) + 1)
        ]
        placed = Placement(buses=tuple(buses), steps=tuple(steps), score_name="cross-validated accuracy")
        changes = [("unchanged", None, 0), ("noise", 0.001, 0.02), ("noise", 0.01, 0.3)]
        changes += [("lost PMU", bus, 0.5 if bus == buses[0] else 0.1) for bus in buses]
        details = {
            "indistinguishable": [[it.name for it in feeder.lines[:2]]],
            "history": [
                {"loss": 1 / epoch, "validation_loss": None, "validation_location": 1 - 0.5 / epoch}
                for epoch in (1, 2, 3)
            ],
            "stress": [
                Stress(kind=kind, value=value, label=f"{kind} {value}", location=_share(accuracy - loss))
                for kind, value, loss in changes
            ],
        }
    crew = {"top_3": 0.99, "within_one_hop": 0.98, "median_metres": 12, "p95_metres": 80, "unanswered": 0}
    return Run(
        **{"feeder": "toy", "locator": "model-based", "conditions": "field"} | names,
        method=method,
        seed=seed,
        buses=buses,
        location=classification(line, np.where(correct, line, (line + 1 + kind % 2) % count), count),
        fault_type=classification(kind, np.where(correct | (kind < 10), kind, 9), 11),
        crew=CrewMetrics(**crew, shortlist_coverage=0.95, shortlist_length=1.1),
        by_type={"AG": rate(correct[kind == 0])},
        by_resistance={"0 to 1 ohm": rate(correct)},
        faults={"train": 5 * faults, "validation": faults, "test": faults},
        unsolved={"test": 0},
        seconds={},
        pairing=Pairing.of(
            f"{feeder.digest} {seed} {names.get('split', 'test')}",
            correct,
            correct,
            point_faults=[faults],
            point_right=[int(correct.sum())],
        ),
        placement=placed,
        **details,
    )


def with_patrol(run, metres, relay_metres=None):
    """The tenths of the faults lie 10% either side of the mean."""
    update = {
        "crew": run.crew.model_copy(update={"patrol_mean_metres": metres, "patrol_p90_metres": 2 * metres}),
        "pairing": run.pairing.model_copy(
            update={"batches": {"patrol_mean_metres": [0.9 * metres, 1.1 * metres] * 5}}
        ),
    }
    if relay_metres:
        update["relay"] = RelayMetrics(
            location=_share(0.4),
            patrol_mean_metres=relay_metres,
            patrol_p90_metres=None,
            patrol_interval=None,
        )
    return run.model_copy(update=update)


def task_results(feeder, conditions, locators, methods=(), name="toy", **rest):
    """As the leaderboard's files are. `locators` gives each one's accuracy, and `methods` each one's two."""
    task = TaskStamp(name=f"{name}-{conditions}-v1", digest=f"d{len(conditions)}9e57")
    entries = [(None, locator, accuracy, None) for locator, accuracy in locators.items()]
    for number, (method, accuracies) in enumerate(dict(methods).items(), 1):
        buses = [feeder.substation, *feeder.buses[number : number + 2]]
        entries += [
            (method, *judged, buses) for judged in zip(("model-based", "mlp"), accuracies, strict=True)
        ]
    names = {"feeder": name, "conditions": conditions, "task": task, "budget": 3}
    runs = [
        with_patrol(
            run(feeder, method, accuracy, buses=buses, locator=locator, **names), 1000 * (1 - accuracy), 900
        )
        for method, locator, accuracy, buses in entries
    ]
    timed = [it.model_copy(update={"seconds": {"train": 90 * it.location.accuracy}}) for it in runs]
    return results(feeder, timed, load_conditions(conditions), **rest)


def results(feeder, runs, conditions=None, **rest):
    figures = (conditions or Conditions()).model_dump(mode="json")
    return Results(
        provenance=PROVENANCE,
        rankings=rank(runs),
        runs=runs,
        conditions={run.conditions: figures for run in runs},
        feeders={run.feeder: feeder for run in runs},
        **rest,
    )


def unpadded(markdown):
    """Without the spaces that line up a table's columns."""
    return re.sub(r"(?<=\S) +", " ", markdown)


def _share(accuracy):
    return rate(np.arange(1000) < round(1000 * accuracy))
