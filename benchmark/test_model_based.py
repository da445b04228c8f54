"""The model-based locator beside the CNN, and the separability placement."""

import pytest

import pmubench as pb
from benchmark.test_cnn import paper_training
from pmubench.locators.cnn import CNN
from pmubench.locators.cnn.recipes import RECIPES
from pmubench.locators.model_based import ModelBased
from pmubench.papers.fsnr.printed import FEEDERS
from pmubench.simulation import FIELD

SAMPLE = 3000  # faults in the CNN's timed epoch
BOTH = ["ieee34", pytest.param("ieee123", marks=pytest.mark.full)]


@pytest.fixture(scope="module", params=BOTH)
def trained(request):
    """The training set, and both locators on a sample of it, which also warms them up."""
    feeder = pb.load_feeder(request.param)
    sample = paper_training(feeder, FIELD.changed(faults=round(SAMPLE / 0.7)))
    ModelBased().fit(sample)
    return paper_training(feeder, FIELD), sample, {}


def test_training(versus, trained):
    training, sample, locators = trained
    faults = len(training.train.faults)
    epochs = RECIPES["fast"].default_epochs(faults, len(training.feeder.lines))
    locators["ours"], locators["cnn"] = versus(
        work=f"Model-based locator, training, {FEEDERS[training.feeder.name]}",
        ours=lambda: ModelBased().fit(training),
        baseline=lambda: CNN(epochs=1, device="cpu").fit(sample),
        baseline_name="the CNN's fast recipe",
        baseline_scale=epochs * faults / SAMPLE,
        baseline_kind="ours",
        note=f"The CNN is scaled from one epoch on {SAMPLE:,} faults to {epochs} on {faults:,}.",
    )
    check = training.validation
    assert (locators["ours"].predict(check.measurements[:500]).line == check.faults.line[:500]).mean() > 0.85


def test_locating(versus, trained):
    training, sample, locators = trained
    ours = locators.get("ours") or ModelBased().fit(training)
    cnn = locators.get("cnn") or CNN(epochs=1, device="cpu").fit(sample)
    records, faults = training.validation.measurements, training.validation.faults
    found, _ = versus(
        work=f"Model-based locator, {len(faults):,} faults in a batch, {FEEDERS[training.feeder.name]}",
        ours=lambda: ours.predict(records[:]),
        baseline=lambda: cnn.predict(records[:]),
        baseline_name="the CNN",
        baseline_kind="ours",
    )
    assert (found.line == faults.line).mean() > 0.9


def test_separability(versus, ieee123):
    problem = pb.placement_problem(ieee123, "field")
    placement, _ = versus("separability, IEEE 123", lambda: pb.place(problem, "separability"), limit=10)
    assert len(placement.buses) == 9
