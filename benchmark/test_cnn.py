"""An epoch of the CNN in our recipe, beside one in the paper's."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from pmubench.locators.cnn import CNN
from pmubench.locators.cnn.recipes import RECIPES
from pmubench.locators.interface import Examples, Training
from pmubench.placement.published import TABLE_IV
from pmubench.simulation import IDEAL, draw_events

BATCH = 128


def paper_training(feeder, conditions):
    buses = TABLE_IV[feeder.name]["fsnr-svm"]
    parts = (draw_events(feeder, conditions, 0, part, buses) for part in ("train", "validation"))
    return Training(
        feeder, *(Examples(part.measure(buses), part.faults) for part in parts), seed=0, conditions=conditions
    )


def plain_network(length, lines):
    layers, channels = [nn.Conv1d(30, 128, 3, padding=1), nn.BatchNorm1d(128), nn.ReLU()], 128
    for width, depth in ((128, 2), (256, 3), (512, 3)):
        for _ in range(depth):
            layers += [nn.Conv1d(channels, width, 3, padding=1), nn.BatchNorm1d(width), nn.GELU()]
            channels = width
        layers.append(nn.MaxPool1d(2))
    layers += [nn.Flatten(), nn.Linear(512 * (length // 8), 512), nn.GELU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(512, 256), nn.GELU(), nn.Dropout(), nn.Linear(256, lines + 11))


def plain_epoch(training):
    """Returns a function that trains for one epoch. It is warm, and pays for no validation."""
    inputs = RECIPES["paper"].inputs(len(training.train.measurements.buses), len(training.feeder.lines))
    faults, frames = training.train.faults, inputs.read(training.train.measurements)
    inputs.fit(frames, faults)
    columns = inputs(frames), torch.tensor(faults.line), torch.tensor(faults.fault_type)
    batches = list(zip(*(column.split(BATCH) for column in columns), strict=True))
    network = plain_network(frames.shape[2], len(training.feeder.lines))
    adam = torch.optim.Adam(network.parameters(), lr=5e-4, weight_decay=1e-6, fused=True)

    def run(count=None):
        for batch, line, fault_type in batches[:count]:
            logits = network(batch)
            adam.zero_grad()
            (cross_entropy(logits[:, :-11], line) + cross_entropy(logits[:, -11:], fault_type)).backward()
            adam.step()

    run(2)
    return run


@pytest.mark.full
def test_an_epoch_of_each_recipe(versus, ieee34):
    training = paper_training(ieee34, IDEAL.changed(faults=10_000))
    faults = len(training.train.faults)
    cnn, _ = versus(
        work=f"CNN, one epoch of our fast recipe on {faults:,} faults, IEEE 34",
        ours=lambda: CNN(epochs=1, device="cpu").fit(training),
        baseline=plain_epoch(training),
        baseline_name="one epoch of the paper's recipe, as we wrote it in plain float32 PyTorch",
        baseline_kind="ours",
        note="Ours also fits its input transform and validates. The two do not reach the same accuracy.",
    )
    assert cnn.history[-1]["validation_location"] > 0.5
