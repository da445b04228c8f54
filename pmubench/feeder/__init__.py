"""Feeders: the record, and reading one from OpenDSS files. Importing this does not load OpenDSS."""

from pmubench.feeder.loading import BUNDLED, load_feeder, master_file
from pmubench.feeder.record import GROUND, Feeder, Line, Network

__all__ = ["BUNDLED", "GROUND", "Feeder", "Line", "Network", "load_feeder", "master_file"]
