"""The paper's tables and figures, filled with whatever the experiments have measured."""

from collections.abc import Iterable, Mapping

from pmubench.papers.fsnr.cnn_claims import ROWS, row_id
from pmubench.papers.fsnr.experiments import Experiments
from pmubench.papers.fsnr.placement_claims import FIGURE_1
from pmubench.papers.fsnr.printed import FEEDERS, SPLITS, TABLE_II, TABLE_II_TOTALS, TABLE_III, Metrics
from pmubench.placement.published import TABLE_IV
from pmubench.simulation import FAULT_TYPES
from pmubench.study.claims import Finding, PaperConfusion, PaperCurve, PaperTable

_NOT_RUN = "not run"

Findings = Mapping[str, Finding]


def tables(experiments: Experiments, findings: Findings) -> tuple[PaperTable, ...]:
    fifth = (_table_v(experiments, findings, head) for head in ("line", "type"))
    return (
        _table_ii(experiments, findings),
        _table_iii(experiments, findings),
        _table_iv(experiments, findings),
        *fifth,
    )


def curves(experiments: Experiments) -> tuple[PaperCurve, ...]:
    return tuple(
        PaperCurve(
            title=f"Figure {panel}: {method} on {FEEDERS[feeder]}",
            scores=tuple(experiments.curves[feeder, method]),
            paper_pmus=pmus,
        )
        for (feeder, method), (panel, pmus) in FIGURE_1.items()
        if (feeder, method) in experiments.curves
    )


def confusions(experiments: Experiments) -> tuple[PaperConfusion, ...]:
    return tuple(
        PaperConfusion(
            title=f"Figure {number}: the CNN's fault types on {title}, with the printed FSNR-SVM buses",
            labels=FAULT_TYPES,
            counts=run.fault_type.confusion.matrix()[:, :-1].tolist(),  # the CNN answers every fault
        )
        for number, (feeder, title) in enumerate(FEEDERS.items(), start=2)
        if (run := experiments.runs.get((feeder, "published-fsnr-svm")))
    )


def _counts(numbers: Iterable[int] | None) -> str:
    return _NOT_RUN if numbers is None else " / ".join(f"{number:,}" for number in numbers)


def _table_ii(experiments: Experiments, findings: Findings) -> PaperTable:
    rows = []
    for column, (feeder, title) in enumerate(FEEDERS.items()):
        ours = experiments.layer_sizes.get(feeder)
        for row, (name, (what, lengths, parameters)) in enumerate(TABLE_II.items()):
            printed = _counts([lengths[column], parameters[column]])
            measured = _counts(ours[row] if ours else None)
            rows.append((title, what, printed, measured, findings[f"table2-{feeder}-{name}"].verdict))
        total = findings[f"table2-{feeder}-total"]
        rows.append((title, "Total", _counts([TABLE_II_TOTALS[column]]), total.shown, total.verdict))
    return PaperTable(
        title="Table II: the CNN",
        note="Each cell is the length of the output, then the parameters.",
        header=("Feeder", "Layers", "Paper", "Measured", "Verdict"),
        rows=tuple(rows),
    )


def _table_iii(experiments: Experiments, findings: Findings) -> PaperTable:
    rows: list[tuple[str, ...]] = []
    for feeder, title in FEEDERS.items():
        ours, verdict = experiments.type_counts.get(feeder), findings[f"table3-{feeder}-proportions"].verdict
        for row, name in enumerate(FAULT_TYPES):
            measured = _counts(None if ours is None else ours[row])
            rows.append((title, name, _counts(TABLE_III[feeder][name]), measured, verdict))
        totals = _counts(None if ours is None else ours.sum(axis=0))
        sizes = _worst(findings[f"table3-{feeder}-{part}"] for part in ("train", "validation", "test"))
        rows.append((title, "Total", _counts(SPLITS[feeder]), totals, sizes))
    return PaperTable(
        title="Table III: faults by type",
        note="Training / validation / test. A feeder's eleven types are judged together, by their shares.",
        header=("Feeder", "Type", "Paper", "Measured", "Verdict"),
        rows=tuple(rows),
    )


def _table_iv(experiments: Experiments, findings: Findings) -> PaperTable:
    rows = []
    for feeder, title in FEEDERS.items():
        for method, printed in TABLE_IV[feeder].items():
            ours = experiments.placements.get((feeder, method))
            finding = findings[f"table4-{feeder}-{method}"]
            chosen = ", ".join(ours.buses) if ours else _NOT_RUN
            rows.append((title, method, ", ".join(printed), chosen, finding.shown, finding.verdict))
    return PaperTable(
        title="Table IV: PMU buses",
        note="The paper prints six buses for fsnr-correlation on IEEE 34, for a budget of five.",
        header=("Feeder", "Method", "Paper", "Measured", "On or beside", "Verdict"),
        rows=tuple(rows),
    )


def _table_v(experiments: Experiments, findings: Findings, head: str) -> PaperTable:
    rows = []
    for (feeder, method), (location, fault_type) in ROWS.items():
        run, printed = experiments.runs.get((feeder, method)), location if head == "line" else fault_type
        ours = run and (run.location if head == "line" else run.fault_type)
        cells = [
            f"{100 * value:.2f} / " + (f"{100 * getattr(ours, metric):.2f}" if ours else "-")
            for metric, value in printed._asdict().items()
        ]
        judged = ("line", "recall") if head == "line" else ("type",)
        verdict = _worst(findings[f"{row_id(feeder, method)}-{name}"] for name in judged)
        rows.append((FEEDERS[feeder], method, *cells, verdict))
    return PaperTable(
        title=f"Table V: the CNN, for the {head}",
        note=(
            "Paper / measured, in percent. A published- row uses the printed buses, and fsnr-svm those that "
            f"our search picks. The verdict is on accuracy{' and recall' if head == 'line' else ''}."
        ),
        header=("Feeder", "Buses", *(name.capitalize() for name in Metrics._fields), "Verdict"),
        rows=tuple(rows),
    )


def _worst(findings: Iterable[Finding]) -> str:
    return min((finding.verdict for finding in findings), key=("does not hold", _NOT_RUN, "holds").index)
