"""Users' own trees, and the mistakes in them."""

import numpy as np
import pytest

from pmubench.errors import InputError
from pmubench.papers.pso_svm.dataset import draw_faults
from pmubench.papers.pso_svm.measure import features
from pmubench.papers.pso_svm.table_2 import TEN_FAULT_TYPES
from pmubench.papers.pso_svm.tree import PAPER_FEEDER, TransformerEntry, TreeFile, load_tree
from pmubench.workers import using_cores

PAPER = PAPER_FEEDER.read_text()


def line(name, start, end, km=1):
    return f'\n[[line]]\nname = "{name}"\nfrom = "{start}"\nto = "{end}"\nkm = {km}\n'


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return load_tree(tmp_path / "mine.toml")

    return from_text


MISTAKES = {
    "loop": (PAPER + line("tie", "end1", "end2"), "loop through the lines lateral1, lateral2, tie"),
    "parallel": (PAPER + line("twin", "tee", "substation"), "loop through the lines trunk, twin"),
    "line to itself": (PAPER + line("knot", "tee", "tee"), "loop through the lines knot"),
    "negative length": (PAPER.replace("km = 6", "km = -6"), "'lateral2' has the length km = -6"),
    "zero length": (PAPER.replace("km = 6", "km = 0"), "'lateral2' has the length km = 0"),
    "length in metres": (PAPER.replace("km = 6", "km = 6000"), "'lateral2'.*in km"),
    "infinite length": (PAPER.replace("km = 6", "km = inf"), "km = inf"),
    "decimal comma": (PAPER.replace("km = 6", "km = 6,0"), "km = 6,0"),
    "unknown key": (PAPER.replace("km = 6", "km = 6\ncolour = 1"), "colour"),
    "unknown top key": ("voltage = 11\n" + PAPER, "voltage"),
    "island": (PAPER + line("stray", "tea", "x"), "No path.*stray"),
    "other substation": (line("first", "source", "x"), "substation 'substation'.*first"),
    "name twice": (PAPER + line("trunk", "end1", "x"), "'trunk' is given twice"),
    "transformer nowhere": (PAPER.replace('bus = "end1"', 'bus = "end9"'), "'end9'"),
    "unknown connection": (PAPER.replace('"delta-delta"', '"zigzag"'), "zigzag.*delta-wye"),
    "power factor in percent": (PAPER.replace("factor = 0.8", "factor = 80"), "power_factor = 80"),
    "speed in m/s": (PAPER.replace("198000", "198e6"), "km_per_s"),
    "nothing to fault": (line("only", "substation", "x") + "faulted = false", "No line can be faulted"),
    "no lines": ("kv = 11", "line is missing"),
}


@pytest.mark.parametrize(("text", "named"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(load, text, named):
    with pytest.raises(InputError, match=f"mine.toml.*{named}"):
        load(text)


def test_the_bundled_file_shows_the_defaults():
    file = load_tree().file
    assert file == TreeFile(line=file.line, transformer=file.transformer)
    assert file.transformer[0] == TransformerEntry(bus="end1")


def test_case_direction_order_and_encoding_do_not_change_a_feeder(load):
    clean = load(line("a", "substation", "tee", 2) + line("b", "tee", "end", 3))
    typed = line("B", "End", "TEE ", "3.0") + line("a", "Tee", "Substation", 2)
    assert load(typed.replace("\n", "\r\n"), "utf-16").sections == clean.sections


def test_buses_may_be_numbers_and_lines_need_no_name(load):
    (section,) = load("substation = 1\n[[line]]\nfrom = 1\nto = 2\nkm = 3").sections
    assert (section.name, section.near, section.far) == ("1-2", "1", "2")


def test_cutting_a_line_in_two_changes_no_feature(load):
    whole, cut = (
        load_tree(),
        load(PAPER.replace('to = "end2"\nkm = 6', 'to = "x"\nkm = 1') + line("on", "x", "end2", 5)),
    )
    faults = draw_faults(whole, seed=0)[:40]
    faults = faults[faults.section == 1]
    assert features(cut, faults, [30], seed=0) == pytest.approx(features(whole, faults, [30], seed=0))


def test_the_data_set_has_570_of_each_type_spread_evenly_along_the_laterals():
    faults = draw_faults(load_tree(), seed=0)
    assert [np.sum(faults.kind == kind) for kind in TEN_FAULT_TYPES] == [570] * 10
    assert np.bincount(faults.section) / 5700 == pytest.approx([0, 0.4, 0.6], abs=0.02)
    assert np.quantile(np.log10(faults.r_fault), [0, 0.5, 1]) == pytest.approx([-1, 0.5, 2], abs=0.07)


def test_the_features_depend_on_the_seed_and_not_on_the_cores():
    tree = load_tree()
    faults = draw_faults(tree, seed=0)[:200]
    with using_cores(1):
        first, other = (features(tree, faults, [30], seed) for seed in (0, 1))
    with using_cores(3):
        assert np.array_equal(features(tree, faults, [30], seed=0), first)
    assert not np.array_equal(first, other)
