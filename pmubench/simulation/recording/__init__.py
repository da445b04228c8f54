"""CSV recordings of time-stamped phasors."""

from pmubench.simulation.recording.reading import Recording, read_recording
from pmubench.simulation.recording.writing import write_recording

__all__ = ["Recording", "read_recording", "write_recording"]
