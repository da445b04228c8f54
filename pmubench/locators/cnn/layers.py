"""The network of the FSNR paper's Table II."""

import torch
from torch import Tensor, nn

from pmubench.sensors import FRAMES
from pmubench.simulation import FAULT_TYPES

CHANNELS = 2 * FRAMES
POOLED = 8  # positions of the input that end in one

_HIDDEN = (512, 256)


def _convolution(inputs: int, outputs: int, activation: type[nn.Module]) -> list[nn.Module]:
    # A Conv1d written with height 1: only the 2-D layers have the faster channels-last kernels.
    return [nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1)), nn.BatchNorm2d(outputs), activation()]


def _stage(inputs: int, width: int, depth: int) -> nn.Sequential:
    layers = [
        layer for size in [inputs, *[width] * (depth - 1)] for layer in _convolution(size, width, nn.GELU)
    ]
    return nn.Sequential(*layers, nn.MaxPool2d((1, 2)))


class ConvNet(nn.Module):
    """One trunk, with a head for the line and a head for the type."""

    def __init__(self, length: int, lines: int, seed: int = 0) -> None:
        super().__init__()
        with torch.device("meta"):  # or the layers would draw their weights from torch's global generator
            self._lay_out(length, lines)
        self.to_empty(device="cpu")
        self._initialise(torch.Generator().manual_seed(seed))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _lay_out(self, length: int, lines: int) -> None:
        self.stages = nn.Sequential(
            nn.Sequential(*_convolution(CHANNELS, 128, nn.ReLU)),
            _stage(128, 128, 2),
            _stage(128, 256, 3),
            _stage(256, 512, 3),
        )
        self.dense = nn.ModuleList([nn.Linear(512 * (length // POOLED), _HIDDEN[0]), nn.Linear(*_HIDDEN)])
        self.fault_type = nn.Linear(_HIDDEN[1], len(FAULT_TYPES))
        self.location = nn.Linear(_HIDDEN[1], lines)

    @torch.no_grad()
    def _initialise(self, generator: torch.Generator) -> None:
        """As torch does by default."""
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.reset_parameters()
            elif isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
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


def input_length(pmus: int) -> int:
    """Six values a PMU, and six for the substation's currents."""
    return 6 * (pmus + 1)


def summary(pmus: int, lines: int) -> list[list[int]]:
    """For each row of Table II that has parameters: the length of its output, and how many it has."""
    network = ConvNet(input_length(pmus), lines).eval()
    rows = [*network.stages, *network.dense, network.fault_type, network.location]
    lengths = {}
    for row in rows:
        row.register_forward_hook(lambda row, _, output: lengths.update({row: output.shape[-1]}))
    network(torch.zeros(1, CHANNELS, input_length(pmus)))
    return [[lengths[row], sum(weights.numel() for weights in row.parameters())] for row in rows]
