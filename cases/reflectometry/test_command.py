"""`pmubench tdr`, as a user runs it."""

import json
import subprocess
import sys

import pytest

from pmubench.cli import main
from pmubench.papers.pso_svm.cached_run import reflectometry
from pmubench.papers.pso_svm.tree import PAPER_FEEDER
from pmubench.study.results import read_results


def tdr(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["tdr", *map(str, arguments)])
    return stopped.value.code


def test_it_prints_only_json_and_writes_the_results_and_the_report(tmp_path, capsys):
    assert tdr("--json", "--out", tmp_path) == 0
    printed = json.loads(capsys.readouterr().out)
    for search in ("pso", "grid"):
        assert printed[search].keys() >= {"accuracy", "features", "C", "gamma", "seconds"}
    (outcome,) = read_results(tmp_path / "results.json").reflectometry
    assert printed["duel"]["p_value"] == outcome.paired_test.p_value
    assert outcome.pso.accuracy == printed["pso"]["accuracy"]
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    for part in ("Table 3", "97.15%", "Table 2", "Convergence", "Echoes", "Confusion", "against noise"):
        assert part in report


def test_a_second_run_loads_neither_scikit_learn_nor_numba():
    reflectometry()
    code = (
        "import sys; from pmubench.papers.pso_svm.cached_run import reflectometry; reflectometry(); "
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "named"), [("bad.toml", "km = -4"), ("absent.toml", "no file"), ("Master.dss", "OpenDSS")]
)
def test_a_bad_feeder_gets_one_message_and_writes_nothing(name, named, tmp_path, capsys):
    (tmp_path / "bad.toml").write_text(PAPER_FEEDER.read_text().replace("km = 4", "km = -4"))
    assert tdr(tmp_path / name, "--out", tmp_path / "out") == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.full
def test_a_users_own_tree_is_studied_alike_on_any_number_of_cores(tmp_path, monkeypatch):
    own = tmp_path / "own.toml"
    own.write_text(PAPER_FEEDER.read_text() + '[[line]]\nfrom = "end1"\nto = "farm"\nkm = 7.5\n')
    outcomes = []
    for jobs in (1, 2):
        monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path / f"cache{jobs}"))
        assert tdr(own, "--jobs", jobs, "--out", tmp_path / "out") == 0
        (outcome,) = read_results(tmp_path / "out" / "results.json").reflectometry
        outcomes.append(outcome.model_dump(exclude={"pso": {"seconds"}, "grid": {"seconds"}}))
    assert outcomes[0] == outcomes[1]
    assert (outcome.feeder, outcome.paper_feeder) == ("own", False)
    assert outcome.pso.accuracy > 0.9
