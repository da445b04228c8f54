"""The kinds of sensor, the channels that they give and their order, their errors, and what they report."""

from pmubench.sensors.kinds import Group, Quantity, Sensor, sensor_named
from pmubench.sensors.layout import SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Layout
from pmubench.sensors.measurements import FRAMES, Measurements

__all__ = [
    "FRAMES",
    "SUBSTATION_CURRENTS",
    "SUBSTATION_VOLTAGES",
    "Group",
    "Layout",
    "Measurements",
    "Quantity",
    "Sensor",
    "sensor_named",
]
