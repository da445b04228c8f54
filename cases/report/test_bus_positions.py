"""Where buses go on a map."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases.report import made_up
from pmubench.report.charts import FeederMap
from pmubench.report.document import Figure
from pmubench.report.plotting.bus_positions import has_geography, positions
from pmubench.report.plotting.pictures import picture
from pmubench.study.drawing import DrawnLine

GRID = {"s": (0, 0), "a": (10, 0), "b": (10, 10), "c": (20, 0), "d": (30, 0), "e": (10, 20)}


def joining(pairs):
    lines = [DrawnLine(name=f"{a}-{b}", bus1=str(a), bus2=str(b), phases="A", metres=None) for a, b in pairs]
    return made_up.drawing().model_copy(update={"substation": "0", "lines": lines})


def test_the_files_coordinates_are_used_and_a_missing_one_goes_between_its_neighbours():
    known = {bus: point for bus, point in GRID.items() if bus != "b"}
    assert positions(made_up.drawing(coordinates=known), []) == known | {
        "b": (50 / 3, 20 / 3)
    }  # of a, d and e


@pytest.mark.parametrize("coordinates", [{}, {"s": (1, 2)}, dict.fromkeys(GRID, (0, 0))])
def test_too_few_distinct_coordinates_give_way_to_the_topology(coordinates):
    drawing = made_up.drawing(coordinates=coordinates)
    assert not has_geography(drawing)
    assert len(set(positions(drawing, []).values())) == len(GRID)


@given(st.lists(st.integers(0, 99), min_size=1, max_size=30))
def test_no_two_lines_of_a_radial_feeder_cross(choices):
    pairs = [(choice % child, child) for child, choice in enumerate(choices, 1)]
    at = positions(joining(pairs), [])
    segments = [(at[str(parent)], at[str(child)]) for parent, child in pairs]
    assert len(set(at.values())) == len(pairs) + 1
    for (start, end), (other_start, other_end) in combinations(segments, 2):
        if start[0] == other_start[0]:
            assert (start[1] - other_start[1]) * (end[1] - other_end[1]) >= 0


@pytest.mark.parametrize(
    "pairs",
    [[(0, 1)], [(0, 1), (1, 2), (2, 0), (7, 8)], [(bus, bus + 1) for bus in range(3000)]],
    ids=["one line", "a loop and an island", "a long chain"],
)
def test_any_topology_can_be_drawn(pairs):
    drawing = joining(pairs)
    assert set(positions(drawing, ["0"])) == {str(bus) for pair in pairs for bus in pair}
    chart = FeederMap(drawing, ["0"], [], [(0, 0)] * len(pairs))
    assert b">no test fault<" in picture(Figure("map", "Map", chart), "svg")


def test_dead_ends_behind_service_transformers_are_left_off():
    drawing = made_up.drawing().model_copy(update={"links": [("e", "house"), ("d", "metered")]})
    assert set(positions(drawing, ["metered"])) == {*GRID, "metered"}
