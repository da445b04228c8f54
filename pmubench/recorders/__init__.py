"""Files as devices write them, to time-stamped phasors. Nothing here knows a feeder."""
