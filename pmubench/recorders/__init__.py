"""Files as devices write them, to time-stamped phasors. Nothing here knows a feeder."""

from pmubench.recorders.assembly import USE_A_MAP
from pmubench.recorders.channel_map import ChannelMap, read_channel_map
from pmubench.recorders.files import read_frames
from pmubench.recorders.frames import Channel, Frames
from pmubench.recorders.grouping import group_events
from pmubench.recorders.names import EXAMPLE, bus_named

__all__ = [
    "EXAMPLE",
    "USE_A_MAP",
    "Channel",
    "ChannelMap",
    "Frames",
    "bus_named",
    "group_events",
    "read_channel_map",
    "read_frames",
]
