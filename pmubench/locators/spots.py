"""Where a point on a line is: how far from the substation, on the feeder's drawing, and on the earth."""

from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder, Line
from pmubench.locators.located import Coordinates, Spot

if TYPE_CHECKING:
    from pyproj import Transformer

_MOST_SCALE_ERROR = 2.0  # between the lines' lengths on the earth and in the feeder's files
_AREA_MARGIN = 5.0  # degrees beyond the area for which a coordinate system is meant


class Surveyor:
    """Gives the `Spot` of any point of a feeder. `crs` is the system of its coordinates: "EPSG:32617"."""

    def __init__(self, feeder: Feeder, crs: str | None = None) -> None:
        self._feeder = feeder
        self._to_degrees = None if crs is None else _transformer(feeder, crs)

    def spot(self, line: Line, position: float) -> Spot:
        """`position` is 0 at the line's bus1 and 1 at its bus2, or NaN if it is not known."""
        length, reach = np.nan if line.metres is None else line.metres, self._metres_to_buses
        by_bus1 = reach.get(line.bus1, np.inf) + position * length
        by_bus2 = reach.get(line.bus2, np.inf) + (1 - position) * length
        return self._spot(min(by_bus1, by_bus2), self._xy(line, position))

    def bus_spot(self, bus: str) -> Spot:
        return self._spot(self._metres_to_buses.get(bus, np.inf), self._feeder.coordinates.get(bus))

    def _spot(self, metres: float, xy: Coordinates | None) -> Spot:
        lon_lat = self._to_degrees.transform(*xy) if xy and self._to_degrees else None
        return Spot(metres_from_substation=finite(metres), xy=xy, lon_lat=lon_lat)

    def _xy(self, line: Line, position: float) -> Coordinates | None:
        start, end = (self._feeder.coordinates.get(bus) for bus in (line.bus1, line.bus2))
        if start is None or end is None or not isfinite(position):
            return None
        return start[0] + position * (end[0] - start[0]), start[1] + position * (end[1] - start[1])

    @cached_property
    def _metres_to_buses(self) -> dict[str, float]:
        import networkx as nx

        from pmubench.feeder.topology import bus_graph

        return nx.single_source_dijkstra_path_length(
            bus_graph(self._feeder),
            self._feeder.substation,
            weight=lambda _, __, edge: finite(edge["metres"]),
        )


def finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def _transformer(feeder: Feeder, crs: str) -> "Transformer":
    """To longitude and latitude, if the feeder then lies where that system applies and has its true size."""
    from pyproj import CRS, Geod, Transformer
    from pyproj.exceptions import ProjError

    try:
        system = CRS.from_user_input(crs)
        transformer = Transformer.from_crs(system, "EPSG:4326", always_xy=True)
    except ProjError:
        raise InputError(
            f"Unknown coordinate system {crs!r}. Give a code such as EPSG:32617, or EPSG:4326 if the "
            "feeder's x and y are longitude and latitude."
        ) from None
    known = feeder.coordinates
    lines = [line for line in feeder.line_models.values() if line.bus1 in known and line.bus2 in known]
    if not lines:
        raise InputError(f"{feeder.name} has no bus coordinates. Add a Buscoords file, and start again.")
    ends = np.array([[known[line.bus1], known[line.bus2]] for line in lines])
    lon, lat = transformer.transform(ends[..., 0], ends[..., 1])
    drawing = f"The coordinates of {feeder.name} are not in {system.name}, and may be only a drawing's"
    west, south, east, north = system.area_of_use.bounds if system.area_of_use else (-180, -90, 180, 90)
    inside = (
        (abs(lon) <= 180) & (lat >= max(south - _AREA_MARGIN, -90)) & (lat <= min(north + _AREA_MARGIN, 90))
    )
    if west < east:  # otherwise the area crosses the date line
        inside &= (lon >= west - _AREA_MARGIN) & (lon <= east + _AREA_MARGIN)
    if inside.mean() < 0.9:
        raise InputError(f"{drawing}: they lie outside the area that it covers.")
    metres = np.array([line.metres for line in lines], float)
    spans = Geod(ellps="WGS84").inv(lon[:, 0], lat[:, 0], lon[:, 1], lat[:, 1])[2]
    if (measured := (metres > 0) & (spans > 0)).any():
        scale = float(np.median(spans[measured] / metres[measured]))
        if not 1 / _MOST_SCALE_ERROR < scale < _MOST_SCALE_ERROR:
            raise InputError(f"{drawing}: the lines would be {scale:,.3g} times as long as its files say.")
    return transformer
