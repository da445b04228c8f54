"""The claims as data, the verdicts, and `pmubench reproduce`."""

import json
import re
from collections import Counter
from statistics import harmonic_mean

import numpy as np
import pytest

from pmubench.papers import CHECKS, CLAIMS, Experiments, reproduce
from pmubench.papers.fsnr.known_gaps import KNOWN_GAPS
from pmubench.papers.fsnr.placement_claims import on_or_beside
from pmubench.papers.fsnr.printed import FEEDERS, SPLITS, TABLE_II, TABLE_II_TOTALS, TABLE_III, TABLE_V
from pmubench.papers.reproducing import chosen_ids
from pmubench.simulation import IDEAL, possible_pairs
from pmubench.study.cells import run
from pmubench.study.claims import Claim, Finding

BY_ID = {claim.id: claim for claim in CLAIMS}


def test_ids_are_unique_and_every_known_gap_belongs_to_a_claim():
    assert len(BY_ID) == len(CLAIMS)
    assert set(KNOWN_GAPS) <= set(BY_ID)


def test_no_cause_has_a_measured_figure_typed_into_it():
    figures = {number for claim in CLAIMS for number in re.findall(r"\d+", claim.known_gap or "")}
    assert figures == {"400"}  # the paper's epochs


def test_every_claim_that_trains_the_cnn_says_what_is_ours(command):
    class Trained(Exception):
        pass

    class Spy:
        def cnn(self, feeder, method):
            raise Trained

    def trains(check):
        with pytest.raises((Trained, AttributeError)) as stopped:
            check.measure(Spy())
        return stopped.type is Trained

    trained = {check.claim.id for check in CHECKS if trains(check)}
    assert len(trained) == 38
    assert trained == {claim.id for claim in CLAIMS if claim.ours}
    listed = command("reproduce", "--list").out.splitlines()
    assert trained == {line.split()[0] for line in listed if "recipe and input transform" in line}


@pytest.mark.parametrize("feeder", FEEDERS)
def test_tables_ii_and_iii_add_up_to_their_printed_totals(feeder):
    column = list(FEEDERS).index(feeder)
    assert sum(row[2][column] for row in TABLE_II.values()) == TABLE_II_TOTALS[column]
    assert tuple(np.sum(list(TABLE_III[feeder].values()), axis=0)) == SPLITS[feeder]


@pytest.mark.parametrize(("feeder", "method"), TABLE_V)
def test_table_v_holds_whole_counts_and_f1_as_a_harmonic_mean(feeder, method):
    for printed in TABLE_V[feeder, method]:
        right = printed.accuracy * SPLITS[feeder][2]
        assert right == pytest.approx(round(right), abs=0.07)
        assert printed.f1 == pytest.approx(harmonic_mean([printed.precision, printed.recall]), abs=2e-5)


@pytest.mark.parametrize("feeder", FEEDERS)
@pytest.mark.parametrize("metric", ["line", "recall"])
def test_a_tolerance_is_the_spread_of_simulated_test_sets(request, feeder, metric):
    claim, rng = BY_ID[f"table5-{feeder}-published-fsnr-svm-{metric}"], np.random.default_rng(0)
    types = np.bincount(possible_pairs(request.getfixturevalue(feeder))[:, 0])
    faults = rng.multinomial(SPLITS[feeder][2], types / types.sum(), 4000)
    right = rng.binomial(faults, claim.value)
    found = right.sum(1) / faults.sum(1) if metric == "line" else (right / faults).mean(1)
    assert claim.tolerance == pytest.approx(1.96 * found.std(), rel=0.07)


@pytest.mark.parametrize(
    ("relation", "verdicts"),
    [
        ("at least", [False, True, True, True]),
        ("at most", [True, True, True, False]),
        ("equal to", [False, True, True, False]),
    ],
)
def test_a_verdict_follows_from_the_measurement(relation, verdicts):
    facts = {"id": "x", "paper": "fsnr", "source": "", "statement": "", "reason": ""}
    claim = Claim(**facts, value=0.9, tolerance=0.01, relation=relation)
    found = [Finding(claim=claim, measured=value).verdict for value in (0.889, 0.89, 0.91, 0.911)]
    assert [verdict == "holds" for verdict in found] == verdicts
    assert Finding(claim=claim).verdict == "not run"
    assert Finding(claim=claim, measured=float("nan")).verdict == "does not hold"
    assert Finding.model_validate({"claim": claim, "verdict": "holds"}).verdict == "not run"


def test_beside_means_one_line_away_across_any_regulator(ieee34):
    assert on_or_beside(ieee34, ["850", "814", "816", "812", "824"], ["850"]) == ["850", "814", "816"]
    assert on_or_beside(ieee34, ["812", "850", "816"], ["814"]) == ["812", "850"]


def test_quick_leaves_out_the_long_claims_and_a_pattern_adds_some():
    long = {check.claim.id for check in CHECKS if check.long}
    assert chosen_ids() == set(BY_ID)
    assert chosen_ids(quick=True) == set(BY_ID) - long
    added = chosen_ids(quick=True, patterns=["Table5*34*admittance"]) & long
    assert added == {f"table5-ieee34-published-admittance-{name}" for name in ("line", "recall", "type")}


def test_reproduce_reports_what_it_did_not_measure_as_not_run(command, tmp_path):
    finished = command(
        "reproduce", "--claim", "table2", "--claim", "table4-ieee34-admittance", "--out", "out"
    )
    assert finished.status == 0, finished.err
    written = json.loads((tmp_path / "out" / "results.json").read_text())["reproduction"]
    verdicts = {finding["claim"]["id"]: finding["verdict"] for finding in written["findings"]}
    assert Counter(verdicts.values()) == {"holds": 19, "does not hold": 4, "not run": len(CLAIMS) - 23}
    assert {row[-1] for row in written["tables"][-1]["rows"]} == {"not run"}
    assert "12,032" in finished.out
    assert "36 / 11,904" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_a_measured_row_fills_table_v_and_its_figure(monkeypatch, ieee123):
    """The model-based locator stands in for the CNN, which would take minutes."""
    found = run(ieee123, "published-fsnr-svm", "model-based", IDEAL)
    monkeypatch.setattr(
        Experiments,
        "cnn",
        lambda experiments, feeder, method: experiments.runs.setdefault((feeder, method), found),
    )
    results = reproduce(claims=["ieee123-published-fsnr-svm"])
    (row,) = (row for row in results.reproduction.tables[3].rows if row[-1] != "not run")
    assert row[:3] == ("IEEE 123", "published-fsnr-svm", f"94.08 / {100 * found.location.accuracy:.2f}")
    (figure,) = results.reproduction.confusions
    assert np.trace(figure.counts) == found.fault_type.right
    assert results.runs == [found]
    (of_type,) = (
        it for it in results.reproduction.findings if it.claim.id.endswith("fsnr-svm-type") and it.detail
    )
    assert of_type.detail.startswith(f"Of the {found.fault_type.total - found.fault_type.right} mistakes")


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--claim", "table9"], "--list"), (["--seed", 0, "--seed", 1], "--seed")]
)
def test_bad_arguments_are_refused_before_any_work(command, arguments, message):
    finished = command("reproduce", *arguments)
    assert (finished.status, message in finished.err) == (2, True)
