"""What a report says."""

import re
from dataclasses import replace

import pytest
from scipy.stats import sem, t

from cases.report import made_up
from cases.report.reading import (
    TOY,
    answer,
    as_markdown,
    column,
    document,
    named,
    shown,
    study,
)
from pmubench.evaluation.records import Band, Failure
from pmubench.evaluation.statistics import PROCEDURE, SCOPE
from pmubench.locators import LOCATORS
from pmubench.papers import CLAIMS
from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN
from pmubench.placement import METHODS
from pmubench.placement.outcome import Placement, Target
from pmubench.report.charts import confusion_matrix
from pmubench.report.document import Figure, Heading, Paragraph, Table
from pmubench.report.glossary import GLOSSARY
from pmubench.report.sections.described_conditions import described
from pmubench.report.timings import Timing, Timings
from pmubench.report.wording import percent
from pmubench.simulation import FIELD, UTILITY, Conditions, load_conditions
from pmubench.study.claims import Claim, Finding, PaperConfusion, PaperCurve, PaperTable, Reproduction
from pmubench.study.results import Results


def test_the_answer_comes_first_with_its_interval_and_conditions():
    results = study(made_up.run(TOY, "poor", 0.8, buses="sab"), made_up.run(TOY, "good", 0.95))
    text, (low, high) = answer(results), results.rankings[0].standings[0].interval
    assert text.startswith("toy: 3 PMUs, at s, d and e.")
    assert f"Right line: 95.00% (95% interval {100 * low:.2f} to {high:.2%}) of 1,000 test faults." in text
    assert "Under field conditions: Simulated lasting faults, measured with noise" in text
    assert "The method good beats poor by 15.00 points" in text


def test_the_answer_names_the_worst_lines_and_the_map_labels_them():
    run = made_up.run(TOY, accuracy=0.7)
    counts = run.location.confusion.matrix()
    missed = counts.sum(axis=1) - counts.diagonal()
    line = TOY.lines[missed.argmax()]
    assert f"missed on {line.name} ({line.bus1} to {line.bus2}), {missed.max()} of " in answer(study(run))
    (the_map,) = named(document(study(run)), "map", Figure)
    assert the_map.chart.named_lines[0] == line.name
    assert column(named(document(study(run)), "worst-lines")[0], "Missed") == [
        str(count) for count in sorted(missed, reverse=True) if count
    ]


def test_patrol_and_the_gain_over_the_relay_are_in_the_answer_where_the_file_has_them():
    run = made_up.run(TOY)
    assert not re.search("atrol|relay", as_markdown(document(study(run))))
    results = study(made_up.with_patrol(run, 1000.0, relay_metres=8200))
    half = t.ppf(0.975, 9) * sem([900, 1100] * 5)
    assert f"1,000 m on average (95% interval {1000 - half:.0f} to {1000 + half:,.0f} m)" in answer(results)
    assert "at most 2,000 m for nine faults in ten" in answer(results)
    assert "relay: 8.2 times less patrol" in answer(results)
    assert "40.00% of the same faults, and a crew patrols 8.2 km" in answer(results)
    assert "relay: 25% more patrol" in answer(study(made_up.with_patrol(run, 1000.0, relay_metres=800)))
    made = document(results)
    assert column(named(made, "ranking")[0], "Patrol, mean (m)") == ["1,000"]
    (row,) = made.sheets["runs"]
    assert (row["patrol_mean_metres"], row["patrol_p90_metres"]) == (1000, 2000)


def test_every_built_in_method_and_locator_is_explained_once_where_it_first_appears():
    runs = [made_up.run(TOY, f"{method},option=1") for method in METHODS.built_in]
    runs += [made_up.run(TOY, None, buses="sab", locator=locator) for locator in LOCATORS.built_in]
    blocks = document(study(*runs)).blocks
    texts = [" ".join(getattr(block, "items", ())) + getattr(block, "text", "") for block in blocks]
    for term in (*METHODS.built_in, *LOCATORS.built_in, "Right line", "Top 3", "F1"):
        (explained,) = (index for index, text in enumerate(texts) if GLOSSARY[term] in text)
        earlier = [block for block in blocks[: explained - 1] if isinstance(block, Table)]
        cells = (cell for table in earlier for row in (table.header, *table.rows) for cell in row)
        assert term not in {cell.partition(",")[0] for cell in cells}


