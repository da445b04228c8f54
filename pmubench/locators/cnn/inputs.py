"""From measurements to the network's (records, CHANNELS, length) input, and the paper's way of doing it."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from pmubench.locators.cnn.layers import input_length
from pmubench.sensors import FRAMES, Measurements
from pmubench.simulation import Faults

ROUND_OFF = 1e-9  # a spread this small beside a quantity's size carries nothing
FITTED_RECORDS = 60_000  # training faults come in random order, so the first ones are a fair sample


class Inputs(nn.Module, ABC):
    """A fixed transform: fitted once to training faults, held in buffers, and untouched by gradients."""

    def __init__(self, pmus: int, lines: int) -> None:
        super().__init__()
        self.length = input_length(pmus)

    @abstractmethod
    def read(self, measurements: Measurements) -> Tensor:
        """What the transform needs of each record. `forward` takes rows of this."""

    @abstractmethod
    def fit(self, records: Tensor, faults: Faults) -> None: ...


def reciprocal(spread: Tensor, size: Tensor | float = 1) -> Tensor:
    """1 / spread, or 0 for a quantity that does not vary."""
    return torch.where(spread > ROUND_OFF * size, 1 / spread, 0)


class FramesInput(Inputs):
    """Section III-D: the 30 frames are the channels. Each holds standardised real and imaginary parts."""

    mean: Tensor
    gain: Tensor

    def __init__(self, pmus: int, lines: int) -> None:
        super().__init__(pmus, lines)
        self.register_buffer("mean", torch.zeros(self.length))
        self.register_buffer("gain", torch.zeros(self.length))

    def read(self, measurements: Measurements) -> Tensor:
        halves = (measurements.before, measurements.during)
        frames = np.empty((len(measurements), 2, FRAMES, len(measurements.channels)), np.complex64)
        for index, half in enumerate(halves):  # a recording may have more frames, or fewer
            for frame in range(FRAMES):
                frames[:, index, frame] = half[:, frame * half.shape[1] // FRAMES]
        return torch.from_numpy(frames.view(np.float32)).flatten(1, 2)

    def fit(self, records: Tensor, faults: Faults) -> None:
        spread, self.mean = torch.std_mean(records[:FITTED_RECORDS], dim=(0, 1))
        self.gain = reciprocal(spread, self.mean.abs())

    def forward(self, records: Tensor) -> Tensor:
        return (records - self.mean) * self.gain
