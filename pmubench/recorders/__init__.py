"""Files as devices write them, to time-stamped phasors. Nothing here knows a feeder."""

from pmubench.recorders.channel_map import ChannelMap, read_channel_map
from pmubench.recorders.files import group_events, read_frames
from pmubench.recorders.frames import Channel, Frames
from pmubench.recorders.headings import EXAMPLE, bus_named

__all__ = [
    "EXAMPLE",
    "Channel",
    "ChannelMap",
    "Frames",
    "bus_named",
    "group_events",
    "read_channel_map",
    "read_frames",
]
