"""The learned baselines: what they all promise, and their parts against textbook definitions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import pmubench as pb
from pmubench.locators import LOCATORS, Examples, Training, Verdict, checked_predictions
from pmubench.locators.learned import gcn
from pmubench.locators.learned.scaling import Scaling
from pmubench.locators.model import Model
from pmubench.sensors import Measurements
from pmubench.simulation import UTILITY, draw_events
from pmubench.workers import using_cores

MIXED = ["a2", "recloser@b1", "meter@c2", "fci@c1", "fci@spur"]
SHORT = {"voltage-sag": {}, "mlp": {"epochs": 4, "width": 48}, "gcn": {"epochs": 2, "filters": 8}}
FEW = UTILITY.changed(faults=2000)


@pytest.fixture(scope="module")
def events(star):
    return {part: draw_events(star, FEW, 0, part, MIXED) for part in ("train", "validation", "test")}


def examples(events, sensors=MIXED):
    return Examples(events.measure(sensors), events.faults)


@pytest.fixture(scope="module")
def training(star, events):
    return Training(star, examples(events["train"]), examples(events["validation"]), 0, conditions=FEW)


@pytest.fixture(scope="module")
def test(events):
    return examples(events["test"])


@pytest.fixture(scope="module", params=SHORT)
def trained(request, training):
    return LOCATORS.load(request.param)(**SHORT[request.param]).fit(training)


def ask(locator, records):
    return checked_predictions(locator, records, lines=9)


def test_it_finds_the_line_the_type_and_the_position_with_every_kind_of_sensor(trained, test):
    answers = ask(trained, test.measurements)
    assert np.mean(answers.line == test.faults.line) > 0.8
    assert np.mean(answers.fault_type == test.faults.fault_type) > 0.85
    assert np.median(abs(answers.position - test.faults.position)) < 0.18  # the midpoint is 0.25 off
    assert answers.line_probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(answers.line == test.faults.line), abs=0.12
    )


def test_it_keeps_its_best_epoch(trained, training):
    right = ask(trained, training.validation.measurements).line == training.validation.faults.line
    best = max(epoch["validation_location"] for epoch in trained.history)
    assert right.mean() == pytest.approx(best, abs=0.011)  # training may round to bfloat16


def test_a_model_file_gives_the_same_answers_in_any_order(trained, star, test, tmp_path):
    model = Model(star, test.measurements.buses, FEW, 0, trained.name, trained, trained.history, 0)
    pb.write_model(tmp_path / "model.h5", model)
    stored = pb.read_model(tmp_path / "model.h5").locator
    fresh, backwards = ask(trained, test.measurements), ask(stored, test.measurements[::-1])
    assert backwards.line_probabilities[::-1] == pytest.approx(fresh.line_probabilities, abs=1e-4)
    assert backwards.position[::-1] == pytest.approx(fresh.position, abs=1e-4)
    assert (backwards.fault_type[::-1] == fresh.fault_type).all()


def test_a_seed_gives_one_result_on_any_number_of_threads(trained, training):
    with using_cores(1), threadpool_limits(1):
        torch.manual_seed(123)
        again = type(trained)(**SHORT[trained.name]).fit(training).state()
    assert all(np.array_equal(array, again[key]) for key, array in trained.state().items())


@pytest.mark.parametrize("sensor", MIXED)
def test_it_copes_with_a_missing_sensor(trained, test, sensor):
    answers = ask(trained, test.measurements.without(sensor))
    assert np.mean(answers.line == test.faults.line) > 0.55


def test_no_change_is_no_fault_and_a_missing_substation_is_no_answer(trained, test):
    seen = test.measurements[:3]
    assert (ask(trained, seen).verdicts == Verdict.LOCATED).all()
    quiet = Measurements.of(seen.layout, seen.before, seen.before)
    assert (ask(trained, quiet).verdicts == Verdict.NO_FAULT).all()
    assert (ask(trained, seen.without("sub")).verdicts == Verdict.DOES_NOT_FIT).all()
    assert len(ask(trained, seen[:0])) == 0


def test_other_sensors_an_untrained_locator_and_a_cut_state_are_refused(trained, star, events, test):
    with pytest.raises(pb.InputError, match="was trained on the sensors"):
        trained.predict(events["test"].measure(["a2"]))
    with pytest.raises(pb.InputError, match="not trained"):
        type(trained)().predict(test.measurements)
    with pytest.raises(pb.InputError, match="Train it again"):
        type(trained).restore(star, {key: it for key, it in trained.state().items() if "learned" not in key})


@pytest.mark.parametrize("name", SHORT)
def test_the_substation_alone_and_a_few_faults_are_enough_to_answer(name, star, events):
    alone = examples(events["validation"], [])
    few = Examples(alone.measurements[:10], alone.faults[:10])
    locator = LOCATORS.load(name)(**SHORT[name] | ({"epochs": 1} if SHORT[name] else {}))
    assert len(ask(locator.fit(Training(star, few, few, 0, conditions=FEW)), alone.measurements)) == 300


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mlp", {"epochs": 0}, "epochs=0.*greater than or equal to 1"),
        ("mlp", {"width": 2.5}, "width=2.5.*integer"),
        ("mlp", {"muon_rate": float("nan")}, "muon_rate=nan"),
        ("gcn", {"filters": 10**6}, "less than or equal to 256"),
        ("gcn", {"device": "tpu"}, "auto, cpu, cuda"),
        ("voltage-sag", {"matches": "many"}, "matches='many'"),
    ],
)
def test_a_bad_option_says_what_would_work(name, options, message):
    with pytest.raises(pb.InputError, match=message):
        LOCATORS.load(name)(**options)


def test_gcn_declines_a_large_feeder(star, training):
    large = replace(star, buses=tuple(map(str, range(gcn.MOST_BUSES + 1))))
    with pytest.raises(pb.Declined, match="501 buses, and the limit is 500"):
        gcn.GCN().fit(replace(training, feeder=large))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", ["mlp", "gcn"])
def test_it_trains_on_cuda_and_repeats_itself(name, star, training, test):
    first, second = (LOCATORS.load(name)(**SHORT[name], device="cuda").fit(training) for _ in range(2))
    answers = ask(first, test.measurements)
    assert np.mean(answers.line == test.faults.line) > 0.8
    for other in (second, type(first).restore(star, first.state())):
        again = ask(other, test.measurements)
        assert again.line_probabilities == pytest.approx(answers.line_probabilities, abs=1e-3)


def test_features_ignore_the_reference_of_the_angles(training, test):
    scaling, seen = Scaling.fitted(training.train.measurements), test.measurements
    turn = np.where(seen.layout.giving("voltage", "current"), np.exp(0.7j), 1)
    turned = replace(seen, before=seen.before * turn, during=seen.during * turn)
    assert scaling.features(turned) == pytest.approx(scaling.features(seen), abs=1e-3)


def test_the_graph_joins_each_bus_to_its_nearest_by_a_gaussian_of_the_distance(star):
    weights = gcn.distance_weights(star, neighbours=1)
    # The nearest bus is 1 km from sub, t1 and hub, 1.5 km from s1, and 2 km from the six on the laterals.
    scale = (3 * 1 + 1.5 + 6 * 2) / 10
    km = {("sub", "t1"): 1, ("t1", "hub"): 1, ("t1", "s1"): 1.5}
    km |= {pair: 2 for it in "abc" for pair in [("hub", f"{it}1"), (f"{it}1", f"{it}2")]}
    expected = np.zeros_like(weights)
    for (one, other), distance in km.items():
        expected[star.buses.index(one), star.buses.index(other)] = np.exp(-((distance / scale) ** 2))
    assert weights == pytest.approx(expected + expected.T)


def test_a_chebyshev_layer_follows_the_textbook_recursion(star):
    weights, order = gcn.distance_weights(star, neighbours=4), 5
    degrees = np.diag(weights.sum(axis=1) ** -0.5)
    laplacian = np.eye(10) - degrees @ weights @ degrees
    scaled = 2 * laplacian / np.linalg.norm(laplacian, 2) - np.eye(10)
    signal = np.random.default_rng(0).normal(size=(7, 10, 3))  # records, buses, inputs
    terms = [signal, scaled @ signal]
    while len(terms) <= order:
        terms.append(2 * scaled @ terms[-1] - terms[-2])

    layer = gcn.Chebyshev(gcn.chebyshev_polynomials(weights, order), inputs=3, outputs=4)
    expected = np.concatenate(terms, axis=2) @ layer.weight.detach().numpy()
    found = layer(torch.tensor(signal).float().transpose(0, 1)).transpose(0, 1)
    assert found.detach().numpy() == pytest.approx(expected, abs=1e-4)
