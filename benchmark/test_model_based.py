"""The model-based locator beside the CNN, and the separability placement."""

import pmubench as pb
from benchmark.test_cnn import paper_training
from pmubench.locators.cnn import CNN
from pmubench.locators.model_based import ModelBased
from pmubench.simulation import UTILITY


def test_locating(versus, ieee34):
    training = paper_training(ieee34, UTILITY.changed(faults=20_000))
    ours = ModelBased().fit(training)
    # A network takes as long to answer however little it has learnt.
    cnn = CNN(epochs=1, device="cpu").fit(paper_training(ieee34, UTILITY.changed(faults=1000)))
    records, faults = training.validation.measurements, training.validation.faults
    found, _ = versus(
        work=f"Model-based locator, {len(faults):,} faults in a batch, IEEE 34 under utility",
        ours=lambda: ours.predict(records[:]),
        baseline=lambda: cnn.predict(records[:]),
        baseline_name="the CNN",
        baseline_kind="ours",
    )
    assert (found.line == faults.line).mean() > 0.85


def test_separability(versus, ieee123):
    problem = pb.placement_problem(ieee123, "field")
    placement, _ = versus("separability, IEEE 123", lambda: pb.place(problem, "separability"), limit=10)
    assert len(placement.buses) == 9
