"""The labels of a map, as matplotlib lays them out."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg

from cases.report import made_up
from pmubench.report.charts import FeederMap
from pmubench.report.plotting.feeder_map import feeder_map


def test_no_label_prints_over_another_on_a_crowded_map():
    drawing = made_up.drawing([f"pole{number}" for number in range(16)], [f"section{it}" for it in range(15)])
    sensors = ["pole0", *(f"recloser@{line.name}" for line in drawing.lines)]
    figure = feeder_map(FeederMap(drawing, sensors, groups=[]))
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = {text.get_text(): text.get_window_extent(renderer) for text in figure.axes[0].texts}
    assert boxes.keys() >= {line.name for line in drawing.lines}
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []
