"""The CNN's time to the paper's accuracy, beside the paper's recipe in plain PyTorch."""

from math import ceil

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from pmubench.locators.cnn import CNN
from pmubench.locators.cnn.recipes import RECIPES
from pmubench.locators.interface import Examples, Training
from pmubench.papers import CLAIMS
from pmubench.papers.fsnr.printed import FEEDERS, SPLITS
from pmubench.placement.published import TABLE_IV
from pmubench.simulation import IDEAL, draw_events

EPOCHS, BATCH = 400, 128
BASELINE = "400 epochs in plain float32 PyTorch, batch 128"


def paper_training(feeder, conditions):
    buses = TABLE_IV[feeder.name]["fsnr-svm"]
    parts = (draw_events(feeder, conditions, 0, part, buses) for part in ("train", "validation"))
    return Training(feeder, *(Examples(part.measure(buses), part.faults) for part in parts), seed=0)


def plain_network(length, lines):
    layers, channels = [nn.Conv1d(30, 128, 3, padding=1), nn.BatchNorm1d(128), nn.ReLU()], 128
    for width, depth in ((128, 2), (256, 3), (512, 3)):
        for _ in range(depth):
            layers += [nn.Conv1d(channels, width, 3, padding=1), nn.BatchNorm1d(width), nn.GELU()]
            channels = width
        layers.append(nn.MaxPool1d(2))
    layers += [nn.Flatten(), nn.Linear(512 * (length // 8), 512), nn.GELU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(512, 256), nn.GELU(), nn.Dropout(), nn.Linear(256, lines + 11))


def plain_steps(training, steps):
    """Returns a function that takes that many steps. It is warm, and pays for no validation."""
    inputs = RECIPES["paper"].inputs(len(training.train.measurements.buses), len(training.feeder.lines))
    faults = training.train.faults[: steps * BATCH]
    frames = inputs.read(training.train.measurements[: steps * BATCH])
    inputs.fit(frames, faults)
    columns = inputs(frames), torch.tensor(faults.line), torch.tensor(faults.fault_type)
    batches = list(zip(*(column.split(BATCH) for column in columns), strict=True))
    network = plain_network(frames.shape[2], len(training.feeder.lines))
    adam = torch.optim.Adam(network.parameters(), lr=5e-4, weight_decay=1e-6)

    def run(count=steps):
        for batch, line, fault_type in batches[:count]:
            logits = network(batch)
            adam.zero_grad()
            (cross_entropy(logits[:, :-11], line) + cross_entropy(logits[:, -11:], fault_type)).backward()
            adam.step()

    run(2)
    return run


def all_steps(feeder):
    return EPOCHS * ceil(SPLITS[feeder.name][0] / BATCH)


def test_a_sample_of_both_recipes(versus, ieee34):
    training, steps = paper_training(ieee34, IDEAL.changed(faults=10_000)), 20
    faults = SPLITS["ieee34"][0]
    epochs = RECIPES["fast"].default_epochs(faults, len(ieee34.lines))
    cnn, _ = versus(
        work="CNN training, IEEE 34, sampled",
        ours=lambda: CNN(epochs=1, device="cpu").fit(training),
        ours_scale=epochs * faults / len(training.train.faults),
        baseline=plain_steps(training, steps),
        baseline_name=BASELINE,
        baseline_scale=all_steps(ieee34) / steps,
        target=25,
        note=(
            f"Ours is scaled from one epoch on {len(training.train.faults):,} faults to {epochs} on "
            f"{faults:,}, and the baseline from {steps} steps. The full tier checks the accuracy."
        ),
    )
    assert cnn.history[-1]["validation_location"] > 0.5


@pytest.mark.full
@pytest.mark.parametrize("name", FEEDERS)
def test_time_to_the_papers_accuracy(versus, request, name):
    feeder, steps = request.getfixturevalue(name), 100
    training = paper_training(feeder, IDEAL)
    cnn, _ = versus(
        work=f"CNN, time to the paper's accuracy, {FEEDERS[name]}",
        ours=lambda: CNN(device="cpu").fit(training),
        baseline=plain_steps(training, steps),
        baseline_name=BASELINE,
        baseline_scale=all_steps(feeder) / steps,
        target=25,
        note=f"Ours is run whole. The baseline is scaled from {steps} of its {all_steps(feeder):,} steps.",
    )
    test = draw_events(feeder, IDEAL, 0, "test", TABLE_IV[name]["fsnr-svm"])
    found = cnn.predict(test.measure(test.buses))
    claims = {claim.id: claim for claim in CLAIMS}
    assert claims[f"table5-{name}-published-fsnr-svm-line"].admits((found.line == test.faults.line).mean())
    assert claims[f"table5-{name}-published-fsnr-svm-type"].admits(
        (found.fault_type == test.faults.fault_type).mean()
    )
