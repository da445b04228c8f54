"""From a recording's frames to records, and from a simulated fault to a recording.

`matching` finds the sensors' channels, `shots` the times of fault current, `stages` the frames that show each
state, and `sequences` which of them are one fault. `contradictions` compares the result with the model.
"""

from pmubench.simulation.recording.reading import RecordedStage, Recording, read_recording
from pmubench.simulation.recording.sequences import SeenFault, find_faults
from pmubench.simulation.recording.shots import RECLOSE_SECONDS
from pmubench.simulation.recording.writing import write_recording

__all__ = [
    "RECLOSE_SECONDS",
    "RecordedStage",
    "Recording",
    "SeenFault",
    "find_faults",
    "read_recording",
    "write_recording",
]
