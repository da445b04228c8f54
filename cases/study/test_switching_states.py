"""Studies on a switched feeder, and models that cover several switching states."""

import pytest

import pmubench as pb
from cases.study.outsiders import Nearest

TIE = "new line.tie bus1=a2 bus2=b2 switch=yes\nopen line.tie 1\n"


@pytest.fixture(scope="module")
def tied(star_file, tmp_path_factory):
    """The star, with an open tie between the ends of two laterals."""
    file = tmp_path_factory.mktemp("feeder") / "tied.dss"
    file.write_text(star_file.read_text().replace("set voltagebases", TIE + "set voltagebases"))
    return file


def test_a_study_opens_and_closes_switches_of_files_and_of_loaded_feeders(tied):
    for given in (tied, pb.load_feeder(tied)):
        (cell,) = pb.Study(feeders=given, methods="random", open="b1", close=["tie"]).cells()
        assert (cell.feeder.opened, cell.feeder.closed) == (("b1",), ("tie",))
        assert "b2" in cell.feeder.lines
        assert "b1" not in cell.feeder.lines


def test_a_model_covers_each_state_with_the_sensors_that_work_in_it(tied, few, tmp_path):
    states = ["open b1 close tie", "OPEN c1", "close tie, open b1"]
    model = pb.train(pb.load_feeder(tied), ["a2", "c2", "recloser@b2"], Nearest, few, states=states)
    pb.write_model(tmp_path / "model.h5", model)
    model = pb.read_model(tmp_path / "model.h5", Nearest)
    assert [
        (state.feeder.opened, state.feeder.closed, state.buses) for state in (model, *model.other_states)
    ] == [
        ((), (), ("sub", "a2", "c2", "recloser@b2")),
        (("b1",), ("tie",), ("sub", "a2", "c2")),  # the recloser's line is fed from its other end
        (("c1",), (), ("sub", "a2", "recloser@b2")),
    ]


@pytest.mark.parametrize(
    ("state", "words"),
    [("tie", "Write it as"), ("open", "Write it as"), ("shut tie open b1", "Write it as"), ("open b9", "b9")],
)
def test_a_mistyped_state_is_refused_before_any_training(tied, few, monkeypatch, state, words):
    monkeypatch.setattr(Nearest, "fit", lambda *_: pytest.fail("It was trained."))
    with pytest.raises(pb.InputError, match=words):
        pb.train(pb.load_feeder(tied), ["a2"], Nearest, few, states=[state])