def test_accuracy_is_shown_by_duration_and_by_resistance():
    run = made_up.run(TOY)
    band = Band(**dict(run.by_type["AG"]), shortlist_coverage=0.41, median_metres=265)
    bands = {"by_duration": {"0 to 3 cycles": band}, "by_resistance_decade": {"1 to 10 ohm": band}}
    made = document(study(run.model_copy(update=bands)))
    for ending, name in (("by-duration", "0 to 3 cycles"), ("ground-resistance", "1 to 10 ohm")):
        (row,) = named(made, ending)[0].rows
        assert (row[0], *row[-2:]) == (name, "41.00%", "265")
    assert [row["range"] for row in made.sheets["by-duration-and-resistance"]] == [
        "0 to 3 cycles",
        "1 to 10 ohm",
    ]


def test_a_placement_over_budget_is_shown_apart_and_never_leads():
    six = made_up.run(TOY, "printed", 0.99, buses="sabc")
    six = six.model_copy(update={"placement": replace(six.placement, budget=3)})
    made = document(study(six, made_up.run(TOY, "within", 0.9)))
    assert "Buses by within" in as_markdown(made)
    assert column(named(made, "ranking")[0], "Method") == ["within"]
    (apart,) = named(made, "over-budget")
    assert [column(apart, heading) for heading in ("Method", "PMUs", "Budget")] == [["printed"], ["4"], ["3"]]
    assert "Rank" not in apart.header
    assert [figure.title for figure in named(made, "map", Figure)] == ["The PMUs of within"]
    assert [row["over_budget"] for row in made.sheets["runs"]] == [1, 0]
    alone = document(study(six))
    assert named(alone, "over-budget")
    assert "Buses by" not in as_markdown(alone)


def test_a_run_trained_under_other_conditions_is_kept_apart_and_says_so():
    runs = [made_up.run(TOY, accuracy=0.9), made_up.run(TOY, accuracy=0.97, trained_under="ideal")]
    made = document(study(runs[1]), study(runs[0]))
    assert "Right line: 90.00%" in answer(study(runs[1]), study(runs[0]))
    usual, shifted = named(made, "ranking")
    assert [column(it, "Right line") for it in (usual, shifted)] == [["90.00%"], ["97.00%"]]
    assert "field conditions (trained under ideal)" in shifted.note
    assert [row["trained_under"] for row in made.sheets["runs"]] == ["ideal", None]


def test_utility_leads_even_with_fewer_methods_and_lower_accuracy():
    field = study(made_up.run(TOY, "a", 0.97), made_up.run(TOY, "b", 0.9))
    utility = study(made_up.run(TOY, "a", 0.6, conditions="utility"), conditions=UTILITY.changed(faults=2000))
    assert "60.00%" in answer(field, utility)


@pytest.mark.parametrize("key", sorted(Conditions.model_fields.keys() - {"name"}))
def test_every_key_of_the_conditions_shows_in_their_description(key):
    others = {"window": "M", "frame_rate": 30, "der_output": "hourly", "taps": "held", "faults": 500}
    others |= {"noise": 0.002, "gain_error": 0.01, "angle_error_degrees": 1, "r_ground": (1, 2)}
    others |= {"inverter_limit": 2}
    changed = UTILITY.changed(**{key: others.get(key, getattr(FIELD, key))})
    assert described(changed) != described(UTILITY)


def test_conditions_with_only_the_keys_of_format_1_are_the_same_conditions():
    old = study(made_up.run(TOY, "a"))
    keys = ("name", "noise", "gain_error", "angle_error_degrees", "load_level", "r_fault", "r_ground", "taps")
    old.conditions["field"] = {key: old.conditions["field"][key] for key in keys}
    made = document(old, study(made_up.run(TOY, "b", 0.8)))
    assert column(named(made, "ranking")[0], "Method") == ["a", "b"]
    assert "cycles" not in as_markdown(made)


