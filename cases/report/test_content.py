"""What a report says."""

from dataclasses import replace

import pytest

from cases.report import made_up
from pmubench.evaluation.records import Failure
from pmubench.placement.outcome import Placement, Target
from pmubench.report.charts import confusion_matrix
from pmubench.report.content import compose
from pmubench.report.document import Figure, Heading, Paragraph, Table
from pmubench.report.markdown import markdown
from pmubench.report.sources import ResultsFile
from pmubench.report.wording import percent
from pmubench.simulation import load_conditions
from pmubench.study.claims import Claim, Finding, PaperConfusion, PaperCurve, PaperTable, Reproduction
from pmubench.study.results import Results

TOY = made_up.drawing()


def document(*results):
    return compose([ResultsFile(f"{number}.json", part) for number, part in enumerate(results, 1)])


def study(*runs, **rest):
    return made_up.results(TOY, list(runs), **rest)


def first_paragraph(*results):
    block = document(*results).blocks[0]
    return f"{block.lead} {block.text}"


def named(document, ending, kind=Table):
    return [block for block in document.blocks if isinstance(block, kind) and block.name.endswith(ending)]


def column(table, heading):
    return [row[table.header.index(heading)] for row in table.rows]


def test_the_answer_comes_first_with_its_interval_and_conditions():
    text = first_paragraph(study(made_up.run(TOY, "poor", 0.8, buses="sab"), made_up.run(TOY, "good", 0.95)))
    assert text.startswith("toy: 3 PMUs, at s, d and e.")
    # Wilson's interval for 950 of 1,000.
    assert "95.00% of 1,000 held-out faults (95% interval 93.47 to 96.19%) under field conditions" in text
    assert "It beats poor by 15.00 points" in text


def test_a_tie_is_not_called_a_win():
    results = study(*(made_up.run(TOY, *method) for method in (("a", 0.951), ("b", 0.95), ("c", 0.8))))
    assert "It ties with b" in first_paragraph(results)
    assert "beats" not in first_paragraph(results)
    assert column(named(document(results), "ranking")[0], "Rank") == ["1 (tie)", "1 (tie)", "3"]


def test_the_answer_names_a_tied_method_that_needs_fewer_pmus():
    results = study(made_up.run(TOY, "more", 0.951, buses="sabc"), made_up.run(TOY, "fewer", 0.95))
    assert "fewer needs only 3 PMUs for its 95.00%: s, d and e." in first_paragraph(results)
    later = (
        made_up.run(TOY, "more", 0.951, buses="sabc", seed=1),
        made_up.run(TOY, "fewer", buses="sab", seed=1),
    )
    assert "95.00%: s, d and e at seed 0." in first_paragraph(study(*results.runs, *later))


def test_the_answer_is_for_real_measurement_errors_even_if_exact_ones_score_higher():
    ideal = study(made_up.run(TOY, accuracy=0.99, conditions="ideal"), conditions=load_conditions("ideal"))
    assert "90.00%" in first_paragraph(ideal, study(made_up.run(TOY, accuracy=0.9)))


def test_a_method_with_fewer_seeds_is_ranked_against_all_on_those():
    runs = [made_up.run(TOY, "cheap", 0.9, seed=seed) for seed in (0, 1)] + [made_up.run(TOY, "costly", 0.8)]
    found = {tuple(it.seeds): [standing.method for standing in it.standings] for it in study(*runs).rankings}
    assert found == {(0, 1): ["cheap"], (0,): ["cheap", "costly"]}


def test_two_sets_of_seeds_get_their_own_rankings_but_one_detail_section_and_each_run_once():
    runs = [made_up.run(TOY, "cheap", 0.9, seed=seed) for seed in (0, 1)] + [made_up.run(TOY, "costly", 0.8)]
    made, setting = document(study(*runs)), "toy, model-based locator, field conditions"
    headings = [block.text for block in made.blocks if isinstance(block, Heading) and setting in block.text]
    assert headings == [f"{setting}, seed 0", f"{setting}, seeds 0 and 1", f"In detail: {setting}"]
    assert column(named(made, "summary")[0], "Seeds") == ["0", "0 and 1"]
    assert len(made.sheets["runs"]) == 3


