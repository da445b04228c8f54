"""Figure 1, Table IV and what section IV says of the placements."""

from collections.abc import Iterator, Sequence

from pmubench.evaluation.statistics import sampling_error
from pmubench.feeder import Feeder
from pmubench.papers.fsnr.experiments import Check, Experiments, Measured, claim
from pmubench.placement.published import PAPER_BUDGETS, TABLE_IV
from pmubench.placement.search import flattens_at
from pmubench.study.claims import Claim

# The panel, and the PMU count at which the paper says that it flattens.
FIGURE_1 = {
    ("ieee34", "fsnr-svm"): ("1a", 5),
    ("ieee34", "fsnr-rf"): ("1b", 4),
    ("ieee123", "fsnr-svm"): ("1c", 9),
}

_SAMPLES = 3528  # of IEEE 34's placement set
# The forest's is a claim that it stays below the SVM's, so a higher one disagrees too.
_CEILINGS = {"fsnr-svm": (0.999, 0.001, "at least"), "fsnr-rf": (0.95, 0.01, "equal to")}
_NEAR_TIES = (
    "A quarter of the buses. The searches are greedy on nearly flat scores, and the paper gives neither "
    "its DER curves nor its folds, so near-ties can fall either way."
)


def placement_checks() -> Iterator[Check]:
    for feeder, method in FIGURE_1:
        yield _flattening(feeder, method)
    yield from _ceilings()
    for feeder, rows in TABLE_IV.items():
        for method in rows:
            yield _same_places(feeder, method)
    yield _refinement("ieee34", 1)
    yield _refinement("ieee123", 0)


def on_or_beside(feeder: Feeder, printed: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """The printed buses that are at most one line from a chosen one. Switches and regulators do not count."""
    import networkx as nx

    from pmubench.feeder.topology import bus_graph

    near = nx.multi_source_dijkstra_path_length(
        bus_graph(feeder), set(chosen), cutoff=1, weight=lambda one, other, edge: int(bool(edge["lines"]))
    )
    return [bus for bus in printed if bus in near]


def _flattening(feeder: str, method: str) -> Check:
    panel, pmus = FIGURE_1[feeder, method]

    def measure(experiments: Experiments) -> Measured:
        scores = experiments.curve(feeder, method)
        index = flattens_at(scores)
        return index + 1, (
            f"The cross-validated accuracy there is {scores[index]:.2%}, and it peaks at {max(scores):.2%} "
            f"with {scores.index(max(scores)) + 1} PMUs."
        )

    flattens = claim(
        f"figure1-{feeder}-{method}-flattens",
        f"Figure {panel}",
        "the PMU count at which the cross-validated accuracy flattens",
        pmus,
        unit="number",
        relation="equal to",
        tolerance=1,
        reason="One PMU: the paper reads the count off its plot, and states no rule.",
        feeder=feeder,
        method=method,
    )
    return Check(flattens, measure, long=method == "fsnr-rf")


def _ceilings() -> Iterator[Check]:
    def ceiling(name: str, method: str, statement: str) -> Claim:
        value, last_digit, relation = _CEILINGS[method]
        return claim(
            f"section4-ieee34-{method}-{name}",
            "Section IV",
            statement,
            value,
            relation=relation,
            tolerance=sampling_error(value, _SAMPLES) + last_digit / 2,
            reason=f"The 95% sampling error on {_SAMPLES:,} samples, plus half of the last printed digit.",
            feeder="ieee34",
            method=method,
        )

    def with_tuned_svm(experiments: Experiments) -> Measured:
        settings = experiments.placement("ieee34", "fsnr-svm").settings
        found = f"Our grid search gives C = {settings['C']:g}, gamma = {settings['gamma']:g}."
        return max(experiments.curve("ieee34", "fsnr-svm")), found

    def with_printed_settings(experiments: Experiments) -> Measured:
        settings = experiments.placement("ieee34", "fsnr-svm").settings
        tuned = experiments.printed_score("ieee34", settings["C"], settings["gamma"])
        found = f"With our grid's C and gamma these buses score {tuned:.2%}."
        return experiments.printed_score("ieee34", C=1500, gamma=500), found

    best = "the highest cross-validated accuracy"
    printed = "cross-validated accuracy of the printed buses with the printed C = 1500 and gamma = 500"
    yield Check(ceiling("ceiling", "fsnr-svm", best), with_tuned_svm)
    yield Check(
        ceiling("ceiling", "fsnr-rf", best),
        lambda experiments: (max(experiments.curve("ieee34", "fsnr-rf")), ""),
        long=True,
    )
    yield Check(ceiling("printed-settings", "fsnr-svm", printed), with_printed_settings)


def _same_places(feeder: str, method: str) -> Check:
    printed = TABLE_IV[feeder][method][1:]  # the substation is no choice

    def measure(experiments: Experiments) -> Measured:
        chosen = experiments.placement(feeder, method).buses
        near = on_or_beside(experiments.feeders[feeder], printed, chosen)
        return len(near) / len(printed), f"{len(near)} of {len(printed)} buses."

    same = claim(
        f"table4-{feeder}-{method}",
        "Table IV",
        "printed buses, the substation aside, that our search lands on or one line from",
        1,
        tolerance=0.25,
        reason=_NEAR_TIES,
        feeder=feeder,
        method=method,
    )
    return Check(same, measure, long=(feeder, method) == ("ieee123", "fsnr-rf"))


def _refinement(feeder: str, changed: int) -> Check:
    def measure(experiments: Experiments) -> Measured:
        refined, plain = (experiments.placement(feeder, method) for method in ("fsnr-svm", "fs-svm"))
        swaps = [f"Swapping in {it.added} for {it.removed} gains {it.gain:.2%}." for it in refined.swaps]
        return len(set(refined.buses) - set(plain.buses)), " ".join(swaps) or "No swap raises the score."

    differs = claim(
        f"section4-{feeder}-refinement",
        "Section IV",
        f"buses of the {PAPER_BUDGETS[feeder]} in which FSNR-SVM differs from FS-SVM",
        changed,
        unit="number",
        relation="equal to",
        reason="None: a count.",
        feeder=feeder,
    )
    return Check(differs, measure)