def test_the_cnn_is_never_shown_without_saying_what_is_ours():
    assert WHOSE_CNN in answer(study(made_up.run(TOY, locator="cnn")))
    assert WHOSE_CNN not in answer(study(made_up.run(TOY, locator="cnn,recipe=paper")))
    # As in a file of format 1, the claims themselves do not say.
    findings = [
        Finding(claim=claim.model_copy(update={"ours": ""}), measured=claim.value) for claim in CLAIMS
    ]
    made = document(Results(provenance=made_up.PROVENANCE, reproduction=Reproduction(findings=findings)))
    assert WHOSE_CNN in made.blocks[0].text
    (table,) = named(made, "fsnr-claims-that-hold")
    marked = {row[0] for row in table.rows if row[-1] == "the recipe and input transform"}
    assert marked == {"Table V", "Figure 2", "Figure 3", "Section IV"}
    assert all(row[-1] for row in table.rows if row[0] == "Table V")
    assert WHOSE_CNN in table.note


def test_only_a_ratio_to_someone_elses_code_is_a_headline():
    def timing(work, ratio, kind, scale=1):
        baseline = {"baseline_seconds": ratio / scale, "baseline_scale": scale, "baseline_name": "theirs"}
        return Timing(work=work, seconds=1, baseline_kind=kind, **baseline)

    others = [timing("self", 900, "ours"), timing("unmarked", 800, None), timing("start", 0.1, "floor")]
    outside = [
        timing("middle", 20, "outside"),
        timing("easy", 158, "outside", 10),
        timing("hard", 5, "outside"),
    ]
    made = document(Timings(provenance=made_up.PROVENANCE, timings=[*others, *outside]))
    assert made.blocks[1].items == ("Other work: at worst 5x (hard), and at best 158x, scaled (easy).",)
    assert named(made, "worst-and-best")[0].rows == (("theirs", "5x", "hard", "158x, scaled", "easy"),)
    assert column(made.tables[1], "It is")[0] == "our own code"
    assert "x" not in document(Timings(provenance=made_up.PROVENANCE, timings=others)).blocks[1].items[0]


def test_a_tie_is_not_called_a_win():
    results = study(*(made_up.run(TOY, *method) for method in (("a", 0.951), ("b", 0.95), ("c", 0.8))))
    assert "a ties with b" in answer(results)
    assert "beats" not in answer(results)
    assert column(named(document(results), "ranking")[0], "Rank") == ["1 (tie)", "1 (tie)", "3"]


def test_a_tie_with_an_erratic_method_says_how_far_behind_it_is():
    erratic = [made_up.run(TOY, "erratic", share, seed=seed) for seed, share in enumerate((0.95, 0.75))]
    steady = [made_up.run(TOY, "steady", 0.95, seed=seed) for seed in (0, 1)]
    assert "apart, although erratic is 10.00 points behind." in answer(study(*steady, *erratic))


def test_the_answer_names_a_tied_method_that_needs_fewer_pmus():
    results = study(made_up.run(TOY, "more", 0.951, buses="sabc"), made_up.run(TOY, "fewer", 0.95))
    assert "fewer needs only 3 PMUs for its 95.00%: s, d and e." in answer(results)
    later = (
        made_up.run(TOY, "more", 0.951, buses="sabc", seed=1),
        made_up.run(TOY, "fewer", buses="sab", seed=1),
    )
    assert "95.00%: s, d and e at seed 0." in answer(study(*results.runs, *later))


def test_the_answer_is_for_real_measurement_errors_even_if_exact_ones_score_higher():
    ideal = study(made_up.run(TOY, accuracy=0.99, conditions="ideal"), conditions=load_conditions("ideal"))
    assert "90.00%" in answer(ideal, study(made_up.run(TOY, accuracy=0.9)))


def test_a_method_with_fewer_seeds_is_ranked_against_all_on_those():
    runs = [made_up.run(TOY, "cheap", 0.9, seed=seed) for seed in (0, 1)] + [made_up.run(TOY, "costly", 0.8)]
    found = {tuple(it.seeds): [standing.method for standing in it.standings] for it in study(*runs).rankings}
    assert found == {(0, 1): ["cheap"], (0,): ["cheap", "costly"]}