def test_of_equally_accurate_methods_the_default_leads_whatever_their_order():
    runs = [made_up.run(TOY, method) for method in ("a-new-one", "feeder-ends", "separability")]
    for given in (runs, runs[::-1]):
        ranked = column(named(document(study(*given)), "ranking")[0], "Method")
        assert ranked == ["separability", "feeder-ends", "a-new-one"]


def test_a_method_keeps_its_style_from_chart_to_chart():
    first, second = made_up.run(TOY, "a", 0.95, detailed=True), made_up.run(TOY, "b", 0.9, detailed=True)
    stepless = first.model_copy(update={"placement": Placement(buses=first.buses)})
    made = document(study(stepless, second))
    noise, count = (named(made, ending, Figure)[0].chart.series for ending in ("noise", "pmu-count"))
    assert [(it.name, it.style) for it in (*noise, *count)] == [("a", 0), ("b", 1), ("b", 1)]


def test_the_answer_says_when_its_buses_are_one_seeds_of_several():
    results = study(made_up.run(TOY, seed=3), made_up.run(TOY, seed=4, buses="sab"))
    assert "The buses are seed 3's; the accuracy pools 2 seeds" in first_paragraph(results)


def test_the_answer_says_when_a_target_is_out_of_reach():
    run = made_up.run(TOY)
    target = Target(accuracy=0.99, reached=False, pmus=3, curve={2: 0.8, 3: 0.95})
    run = run.model_copy(update={"placement": replace(run.placement, target=target)})
    assert "The target of 99.00% is not reachable" in first_paragraph(study(run))
    assert named(document(study(run)), "pmu-count", Figure)[0].chart.series[0].y == [0.8, 0.95]


@pytest.mark.parametrize(
    ("faults", "locator", "label"),
    [
        (None, "cnn", "Measured:"),
        (2000, "cnn", "Measured in a reduced run:"),
        (None, "cnn,epochs=3", "Measured in a reduced run:"),
    ],
)
def test_every_figure_and_table_names_its_origin_and_conditions(faults, locator, label):
    runs = [made_up.run(TOY, method, detailed=True, locator=locator) for method in "abc"]
    blocks = document(study(*runs, conditions=load_conditions("field").changed(faults=faults))).blocks
    shown = [block for block in blocks if isinstance(block, Table | Figure)]
    for wanted in ("map", "pmu-count", "noise", "stress", "confusion-lines", "training-loss", "groups"):
        assert any(block.name.endswith(wanted) for block in shown)
    assert all(block.note.startswith(f"{label} toy, {locator} locator, field conditions") for block in shown)


def test_the_map_has_each_lines_own_accuracy():
    run = made_up.run(TOY, accuracy=0.7)
    (figure,) = named(document(study(run)), "map", Figure)
    counts = run.location.confusion.matrix()
    assert figure.chart.accuracy == pytest.approx(counts.diagonal() / counts.sum(axis=1))
    assert "laid out from the topology" in figure.note


def test_the_worst_lost_pmu_is_not_the_substations():
    results = study(made_up.run(TOY, "a", 0.9, detailed=True), made_up.run(TOY, "b", 0.8, detailed=True))
    (table,) = named(document(results), "stress-by-method")
    assert column(table, "Worst PMU lost, the substation's aside") == ["80.00%", "70.00%"]


def test_failed_runs_and_unsolved_faults_are_reported():
    failure = Failure(
        feeder="toy", method="mine", locator="cnn", conditions="field", seed=0, message="over budget"
    )
    run = made_up.run(TOY).model_copy(update={"unsolved": {"train": 4, "test": 3}})
    text = made_up.unpadded(markdown(document(study(run, failures=[failure]))))
    assert "1 run gave no result" in text
    assert "| failed | over budget |" in text
    assert "7 more did not converge" in text
    assert "over budget" in markdown(document(study(failures=[failure])))


