"""The CNN as a locator, on a small feeder. Its accuracy at the paper's size is in cases/paper."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import pmubench as pb
from pmubench.locators.cnn import CNN
from pmubench.locators.cnn.layers import ConvNet
from pmubench.locators.cnn.recipes import RECIPES
from pmubench.locators.cnn.trainer import Trainer
from pmubench.locators.cnn.whitening import Ranks, Whitening
from pmubench.locators.interface import Examples, Storable, Training
from pmubench.locators.muon import Muon
from pmubench.simulation import FIELD, IDEAL, draw_events
from pmubench.workers import using_cores

BUSES = ("a2", "b2", "c2")


def training_on(feeder, buses, conditions, faults):
    parts = (
        draw_events(feeder, conditions.changed(faults=faults), 0, part) for part in ("train", "validation")
    )
    return Training(
        feeder,
        *(Examples(part.measure(buses), part.faults) for part in parts),
        seed=0,
        conditions=conditions,
    )


def same_state(one, other):
    return all(np.array_equal(value, other.state()[name]) for name, value in one.state().items())


def well_formed(predictions, feeder):
    probabilities = predictions.line_probabilities
    return (
        probabilities.shape == (len(predictions), len(feeder.lines))
        and np.allclose(probabilities.sum(axis=1), 1)
        and set(predictions.fault_type) <= set(range(11))
    )


@pytest.fixture(scope="module")
def training(star):
    return training_on(star, BUSES, FIELD, 3000)


@pytest.fixture(scope="module")
def trained(training):
    return CNN(epochs=3).fit(training)


@pytest.fixture(scope="module")
def tiny(star):
    return training_on(star, BUSES[:1], FIELD, 200)


def test_it_learns_line_and_type_under_field_conditions(trained, training):
    seen, faults = training.validation.measurements, training.validation.faults
    found = trained.predict(seen)
    assert np.mean(found.line == faults.line) > 0.85
    assert np.mean(found.fault_type == faults.fault_type) > 0.8
    assert [epoch["epoch"] for epoch in trained.history] == [1, 2, 3]


def test_the_network_computes_what_conv1d_layers_do():
    network = ConvNet(length=36, lines=34).eval()
    layers = []
    for layer in (layer for stage in network.stages for layer in stage):
        if isinstance(layer, nn.Conv2d):
            layers.append(nn.Conv1d(layer.in_channels, layer.out_channels, 3, padding=1))
            layers[-1].load_state_dict({"weight": layer.weight[:, :, 0], "bias": layer.bias})
        elif isinstance(layer, nn.BatchNorm2d):
            layers.append(nn.BatchNorm1d(layer.num_features))
        else:
            layers.append(nn.MaxPool1d(2) if isinstance(layer, nn.MaxPool2d) else layer)
    first, second = network.dense
    plain = nn.Sequential(*layers, nn.Flatten(), first, nn.GELU(), second, nn.GELU(), network.location).eval()
    inputs = 100 * torch.randn(4, 30, 36, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(network(inputs)[0], plain(inputs))


def test_muon_steps_as_torchs_own_does():
    start, *gradients = torch.randn(4, 16, 48, generator=torch.Generator().manual_seed(0))
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimisers = {
        ours: Muon([ours], torch.float32, map, lr=0.1, momentum=0.9, decay=0.1),
        theirs: torch.optim.Muon([theirs], lr=0.1, momentum=0.9, weight_decay=0.1),
    }
    for gradient in gradients:
        for weights, optimiser in optimisers.items():
            weights.grad = gradient.clone()
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()  # torch's computes in bfloat16


def test_the_papers_rate_is_that_of_exponential_lr():
    recipe = RECIPES["paper"]
    (adam,) = recipe.optimisers(ConvNet(12, 2), torch.float32, map)
    assert (type(adam), adam.defaults["lr"], adam.defaults["weight_decay"]) == (torch.optim.Adam, 5e-4, 1e-6)
    schedule = torch.optim.lr_scheduler.ExponentialLR(adam, 0.987)
    for epoch in range(recipe.default_epochs(42_000, 34)):
        assert 5e-4 * recipe.rate(epoch + 0.5, 400) == pytest.approx(schedule.get_last_lr()[0])
        adam.step()
        schedule.step()
    assert epoch == 399


def test_the_papers_recipe_learns_from_the_raw_frames(training):
    cnn = CNN(recipe="paper", epochs=2).fit(training)
    restored = CNN.restore(training.feeder, cnn.state())
    found = restored.predict(training.validation.measurements)
    assert cnn.history[-1]["loss"] < cnn.history[0]["loss"]
    assert np.mean(found.fault_type == training.validation.faults.fault_type) > 0.4  # chance is 0.1


def test_whitening_decorrelates_and_ignores_constant_and_repeated_columns():
    rows = torch.from_numpy(np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 1], [0, 1e-4]])
    whitening = Whitening(2)
    whitening.fit(rows)
    assert abs(torch.corrcoef(whitening(rows).T)[0, 1]) < 1e-6
    padded = torch.cat([rows, rows, torch.ones(500, 1)], 1)
    whitening = Whitening(5)
    whitening.fit(padded)
    assert torch.linalg.matrix_rank(whitening(padded), atol=1e-3) == 2


def test_ranks_agree_with_sorting():
    rows = torch.from_numpy(np.random.default_rng(0).lognormal(sigma=3, size=(2000, 2)))
    ranks = Ranks(2)
    ranks.fit(rows)
    assert (ranks(rows) - rows.argsort(0).argsort(0) / 2000).abs().max() < 0.01


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_number_of_cores_changes_no_bit(tiny, recipe):
    with using_cores(1):
        one = CNN(recipe=recipe, epochs=1, device="cpu").fit(tiny)
    with using_cores(3):
        three = CNN(recipe=recipe, epochs=1, device="cpu").fit(tiny)
    assert same_state(one, three)


def test_another_seed_gives_other_weights(tiny):
    assert not same_state(CNN(epochs=1).fit(tiny), CNN(epochs=1).fit(replace(tiny, seed=1)))


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_interrupted_training_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch, recipe):
    unbroken = CNN(recipe=recipe, epochs=3).fit(tiny)
    validate, validated = Trainer._validate, []

    def stop_in_the_third_epoch(trainer, validation):
        validated.append(len(trainer.history) + 1)
        if len(validated) == 3:
            raise KeyboardInterrupt
        return validate(trainer, validation)

    monkeypatch.setattr(Trainer, "_validate", stop_in_the_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        CNN(recipe=recipe, epochs=3).fit(replace(tiny, scratch=tmp_path))
    resumed = CNN(recipe=recipe, epochs=3).fit(replace(tiny, scratch=tmp_path))
    assert validated == [1, 2, 3, 3]
    assert resumed.history == unbroken.history
    assert same_state(resumed, unbroken)


@pytest.mark.parametrize("damaged", [True, False], ids=["damaged", "of-other-settings"])
def test_a_checkpoint_that_does_not_fit_is_not_resumed(tiny, tmp_path, damaged):
    CNN(epochs=2).fit(replace(tiny, seed=1, scratch=tmp_path))
    (checkpoint,) = tmp_path.iterdir()
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    assert same_state(CNN(epochs=2).fit(replace(tiny, scratch=tmp_path)), CNN(epochs=2).fit(tiny))


def test_the_weights_are_those_of_the_best_validation_epoch(tiny, monkeypatch):
    weights, accuracies = [], iter([0.5, 0.9, 0.7])

    def validate(trainer, validation):
        weights.append(trainer.network.location.weight.detach().cpu().clone())
        return {"validation_loss": 1, "validation_location": next(accuracies), "validation_fault_type": 1}

    monkeypatch.setattr(Trainer, "_validate", validate)
    kept = CNN(epochs=3).fit(tiny).state()["network.location.weight"]
    assert [np.array_equal(kept, epoch) for epoch in weights] == [False, True, False]


def test_a_restored_cnn_gives_the_same_answers(trained, training, star):
    seen = training.validation.measurements[:50]
    assert isinstance(trained, Storable)
    restored = CNN.restore(star, trained.state())
    assert np.array_equal(restored.predict(seen).line_probabilities, trained.predict(seen).line_probabilities)


def test_an_answer_does_not_depend_on_the_other_records(trained, training):
    seen = training.validation.measurements
    alone, together = trained.predict(seen[7:8]), trained.predict(seen[:20])
    assert alone.line_probabilities[0] == pytest.approx(together.line_probabilities[7], abs=1e-4)


@pytest.mark.parametrize("bus", ["sub", "a2"])
def test_a_missing_pmu_still_gives_probabilities(trained, training, star, bus):
    assert well_formed(trained.predict(training.validation.measurements[:50].without(bus)), star)


def test_faults_off_a_missing_pmus_lateral_are_still_located(trained, training, star):
    seen, faults = training.validation.measurements, training.validation.faults
    far = np.isin(faults.line, [star.lines.index(line) for line in ("b1", "b2", "c1", "c2")])
    assert np.mean(trained.predict(seen[far].without("a2")).line == faults.line[far]) > 0.7


@pytest.mark.parametrize("reading", ["quiet", "zeros", "nan", "no records"])
def test_a_record_without_a_fault_gives_finite_probabilities(trained, training, star, reading):
    seen = training.validation.measurements[: 0 if reading == "no records" else 3]
    frames = seen.before * {"zeros": 0, "nan": np.nan}.get(reading, 1)
    assert well_formed(trained.predict(replace(seen, before=frames, during=frames)), star)


@pytest.mark.parametrize("conditions", [IDEAL, FIELD], ids=["ideal", "field"])
@pytest.mark.parametrize(
    "buses", [(), ("s1",), ("t1", "hub", "a1", "a2", "b1", "b2", "c1", "c2", "s1")], ids=len
)
def test_it_trains_with_any_number_of_pmus(star, buses, conditions):
    training = training_on(star, buses, conditions, 200)
    cnn = CNN(epochs=1).fit(training)
    assert np.isfinite(cnn.history[0]["validation_loss"])
    assert well_formed(cnn.predict(training.validation.measurements), star)


def test_it_leaves_torchs_threads_and_random_state_alone(tiny):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    CNN(epochs=1).fit(tiny)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "quick"}, "fast, paper"),
        ({"epochs": 0}, "whole number from 1"),
        ({"epochs": 2.5}, "whole number from 1"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
    ],
)
def test_a_bad_option_says_what_would_work(options, message):
    with pytest.raises(pb.InputError, match=message):
        CNN(**options)


def test_other_pmus_an_untrained_cnn_and_a_cut_state_are_refused(trained, tiny, star):
    with pytest.raises(pb.InputError, match="trained on PMUs at sub, a2, b2, c2"):
        trained.predict(tiny.validation.measurements)
    with pytest.raises(pb.InputError, match="Call fit first"):
        CNN().predict(tiny.validation.measurements)
    with pytest.raises(pb.InputError, match="Train it again"):
        CNN.restore(star, dict(list(trained.state().items())[1:]))


@pytest.mark.full
def test_ieee13_with_three_pmus_passes_85_percent(public_feeders):
    feeder = pb.load_feeder(public_feeders / "ieee13" / "IEEE13Nodeckt.dss")
    buses = pb.place(pb.placement_problem(feeder, "ideal"), "fsnr-svm", 3).buses
    assert pb.evaluate(feeder, buses, "cnn", "ideal").location.accuracy > 0.85
