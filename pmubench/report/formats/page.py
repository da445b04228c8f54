"""The document as one HTML file that loads nothing and runs no script."""

from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pmubench.report.charts import FeederMap, Gains, Matrix
from pmubench.report.document import Document, Figure
from pmubench.report.plotting.map_targets import map_targets


def page(document: Document, links: Mapping[str, Mapping[str, str]], pictures: Mapping[str, bytes]) -> str:
    """`links` is as for `markdown`. `pictures` holds the figures by path; each SVG goes into the page."""
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    blocks = [(type(block).__name__, block) for block in document.blocks]
    environment.globals |= {"shape": _shape, "map_targets": map_targets}
    return template.render(title=document.title, blocks=blocks, links=links, pictures=pictures) + "\n"


def _shape(figure: Figure) -> str:
    """A "wide" figure scrolls sideways on a narrow screen, and two that are "half" share a row."""
    match figure.chart:
        case FeederMap():
            return "map"
        case Gains() | Matrix(is_small=False):
            return "wide"
        case _:
            return "half"