def test_each_claim_has_the_papers_figure_ours_and_a_verdict():
    def finding(name, measured, **rest):
        facts = {"paper": "fsnr", "source": "Table V", "value": 0.96, "tolerance": 0.01, "reason": "sampling"}
        return Finding(claim=Claim(id=name, statement=name, **facts, **rest), measured=measured)

    reproduction = Reproduction(
        findings=[finding("kept", 0.97), finding("broken", 0.9, known_gap="Taps."), finding("waiting", None)],
        tables=[PaperTable(title="Table III", header=["Paper", "Measured"], rows=[["12", "13"]])],
        curves=[PaperCurve(title="Figure 1", scores=[0.5, 0.9], paper_pmus=2)],
        confusions=[PaperConfusion(title="Figure 2", labels=["AG", "BG"], counts=[[5, 1], [0, 6]])],
    )
    text = made_up.unpadded(
        markdown(document(Results(provenance=made_up.PROVENANCE, reproduction=reproduction)))
    )
    assert "| Source | Claim | Paper |" in text
    assert "| kept | 96.00% | at least 95.00% | 97.00% | holds |" in text
    assert "| broken | 96.00% | at least 95.00% | 90.00% | does not hold |" in text
    assert "| waiting | 96.00% | at least 95.00% | not run |" in text
    for shown in ("Taps.", "| 12 | 13 |", "figures/paper-figure-1.svg", "figures/paper-figure-2.svg"):
        assert shown in text


def test_the_report_says_how_to_regenerate_it():
    text = markdown(document(study(made_up.run(TOY, seed=7))))
    for fact in (
        "    pmubench run toy --seed 0",
        "Seeds: 7",
        "0123456789ab",
        "numpy 2.1",
        "Abacus 9, 2 cores",
    ):
        assert fact in text


def test_an_empty_file_says_so():
    assert document(Results(provenance=made_up.PROVENANCE)).blocks[0] == Paragraph(
        "These files hold no results."
    )


def test_one_mistake_is_never_rounded_to_a_perfect_score():
    assert [percent(1 - 1e-6), percent(1)] == ["99.99%", "100.00%"]


def test_a_large_confusion_matrix_keeps_its_worst_lines_and_all_their_faults():
    counts = {(line, line): 10 for line in range(500)} | {(line, line + 1): 1 for line in range(499)}
    counts |= {(400, 7): 9, (400, -1): 2}
    matrix = confusion_matrix([f"l{line}" for line in range(500)], counts)
    row = {
        matrix.columns[column]: count for true, column, count in matrix.cells if matrix.rows[true] == "l400"
    }
    assert len(matrix.rows) == 24
    assert row == {"l400": 10, "l7": 9, "no answer": 2, "other": 1}


class TestSeveralFiles:
    def test_methods_from_different_files_are_ranked_together(self):
        shared = made_up.run(TOY, "shared", 0.8)
        files = study(shared, made_up.run(TOY, "a", 0.9)), study(shared, made_up.run(TOY, "b", 0.95))
        (table,) = named(document(*files), "ranking")
        assert column(table, "Method") == ["b", "a", "shared"]

    def test_seeds_from_different_files_are_pooled(self):
        files = study(made_up.run(TOY, accuracy=0.9)), study(made_up.run(TOY, accuracy=0.8, seed=1))
        assert "85.00% of 2,000" in first_paragraph(*files)

    def test_a_method_with_other_results_in_a_later_file_is_shown_twice(self):
        files = study(made_up.run(TOY, "mine", 0.9)), study(made_up.run(TOY, "mine", 0.8))
        (table,) = named(document(*files), "ranking")
        assert column(table, "Method") == ["mine", "mine (2.json)"]

    def test_two_feeders_of_one_name_keep_their_own_maps(self):
        other = made_up.drawing(list("stuv"), digest="other")
        maps = named(
            document(study(made_up.run(TOY)), made_up.results(other, [made_up.run(other)])), "map", Figure
        )
        assert [figure.chart.drawing for figure in maps] == [TOY, other]

    def test_conditions_of_one_name_and_other_figures_are_not_mixed(self):
        noisy = load_conditions("field").changed(noise=0.01)
        both = document(study(made_up.run(TOY, "a")), study(made_up.run(TOY, "b"), conditions=noisy))
        assert len(named(both, "ranking")) == 2
        assert "Under field (2.json) conditions:** 1% noise" in markdown(both)

    def test_runs_that_met_different_faults_are_not_ranked_together(self):
        run = made_up.run(TOY, "a", 0.8)
        later = run.model_copy(update={"pairing": run.pairing.model_copy(update={"faults": "others"})})
        tables = named(document(study(made_up.run(TOY, "a", 0.9)), study(later)), "ranking")
        assert [column(table, "Right line") for table in tables] == [["90.00%"], ["80.00%"]]
