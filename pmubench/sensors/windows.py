"""The windows through which devices see a phasor, and so how much of a frame lies in a fault.

Times are counted in frames, and a frame's stamp is the middle of its window.
"""

from dataclasses import dataclass

import numpy as np

_STEPS = 1024  # across a window
# The M-class reference filter of IEEE C37.118.1 at 60 frames a second. Both scale with the rate.
_M_CLASS_FRAMES = 10.25  # its length
_M_CLASS_CUTOFF = 2 * 8.19 / 60  # cycles of a modulation in one frame


@dataclass(frozen=True, eq=False)
class Window:
    reach: float  # half its length
    weights: np.ndarray  # (_STEPS,) across it; they sum to 1

    @classmethod
    def named(cls, name: str, cycles_a_frame: float) -> "Window":
        """Class "P" is a triangle of two cycles, "M" a long low-pass filter, and "relay" one cycle."""
        across = (np.arange(_STEPS) + 0.5) / _STEPS * 2 - 1
        low_pass = np.hamming(_STEPS) * np.sinc(_M_CLASS_CUTOFF * _M_CLASS_FRAMES * across)
        reach, weights = {
            "P": (1 / cycles_a_frame, 1 - np.abs(across)),
            "M": (_M_CLASS_FRAMES / 2, low_pass),
            "relay": (0.5 / cycles_a_frame, np.ones(_STEPS)),
        }[name]
        return cls(reach, weights / weights.sum())

    def step(self, since: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much of a step a frame shows `since` it happened, and how fast that grows."""
        place = np.clip((since / self.reach + 1) * (_STEPS / 2), -1, _STEPS)
        index = (place + 1).astype(np.intp)
        weights = np.concatenate([[0], self.weights, [0]])
        slope = weights[index]
        return weights.cumsum()[index] - slope * (index - place), slope * (_STEPS / 2 / self.reach)

    def shares(self, start: np.ndarray, stop: np.ndarray, frames: int) -> np.ndarray:
        """(records, frames) how much each frame shows of a fault that lasts from `start` to `stop`."""
        stamps = np.arange(frames)
        return self.step(stamps - start[:, None])[0] - self.step(stamps - stop[:, None])[0]
