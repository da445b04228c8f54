"""A chart as SVG or PDF bytes. They are cached, so a repeated report does not even load matplotlib."""

import io
import re
import warnings
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from pmubench.cache import cached_file
from pmubench.errors import one_line
from pmubench.report.charts import Chart, Curves, Gains, Intervals, Matrix
from pmubench.report.document import Figure

PictureFormat = Literal["svg", "pdf"]

_STYLE: dict[str, Any] = {
    "figure.constrained_layout.use": True,
    "font.family": "DejaVu Sans",  # comes with matplotlib, so the layout is the same everywhere
    "font.size": 9,
    "axes.edgecolor": "#888888",
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # a bus may be called $x$
    "svg.fonttype": "none",  # text stays text: small, and a browser can search it
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
_NO_METADATA = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
}
_FONTS = "DejaVu Sans,Verdana,Helvetica,Arial,sans-serif"


def picture(figure: Figure, format: PictureFormat) -> bytes:
    return cached_file(
        "figures",
        [figure.name, type(figure.chart).__name__, figure.chart, format, _matplotlib_version()],
        make=lambda scratch: _drawn(figure.chart, format, figure.name),
        write=Path.write_bytes,
        read=Path.read_bytes,
    )


@cache
def _matplotlib_version() -> str:
    return metadata.version("matplotlib")


def _drawn(chart: Chart, format: PictureFormat, name: str) -> bytes:
    from matplotlib import style

    from pmubench.report.plotting import plots
    from pmubench.report.plotting.feeder_map import feeder_map

    # The salt makes an SVG's ids repeatable, and distinct from those of the others on one page.
    with style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's browser has other fonts
        warnings.filterwarnings("ignore", "There are no gridspecs")  # a map places its own axes
        match chart:
            case Curves():
                drawn = plots.curves(chart)
            case Gains():
                drawn = plots.gains(chart)
            case Intervals():
                drawn = plots.intervals(chart)
            case Matrix():
                drawn = plots.matrix(chart)
            case _:
                drawn = feeder_map(chart)
        content = io.BytesIO()
        drawn.savefig(content, format=format, metadata=_NO_METADATA[format])
    return _compact(content.getvalue().decode()).encode() if format == "svg" else content.getvalue()


def _compact(svg: str) -> str:
    """About half the size, and fit to go inside HTML. Only tags are edited: text has its < and > escaped."""

    def compact_tag(tag: re.Match[str]) -> str:
        text = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag[0].split()))
        return re.sub(r"""(?<=<g) id="[^"]*"| transform="rotate\(-0 [^"]*"|; font-family: [^;"]*""", "", text)

    svg = re.sub(r"<[^>]*>", compact_tag, svg[svg.index("<svg") :])
    svg = one_line(re.sub(r">\s*\n\s*<", "><", svg).strip())
    return svg.replace("<svg ", f'<svg font-family="{_FONTS}" ', 1) + "\n"
