"""Targets and ties, on outcomes whose truth is known."""

import numpy as np
import pytest

import pmubench as pb
from pmubench.study.algorithms import Algorithm
from pmubench.study.resolution import why_lines_mislead
from pmubench.study.validating import Goal, Validator, first_batch, mean_of, tied

RELAY = Algorithm("takagi")


def outcomes(right, patrol=100.0):
    columns = np.broadcast_arrays(right, patrol, np.arange(len(right)) % 40)
    return np.rec.fromarrays(columns, names="right,patrol,point")


@pytest.mark.parametrize(
    ("written", "goal"),
    [(0.95, Goal(0.95)), ("95 %", Goal(0.95)), ("300M", Goal(None, 300)), ("1.5 km", Goal(None, 1500))],
)
def test_a_target_is_a_share_or_a_length(written, goal):
    assert Goal.of(written) == goal


@pytest.mark.parametrize("written", ["95", "0m", "300ft", "300mm", "nan", "infm", "0,95", ""])
def test_any_other_target_is_refused(written):
    with pytest.raises(pb.InputError, match="such as 300m"):
        Goal.of(written)


def test_a_plan_just_short_of_the_target_does_not_pass_by_luck():
    draws = [outcomes(np.random.default_rng(seed).random(2000) < 0.947) for seed in range(200)]
    assert sum(each["right"].mean() >= 0.95 for each in draws) > 40
    assert sum(bool(Goal(0.95).reached(each)) for each in draws) <= 0.025 * len(draws)


def test_faults_of_one_operating_point_do_not_count_as_independent():
    points = np.arange(2000) % 10
    low, high = mean_of(points.astype(float), points).interval
    assert high - low > 4  # ten values with a standard deviation of 3


def test_a_steady_small_gain_is_no_tie_and_noise_is():
    rng, right = np.random.default_rng(0), np.ones(2000, bool)
    patrol = rng.exponential(300, 2000)
    assert not tied(outcomes(right, patrol), outcomes(right, 0.99 * patrol))
    assert tied(outcomes(right, patrol), outcomes(right, rng.permutation(patrol)))


def test_a_close_decision_gets_more_faults_and_the_same_ones_whatever_the_training(star, few):
    validator = Validator(star, few.changed(faults=400), 0)
    first = validator.outcomes(RELAY, ["sub"])
    assert len(first) == first_batch(star) == len(validator.outcomes(RELAY, ["sub"], Goal(0.99)))
    assert len(validator.outcomes(RELAY, ["sub"], Goal(first["right"].mean() + 0.025))) > len(first)
    assert (Validator(star, few, 0).outcomes(RELAY, ["sub"])["line"] == first["line"]).all()


def test_line_accuracy_misleads_where_lines_are_tiny_or_side_by_side(star, star_file, tmp_path):
    text = star_file.read_text()
    (tmp_path / "tiny.dss").write_text(text.replace("length=2 units=km", "length=2 units=m"))
    twins = [row.replace("line.", "line.twin") for row in text.splitlines() if row.startswith("new line.")]
    (tmp_path / "twins.dss").write_text(text.replace("new load.a", "\n".join([*twins, "new load.a"])))
    assert why_lines_mislead(star) == ""
    assert "under 2 m" in why_lines_mislead(pb.load_feeder(tmp_path / "tiny.dss"))
    assert "31,000 m of its 31,000 m" in why_lines_mislead(pb.load_feeder(tmp_path / "twins.dss"))
