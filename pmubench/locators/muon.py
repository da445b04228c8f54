"""The optimiser that trains the neural locators in a few epochs, and the schedule of its learning rate."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

Map = Callable[[Callable[[Tensor], None], Iterable[Tensor]], Iterable[None]]


def rate_share(done: float) -> float:
    """Of the full rate, when the share `done` of a training is over. It warms up, then falls to zero."""
    return min(0.1 + 30 * done, 1 - done)


class Muon(Optimizer):
    """Nesterov momentum whose every step is orthogonalised.

    torch's own takes no convolution kernels, and always computes in bfloat16, which most processors emulate.
    """

    def __init__(
        self, weights: list[nn.Parameter], precision: torch.dtype, each: Map, **settings: float
    ) -> None:
        super().__init__(weights, settings)
        self._precision, self._each = precision, each

    def step(self) -> None:  # type: ignore[override]
        largest_first = sorted(self.param_groups[0]["params"], key=Tensor.numel, reverse=True)
        list(self._each(self._update, largest_first))

    @torch.no_grad()
    def _update(self, weights: Tensor) -> None:
        assert weights.grad is not None
        settings, state = self.param_groups[0], self.state[weights]
        matrix, gradient = _as_matrix(weights), _as_matrix(weights.grad)
        if not state:
            state["velocity"] = torch.zeros_like(matrix)
        velocity = state["velocity"].lerp_(gradient, 1 - settings["momentum"])
        direction = gradient.lerp_(velocity, settings["momentum"]).to(self._precision)
        matrix.mul_(1 - settings["lr"] * settings["decay"])
        matrix.sub_(_orthogonalised(direction), alpha=settings["lr"])


def _as_matrix(weights: Tensor) -> Tensor:
    """A view with a row for each output. Kernels are stored channels-last."""
    return weights.movedim(1, -1).view(len(weights), -1)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring the singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
