"""The document as one HTML file that loads nothing and runs no script."""

from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pmubench.report.charts import FeederMap, Matrix
from pmubench.report.document import Document, Figure


def page(document: Document, pictures: Mapping[str, bytes]) -> str:
    """`pictures` holds the SVG of each figure, by name."""
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    blocks = [(type(block).__name__, block) for block in document.blocks]
    svg = {name: content.decode() for name, content in pictures.items()}
    return template.render(title=document.title, blocks=blocks, svg=svg, width=_width) + "\n"


def _width(figure: Figure) -> str:
    """A "wide" figure scrolls sideways on a narrow screen, and two that are "half" share a row."""
    if isinstance(figure.chart, FeederMap | Matrix) and not figure.chart.is_small:
        return "wide"
    return "whole" if isinstance(figure.chart, FeederMap) else "half"
