"""Patrol, against hand values and a crew that walks every small piece of the feeder in order."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import t

import pmubench as pb
from pmubench.locators import Verdict
from pmubench.locators.patrol import DEFAULT_SPREAD, patrol_metres, stretches
from pmubench.simulation import Faults

PIECES = 20_000  # of a line
STAR_METRES = 15_500


def faults_at(lines, positions):
    count = len(lines)
    return Faults(np.array(lines), np.zeros(count, int), np.array(positions), np.ones(count), np.ones(count))


def predicted(feeder, probabilities, **rest):
    row = [[probabilities.get(line, 0.0) for line in feeder.lines]]
    return pb.Predictions(np.array(row), np.zeros(1, int), **rest)


def random_predictions(feeder, given, records=25):
    rng, shape = np.random.default_rng(0), (records, len(feeder.lines))
    probabilities = rng.dirichlet(np.full(shape[1], 0.3), records) * (rng.random(shape) < 0.8)
    positions = np.where(rng.random(shape) < 0.1, np.nan, rng.random(shape))
    optional = {"positions": positions, "position_spreads": 10 ** rng.uniform(-2, 0.5, shape)}
    return pb.Predictions(
        probabilities / probabilities.sum(axis=1, keepdims=True),
        np.zeros(records, int),
        **{name: optional[name] for name in given},
    )


def pieces(feeder, predictions, record):
    """(lines, PIECES) the log probability of each piece, and its metres."""
    along, shape = (np.arange(PIECES) + 0.5) / PIECES, np.zeros((len(feeder.lines), PIECES))
    if predictions.positions is not None:
        spreads = predictions.position_spreads
        spread = DEFAULT_SPREAD if spreads is None else spreads[record, :, None]
        shape = np.nan_to_num(t.logpdf(along, 4, predictions.positions[record, :, None], spread / t.std(4)))
    with np.errstate(divide="ignore"):
        share = np.log(predictions.line_probabilities[record] / np.exp(shape).sum(axis=1))
    metres = np.array([line.metres / PIECES for line in feeder.line_models.values()])
    return shape + share[:, None], np.broadcast_to(metres[:, None], shape.shape)


GIVEN = [(), ("positions",), ("positions", "position_spreads")]


@pytest.mark.parametrize("given", GIVEN, ids=["lines only", "positions", "spreads"])
def test_patrol_equals_a_walk_over_small_pieces(star, given):
    predictions, rng = random_predictions(star, given), np.random.default_rng(1)
    piece = rng.integers(PIECES, size=len(predictions))
    faults = faults_at(rng.integers(len(star.lines), size=len(piece)), (piece + 0.5) / PIECES)
    walked = []
    for record, true in enumerate(zip(faults.line, piece, strict=True)):
        log_probability, metres = pieces(star, predictions, record)
        density = log_probability - np.log(metres)
        walked.append(metres[density > density[true]].sum() + metres[density == density[true]].sum() / 2)
    assert patrol_metres(star, predictions, faults) == pytest.approx(walked, abs=1)


@pytest.mark.parametrize("given", GIVEN, ids=["lines only", "positions", "spreads"])
def test_stretches_are_the_densest_pieces_that_hold_95_percent(star, given):
    predictions = random_predictions(star, given, records=5)
    for record in range(len(predictions)):
        log_probability, metres = pieces(star, predictions, record)
        density = log_probability - np.log(metres)
        order = np.argsort(-density, axis=None)
        last = order[np.searchsorted(np.exp(log_probability).ravel()[order].cumsum(), 0.95)]
        walked = density >= density.ravel()[last]
        found = stretches(star, predictions, record)
        assert {stretch.line for stretch in found} == set(np.array(star.lines)[walked.any(axis=1)])
        for stretch in found:
            label = star.lines.index(stretch.line)
            inside = np.flatnonzero(walked[label])
            assert (stretch.start, stretch.end) == pytest.approx(inside[[0, -1]] / PIECES, abs=1e-3)
            held = np.exp(log_probability[label, inside]).sum()
            assert stretch.probability == pytest.approx(held, abs=1e-4)
        per_metre = [it.probability / (it.end_metres - it.start_metres) for it in found]
        assert per_metre == sorted(per_metre, reverse=True)


@pytest.mark.parametrize(
    ("line", "metres"),
    [("t1", 500), ("a1", 1000 + 1000), ("b1", 3000 + 2000), ("c1", 3000 + 2000), ("spur", 7000 + 8500 / 2)],
    ids=["short and less likely", "likeliest", "tied", "its tie", "given no chance"],
)
def test_lines_without_positions_go_by_probability_per_metre(star, line, metres):
    predictions = predicted(star, {"a1": 0.5, "t1": 0.3, "b1": 0.1, "c1": 0.1})
    assert patrol_metres(star, predictions, faults_at([star.lines.index(line)], [0.9])) == [metres]


@pytest.mark.parametrize("spread", [0, 0.001, 0.1, np.nan])
def test_a_crew_works_outward_from_the_position(star, spread):
    along = {"positions": np.full((1, 9), 0.25), "position_spreads": np.full((1, 9), spread)}
    predictions, a1 = predicted(star, {"a1": 1.0}, **along), star.lines.index("a1")
    assert patrol_metres(star, predictions, faults_at([a1], [0.3])) == pytest.approx([200])
    assert patrol_metres(star, predictions, faults_at([a1], [0.9])) == pytest.approx([1800])


@pytest.mark.parametrize(
    ("verdict", "metres"), [(Verdict.DOES_NOT_FIT, 1000), (Verdict.NO_FAULT, STAR_METRES / 2)]
)
def test_a_poor_fit_still_guides_the_crew_and_no_fault_does_not(star, verdict, metres):
    predictions = predicted(star, {"a1": 1.0}, verdicts=np.array([verdict]))
    assert patrol_metres(star, predictions, faults_at([star.lines.index("a1")], [0.5])) == [metres]


def test_a_feeder_without_lengths_has_stretches_but_no_patrol(star):
    lines = {name: replace(line, metres=None) for name, line in star.line_models.items()}
    bare, predictions = replace(star, line_models=lines), predicted(star, {"a1": 0.7, "t1": 0.3})
    assert patrol_metres(bare, predictions, faults_at([0], [0.5])) is None
    found = [(it.line, it.start, it.end, it.end_metres) for it in stretches(bare, predictions)]
    assert found == [("a1", 0, 1, None), ("t1", 0, 1, None)]
