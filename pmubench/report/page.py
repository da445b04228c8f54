"""The document as one HTML file that loads nothing and runs no script."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pmubench.report.charts import FeederMap, Gains, Matrix
from pmubench.report.document import Document, Figure


def page(document: Document, pictures: Mapping[str, bytes], formats: Sequence[str]) -> str:
    """`pictures` holds each figure in each of the `formats`, by its path. The SVG goes inside the page."""
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    blocks = [(type(block).__name__, block) for block in document.blocks]
    return (
        template.render(title=document.title, blocks=blocks, pictures=pictures, formats=formats, width=_width)
        + "\n"
    )


def _width(figure: Figure) -> str:
    """A "wide" figure scrolls sideways on a narrow screen, and two that are "half" share a row."""
    if isinstance(figure.chart, FeederMap | Matrix) and not figure.chart.is_small:
        return "wide"
    return "whole" if isinstance(figure.chart, FeederMap | Gains) else "half"
