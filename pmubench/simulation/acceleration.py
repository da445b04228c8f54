"""Anderson acceleration of a fixed-point iteration, in each lane apart."""

import numpy as np

from pmubench.compiling import compiled
from pmubench.simulation.fault_lanes import Lanes, inner, load, reciprocal, spread, square_root, store


@compiled
def copy(target: np.ndarray, source: np.ndarray) -> None:
    for row in range(len(target)):
        store(target, row, load(source, row))


@compiled
def add(target: np.ndarray, factor: Lanes, source: np.ndarray) -> None:
    for row in range(len(target)):
        store(target, row, load(target, row) + factor * load(source, row))


@compiled
def _overlap(first: np.ndarray, second: np.ndarray) -> Lanes:
    total = spread(0.0)
    for row in range(len(first)):
        total = total + inner(load(first, row), load(second, row))
    return total


@compiled
def _note_step(difference: np.ndarray, last: np.ndarray, present: np.ndarray) -> None:
    for row in range(len(present)):
        store(difference, row, load(present, row) - load(last, row))
        store(last, row, load(present, row))


@compiled
def _orthonormalise(images: np.ndarray, residuals: np.ndarray, newest: int) -> None:
    """Gram-Schmidt on the newest residual, with the same operations on its image."""
    image, residual = images[newest], residuals[newest]
    for step in range(newest):
        overlap = 0 - _overlap(residuals[step], residual)
        add(residual, overlap, residuals[step])
        add(image, overlap, images[step])
    scale = reciprocal(square_root(_overlap(residual, residual)))
    for row in range(len(image)):
        store(residual, row, scale * load(residual, row))
        store(image, row, scale * load(image, row))


@compiled
def accelerate(image: np.ndarray, residual: np.ndarray, history: np.ndarray, iteration: int) -> None:
    """Improve `image`, the map's latest value, by the combination of earlier steps with the least residual.

    `history` is (image/residual, steps, rows): the differences between steps, and in its last place the step
    before this one. A full history starts afresh. Weights are real, because loads are not complex-linear.
    """
    images, residuals, last = history[0], history[1], history.shape[1] - 1
    newest = (iteration - 1) % last
    _note_step(images[newest], images[last], image)
    _note_step(residuals[newest], residuals[last], residual)
    if iteration:
        _orthonormalise(images, residuals, newest)
        for step in range(newest + 1):
            add(image, 0 - _overlap(residuals[step], residual), images[step])