def test_two_sets_of_seeds_get_a_ranking_each_in_one_section_and_each_run_counts_once():
    runs = [made_up.run(TOY, "cheap", 0.9, seed=seed) for seed in (0, 1)] + [made_up.run(TOY, "costly", 0.8)]
    made, setting = document(study(*runs)), "toy, field conditions, model-based locator"
    headings = [block.text for block in made.blocks if isinstance(block, Heading) and setting in block.text]
    assert headings == [setting, f"In detail: {setting}"]
    notes = [table.note for table in made.tables if table.title == "Ranking"]
    assert [note.split(".")[0] for note in notes] == [
        f"Measured: {setting}, seed 0",
        f"Measured: {setting}, seeds 0 and 1",
    ]
    assert SCOPE["operating points"] in notes[0]
    assert as_markdown(made).count(PROCEDURE) == 1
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
    assert "They are seed 3's; the figures pool 2 seeds" in answer(results)


def test_the_answer_says_when_a_target_is_out_of_reach():
    run = made_up.run(TOY)
    target = Target(accuracy=0.99, reached=False, pmus=3, curve={2: 0.8, 3: 0.95})
    run = run.model_copy(update={"placement": replace(run.placement, target=target)})
    assert "The target of 99.00% is not reachable" in answer(study(run))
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
    blocks = shown(document(study(*runs, conditions=load_conditions("field").changed(faults=faults))))
    for wanted in ("map", "pmu-count", "noise", "stress", "confusion-lines", "training-loss", "groups"):
        assert any(block.name.endswith(wanted) for block in blocks)
    assert all(block.note.startswith(f"{label} toy, field conditions, {locator} locator") for block in blocks)


def test_the_map_has_each_lines_own_accuracy():
    run = made_up.run(TOY, accuracy=0.7)
    (figure,) = named(document(study(run)), "map", Figure)
    counts = run.location.confusion.matrix()
    assert figure.chart.faults == list(zip(counts.diagonal(), counts.sum(axis=1), strict=True))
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
    text = made_up.unpadded(as_markdown(document(study(run, failures=[failure]))))
    assert "1 run gave no result" in text
    assert "| failed | over budget |" in text
    assert "7 more did not converge" in text
    assert "over budget" in as_markdown(document(study(failures=[failure])))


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
        as_markdown(document(Results(provenance=made_up.PROVENANCE, reproduction=reproduction)))
    )
    assert "| Source | Claim | Paper |" in text
    assert "| kept | 96.00% | at least 95.00% | 97.00% | holds |" in text
    assert "| broken | 96.00% | at least 95.00% | 90.00% | does not hold |" in text
    assert "| waiting | 96.00% | at least 95.00% | not run |" in text
    for part in ("Taps.", "| 12 | 13 |", "figures/paper-figure-1.svg", "figures/paper-figure-2.svg"):
        assert part in text


def test_the_report_says_how_to_regenerate_it():
    text = as_markdown(document(study(made_up.run(TOY, seed=7))))
    for fact in (
        "    pmubench run toy --seed 0",
        "Seed: 7",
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
        assert re.search(r"Right line: 85.00% \(.*\) of 2,000", answer(*files))

    def test_seeds_with_other_numbers_of_faults_are_not_pooled(self):
        files = study(made_up.run(TOY)), study(made_up.run(TOY, seed=1, faults=500))
        assert "field (2.json) conditions" in as_markdown(document(*files))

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
        assert "Under field (2.json) conditions:** 1% noise" in as_markdown(both)

    def test_runs_that_met_different_faults_are_not_ranked_together(self):
        run = made_up.run(TOY, "a", 0.8)
        later = run.model_copy(update={"pairing": run.pairing.model_copy(update={"faults": "others"})})
        tables = named(document(study(made_up.run(TOY, "a", 0.9)), study(later)), "ranking")
        assert [column(table, "Right line") for table in tables] == [["90.00%"], ["80.00%"]]
