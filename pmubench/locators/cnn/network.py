"""The network of the FSNR paper's Table II."""

import torch
from torch import Tensor, nn

from pmubench.simulation import FAULT_TYPES
from pmubench.simulation.measurements import FRAMES

CHANNELS = 2 * FRAMES
_HIDDEN = (512, 256)


def _convolution(inputs: int, outputs: int, activation: type[nn.Module]) -> list[nn.Module]:
    # A Conv1d written with height 1: only the 2-D layers have the faster channels-last kernels.
    return [nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1)), nn.BatchNorm2d(outputs), activation()]


def _stage(inputs: int, width: int, depth: int) -> nn.Sequential:
    layers = [layer for size in [inputs, *[width] * (depth - 1)] for layer in _convolution(size, width, nn.GELU)]
    return nn.Sequential(*layers, nn.MaxPool2d((1, 2)))


class Network(nn.Module):
    """`length` is 6 values a PMU plus the substation's 6 for current."""

    def __init__(self, length: int, lines: int) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            nn.Sequential(*_convolution(CHANNELS, 128, nn.ReLU)),
            _stage(128, 128, 2),
            _stage(128, 256, 3),
            _stage(256, 512, 3),
        )
        self.dense = nn.ModuleList([nn.Linear(512 * (length // 8), _HIDDEN[0]), nn.Linear(*_HIDDEN)])
        self.fault_type = nn.Linear(_HIDDEN[1], len(FAULT_TYPES))
        self.location = nn.Linear(_HIDDEN[1], lines)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def initialise(self, seed: int) -> None:
        """torch's default weights, from a generator that no other thread draws from."""
        generator = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                bound = layer.weight[0].numel() ** -0.5
                layer.weight.uniform_(-bound, bound, generator=generator)
                layer.bias.uniform_(-bound, bound, generator=generator)

    def forward(
        self, inputs: Tensor, dropout: float = 0, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """(records, CHANNELS, length) to the logits of the line and of the type.

        Dropout draws from `generator`, since torch's global one would tie the result to the threads' order.
        """
        hidden = self.stages(inputs[:, :, None].contiguous(memory_format=torch.channels_last)).flatten(1)
        for layer in self.dense:
            hidden = nn.functional.gelu(layer(hidden))
            if dropout:
                hidden = hidden * torch.empty_like(hidden).bernoulli_(1 - dropout, generator=generator)
                hidden = hidden / (1 - dropout)
        with torch.autocast(hidden.device.type, enabled=False):  # bfloat16 logits would tie
            return self.location(hidden.float()), self.fault_type(hidden.float())

    def parameter_counts(self) -> list[int]:
        """One for each row of Table II that has parameters, in its order."""
        rows = [*self.stages, *self.dense, self.fault_type, self.location]
        return [sum(weights.numel() for weights in row.parameters()) for row in rows]
