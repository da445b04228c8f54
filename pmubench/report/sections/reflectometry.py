"""The reflectometry study: Table 3 beside the paper's, and the first seed's figures."""

from collections.abc import Sequence

from pmubench.evaluation.statistics import SIGNIFICANCE
from pmubench.papers.pso_svm.table_2 import FEATURES, TEN_FAULT_TYPES
from pmubench.papers.pso_svm.table_3 import TABLE_3
from pmubench.report.charts import Curves, Series, dense_confusion_matrix
from pmubench.report.document import Datum, Document, Row
from pmubench.report.wording import fixed, interval, percent
from pmubench.study.reflectometry_results import McNemarTest, Reflectometry, SampleRow, TunedSvm

_TABLE_3_HEADER = (
    "Origin",
    "Search",
    "Seed",
    "Right type",
    "95% interval",
    "Features",
    "C",
    "Gamma",
    "Seconds",
)


def reflectometry_summary(outcomes: Sequence[Reflectometry]) -> list[str]:
    return [_summary(study) for study in _studies(outcomes)]


def _summary(study: Sequence[Reflectometry]) -> str:
    first = study[0]
    paper = f"; the paper reports {percent(TABLE_3['swarm'].accuracy)}" if first.paper_feeder else ""
    text = (
        f"On {first.feeder} at seed {first.seed}, with noise {first.snr_db:g} dB below the injected signal, "
        f"PSO-SVM names the right type for {percent(first.pso.accuracy)} of {first.test_faults:,} simulated "
        f"test faults (95% interval {interval(first.pso.interval)}){paper}. "
        f"The grid search reaches {percent(first.grid.accuracy)}. {_verdict(first.paired_test)}"
    )
    if len(study) > 1:
        low, *_, high = sorted(outcome.pso.accuracy for outcome in study)
        text += f" Over {len(study)} runs, PSO-SVM ranges from {interval((low, high))}."
    return text


def _verdict(test: McNemarTest) -> str:
    if test.p_value >= SIGNIFICANCE:
        verdict = "The swarm and the grid search do not differ significantly"
    elif test.only_pso_right > test.only_grid_right:
        verdict = "The swarm beats the grid search"
    else:
        verdict = "The grid search beats the swarm"
    return (
        f"{verdict}: {test.only_pso_right} test faults are right only with the swarm and "
        f"{test.only_grid_right} only with the grid search (exact McNemar p = {test.p_value:.2g})."
    )


def add_reflectometry(document: Document, outcomes: Sequence[Reflectometry]) -> None:
    for study in _studies(outcomes):
        first = study[0]
        setting = f"{first.feeder}, noise {first.snr_db:g} dB below the injected signal"
        origin = f"Measured: {setting}, seed {first.seed}."
        document.heading(f"Reflectometry and PSO-SVM: {first.feeder}")
        _add_tables(document, study, f"Measured: {setting}.")
        _add_figures(document, first, origin)
        document.table(
            f"tdr {first.feeder} sample",
            "A sample of the features, like the paper's Table 2",
            map(_sample_row, first.sample),
            f"{origin} Voltages are in volts and currents in milliamperes; the correlations are ratios.",
        )


def _sample_row(fault: SampleRow) -> Row:
    numbers = {"km": fault.km, "Ohms": fault.ohms, **dict(zip(FEATURES, fault.values, strict=True))}
    return {"Type": fault.fault_type, **{heading: f"{number:.3g}" for heading, number in numbers.items()}}


def _studies(outcomes: Sequence[Reflectometry]) -> list[list[Reflectometry]]:
    """The runs that differ in their seed alone go together. One that two files share counts once."""
    studies: dict[object, dict[object, Reflectometry]] = {}
    for it in outcomes:
        study = studies.setdefault(
            (it.feeder, it.paper_feeder, it.snr_db, it.training_faults, it.test_faults), {}
        )
        study.setdefault((it.seed, it.convergence, it.pso.confusion, it.grid.confusion), it)
    return [list(study.values()) for study in studies.values()]


def _add_tables(document: Document, study: Sequence[Reflectometry], origin: str) -> None:
    first = study[0]
    printed = [
        ("Paper", search, None, percent(it.accuracy), None, it.features, it.C, it.gamma, it.seconds)
        for search, it in TABLE_3.items()
    ]
    measured = [
        ("Measured", search, it.seed, *_search_columns(found))
        for it in study
        for search, found in (("swarm", it.pso), ("grid", it.grid))
    ]
    compared = [*(printed if first.paper_feeder else ()), *measured]
    paper = " The paper scores its swarm on the test faults, and its seconds are from its own computer."
    document.table(
        f"tdr {first.feeder} table 3",
        "Fault type with and without the swarm, as in the paper's Table 3",
        [dict(zip(_TABLE_3_HEADER, row, strict=True)) for row in compared],
        f"{origin} {first.training_faults:,} training and {first.test_faults:,} test faults."
        + (paper if first.paper_feeder else ""),
    )
    if len(study) > 1:
        document.bullets(f"Seed {outcome.seed}. {_verdict(outcome.paired_test)}" for outcome in study)
    rows = [
        {
            "Seed": str(it.seed),
            "Median (m)": fixed(it.distance.median_m),
            "95th percentile (m)": fixed(it.distance.p95_m),
            "Worst (m)": fixed(it.distance.worst_m),
            "Within 100 m": percent(it.distance.within_100_m),
        }
        for it in study
    ]
    document.table(
        f"tdr {first.feeder} distance", "Error of the distance read from the correlation", rows, origin
    )


def _search_columns(found: TunedSvm) -> tuple[Datum, ...]:
    count = len(found.features)
    features = f"all {count}" if count == len(FEATURES) else f"{count} ({', '.join(found.features)})"
    settings = (f"{found.C:,.6g}", f"{found.gamma:.4g}", f"{found.seconds:.1f}")
    return percent(found.accuracy), interval(found.interval), features, *settings


def _add_figures(document: Document, outcome: Reflectometry, origin: str) -> None:
    name, trace = f"tdr {outcome.feeder}", outcome.trace
    echoes = Curves(
        [
            Series("what the fault adds", trace.km, trace.change),
            Series("healthy feeder", trace.km, trace.healthy),
        ],
        "Distance from the substation (km)",
        "Correlation, as a share of the incident wave",
        y_is_share=False,
        marks=[
            (trace.fault_km, f"fault at {trace.fault_km:.2f} km"),
            (trace.read_km, f"read {trace.read_km:.2f} km"),
        ],
    )
    document.figure(
        f"{name} trace", f"Echoes of one {trace.fault_type} fault on {trace.line}", echoes, origin
    )

    best = Series("the swarm's best so far", list(range(len(outcome.convergence))), outcome.convergence)
    convergence = Curves([best], "Iteration", "Cross-validated error")
    document.figure(f"{name} convergence", "Convergence of the swarm", convergence, origin)

    confusion = dense_confusion_matrix(TEN_FAULT_TYPES, outcome.pso.confusion)
    document.figure(f"{name} confusion", "Confusion of fault types with PSO-SVM", confusion, origin)

    if levels := sorted(outcome.noise, key=lambda point: point.snr_db):
        decibels = [point.snr_db for point in levels]
        swarm = Series("swarm", decibels, [point.pso for point in levels])
        grid = Series("grid search", decibels, [point.grid for point in levels])
        noise = Curves([swarm, grid], "Injected signal over noise (dB)", "Faults given the right type")
        note = f"Measured: {outcome.feeder}, seed {outcome.seed}. Refitted at each level of noise."
        document.figure(f"{name} noise", "Accuracy against noise", noise, note)
