"""The paper's section 5: the swarm and the grid search, from waveforms to Table 3."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

from pmubench.evaluation.statistics import mcnemar, wilson
from pmubench.papers.pso_svm.dataset import TEST, TRAINING, draw_faults, sample_faults
from pmubench.papers.pso_svm.measure import Ranging, features
from pmubench.papers.pso_svm.table_2 import FEATURES, TEN_FAULT_TYPES
from pmubench.papers.pso_svm.tree import Tree, load_tree
from pmubench.papers.pso_svm.waveforms import TreeFaults
from pmubench.seeds import stream
from pmubench.study.reflectometry_results import (
    DistanceErrors,
    EchoTrace,
    McNemarTest,
    NoisePoint,
    Reflectometry,
    SampleRow,
    TunedSvm,
)
from pmubench.svm.estimator import C_RANGE, GAMMA_RANGE, PSOSVC
from pmubench.svm.grid import grid_search
from pmubench.svm.score import CrossValidation, Folds
from pmubench.workers import in_threads

NOISE_LEVELS_DB = (-10.0, -5.0, 0.0, 5.0, 10.0, 20.0, 30.0, 40.0)


@dataclass(frozen=True)
class _Chosen:
    """What a search settled on, having seen the training faults alone."""

    columns: np.ndarray
    C: float
    gamma: float
    cross_validated: float
    seconds: float

    def predict(self, table: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Fit to the training rows of (faults, 12), and classify the test rows."""
        model = make_pipeline(StandardScaler(), SVC(C=self.C, gamma=self.gamma))
        return model.fit(table[TRAINING, self.columns], kinds[TRAINING]).predict(table[TEST, self.columns])


def run_searches(tree: Tree, seed: int) -> Reflectometry:
    faults, snr_db = draw_faults(tree, seed), tree.file.snr_db
    kinds, levels = faults.kind, sorted({*NOISE_LEVELS_DB, snr_db})
    tables = dict(zip(levels, features(tree, faults, levels, seed).swapaxes(0, 1), strict=True))

    training = tables[snr_db][TRAINING], kinds[TRAINING]
    folds_seed, swarm_seed = stream(seed, "tdr", "searches").integers(2**31, size=2).tolist()
    folds = list(StratifiedKFold(5, shuffle=True, random_state=folds_seed).split(*training))
    _compile_score()
    pso, convergence = _by_swarm(*training, folds, swarm_seed)
    grid = _by_grid(*training, folds)

    def both(level: float) -> np.ndarray:
        return np.array([chosen.predict(tables[level], kinds) for chosen in (pso, grid)])

    predicted = dict(zip(levels, in_threads(both, levels), strict=True))  # each (pso/grid, test faults)
    right = {level: each == kinds[TEST] for level, each in predicted.items()}
    ranging = Ranging(tree)
    return Reflectometry(
        feeder=tree.name,
        paper_feeder=tree.file == load_tree().file,
        seed=seed,
        snr_db=snr_db,
        training_faults=len(kinds[TRAINING]),
        test_faults=len(kinds[TEST]),
        pso=_tested(pso, kinds[TEST], predicted[snr_db][0]),
        grid=_tested(grid, kinds[TEST], predicted[snr_db][1]),
        paired_test=_paired_test(*right[snr_db]),
        convergence=convergence,
        sample=_sample(tree, seed),
        trace=_trace(tree, ranging, seed),
        noise=tuple(
            NoisePoint(snr_db=db, pso=hit[0].mean(), grid=hit[1].mean()) for db, hit in right.items()
        ),
        distance=_distance_errors(tree, ranging, faults[TEST], seed),
    )


def _compile_score() -> None:
    """So that neither search's seconds include compiling."""
    first, second = np.array([0, 1]), np.array([2, 3])
    CrossValidation(np.arange(4) % 2, [(first, second), (second, first)]).score(np.eye(4), 1.0, 1.0)


def _by_swarm(
    table: np.ndarray, kinds: np.ndarray, folds: Folds, seed: int
) -> tuple[_Chosen, tuple[float, ...]]:
    start = perf_counter()
    model = PSOSVC(cv=folds, random_state=seed).fit(table, kinds)
    chosen = _Chosen(
        np.flatnonzero(model.support_), model.C_, model.gamma_, model.best_score_, perf_counter() - start
    )
    return chosen, tuple(model.convergence_)


def _by_grid(table: np.ndarray, kinds: np.ndarray, folds: Folds) -> _Chosen:
    """All 12 features, and the swarm's ranges in steps of half a decade."""
    start = perf_counter()
    Cs, gammas = (
        np.geomspace(low, high, round(2 * np.log10(high / low)) + 1).tolist()
        for low, high in (C_RANGE, GAMMA_RANGE)
    )
    table = scale(table)
    best = grid_search(CrossValidation(kinds, folds), table, Cs, gammas)
    return _Chosen(np.arange(len(FEATURES)), best.C, best.gamma, best.accuracy, perf_counter() - start)


def _tested(chosen: _Chosen, true: np.ndarray, predicted: np.ndarray) -> TunedSvm:
    right = int(np.sum(true == predicted))
    return TunedSvm(
        accuracy=right / len(true),
        interval=wilson(right, len(true)),
        cross_validated=chosen.cross_validated,
        features=tuple(FEATURES[column] for column in chosen.columns),
        C=chosen.C,
        gamma=chosen.gamma,
        seconds=round(chosen.seconds, 3),
        confusion=confusion_matrix(true, predicted, labels=TEN_FAULT_TYPES).tolist(),
    )


def _paired_test(pso_right: np.ndarray, grid_right: np.ndarray) -> McNemarTest:
    wins, losses = int(np.sum(pso_right & ~grid_right)), int(np.sum(grid_right & ~pso_right))
    return McNemarTest(only_pso_right=wins, only_grid_right=losses, p_value=mcnemar(pso_right, grid_right))


def _sample(tree: Tree, seed: int) -> tuple[SampleRow, ...]:
    faults = sample_faults(tree)
    rows = features(tree, faults, [tree.file.snr_db], seed)[:, 0].round(4).tolist()
    return tuple(
        SampleRow(fault_type=str(kind), km=km, ohms=ohms, values=values)
        for kind, km, ohms, values in zip(faults.kind, faults.km(tree), faults.r_fault, rows, strict=True)
    )


def _trace(tree: Tree, ranging: Ranging, seed: int) -> EchoTrace:
    fault = sample_faults(tree)[:1]
    read_km, rows = ranging.trace(fault, seed)
    km, healthy, change = rows.round(4).tolist()
    return EchoTrace(
        fault_type=str(fault.kind[0]),
        line=tree.sections[fault.section[0]].name,
        fault_km=fault.km(tree)[0],
        read_km=round(read_km, 4),
        km=km,
        healthy=healthy,
        change=change,
    )


def _distance_errors(tree: Tree, ranging: Ranging, faults: TreeFaults, seed: int) -> DistanceErrors:
    metres = 1e3 * np.abs(ranging.distances(faults, seed) - faults.km(tree))
    median, p95, worst = np.percentile(metres, [50, 95, 100]).round(1)
    return DistanceErrors(median_m=median, p95_m=p95, worst_m=worst, within_100_m=np.mean(metres <= 100))
