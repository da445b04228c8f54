"""Feeders: the record, and reading one from OpenDSS files. Importing this does not load OpenDSS."""

from pmubench.feeder.loading import BUNDLED, load_feeder, master_file, switched
from pmubench.feeder.record import GROUND, Feeder, Line, Network, ProtectiveDevice

__all__ = [
    "BUNDLED",
    "GROUND",
    "Feeder",
    "Line",
    "Network",
    "ProtectiveDevice",
    "load_feeder",
    "master_file",
    "switched",
]
