"""Weighs records: each is corrected and whitened by its neighbourhood, and then fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from threadpoolctl import threadpool_limits

from pmubench.locators.model_based.beliefs import Prior
from pmubench.locators.model_based.evidence import Candidates, Posterior, weigh
from pmubench.locators.model_based.fitting import LINE, POSITION, R_FAULT, R_GROUND, TYPE
from pmubench.locators.model_based.nominal_model import NominalModel
from pmubench.locators.model_based.residuals import Residuals, TrainingFaults, real
from pmubench.locators.model_based.signature import Signatures
from pmubench.simulation import Faults
from pmubench.workers import in_threads

_KEPT_BASIS_BYTES = 2**26  # each set of fault types keeps a copy of the basis, which grows with the feeder
_KEPT_TABLE_BYTES = 2**26  # each set of channels keeps about twice the bytes of the training faults' changes


@dataclass(frozen=True, eq=False)
class Weighed:
    posterior: Posterior
    unexplained: np.ndarray  # (records,) the share of the change that the best fit and noise leave
    left: np.ndarray  # (records, channels) what the best fit leaves of each channel, as a share of the change


class Weigher:
    """Holds the training faults, and the neighbourhoods for the sets of channels that it has met."""

    def __init__(
        self, model: NominalModel, prior: Prior, table: TrainingFaults, is_current: np.ndarray
    ) -> None:
        self.model, self.prior, self.table, self._is_current = model, prior, table, is_current
        self.centres = np.zeros(0, np.int64)  # the training faults around which the neighbourhoods lie
        self._by_channels: dict[bytes, Residuals] = {}
        # Currents are weighted to count as much as the voltages' sag.
        size = np.abs(table.change)
        sag, siemens = (float(np.median(size[:, part].max(axis=1))) for part in (~is_current, is_current))
        self._weights = np.where(is_current, max(sag, 0.05) / siemens, 1.0)

    def choose_centres(self, rng: np.random.Generator) -> None:
        with threadpool_limits(1):
            self.centres = self._residuals_for(np.ones(len(self._weights), bool)).choose_centres(rng)

    def weigh(self, seen: Signatures) -> Weighed:
        """A record that is quiet or has no channel gets no evidence, and an infinite misfit."""
        posterior = Posterior.blank(len(seen), len(self.prior.pairs))
        weighed = Weighed(posterior, np.full(len(seen), np.inf), np.zeros(seen.change.shape))
        present = np.isfinite(seen.change) & ~seen.quiet[:, None]
        with threadpool_limits(1):
            for rows in _groups(np.packbits(present, axis=1)):
                if present[rows[0]].any():
                    self._weigh_alike(seen[rows], self._residuals_for(present[rows[0]]), weighed, rows)
        return weighed

    def _residuals_for(self, present: np.ndarray) -> Residuals:
        key = present.tobytes()
        if key not in self._by_channels:
            # Once there are too many, the latest makes room. The first is usually of all channels.
            if len(self._by_channels) > max(1, _KEPT_TABLE_BYTES // self.table.change.nbytes):
                self._by_channels.popitem()
            self._by_channels[key] = Residuals(
                self.table, self.model, self._weights, self._is_current, present
            )
        return self._by_channels[key]

    def _weigh_alike(
        self, seen: Signatures, residuals: Residuals, weighed: Weighed, rows: np.ndarray
    ) -> None:
        """Fill `rows` of `weighed`, for records that have the same channels."""
        shapes, model = residuals.shapes(seen), self.model
        responses = model.responses[..., residuals.present] * residuals.weights
        basis = np.stack([real(responses), real(1j * responses)], axis=3).reshape(len(responses), 12, -1)
        centres, inputs = residuals.nearest(shapes, self.centres), residuals.inputs(shapes)
        corrected, noise = np.empty_like(shapes.unit), seen.noise / np.abs(shapes.scale)
        drives = np.pad(shapes.source_change, ((0, 0), (1, 0)), constant_values=1) / shapes.scale[:, None]

        @lru_cache(1 + _KEPT_BASIS_BYTES // basis.nbytes)
        def lines_with(fault_types: bytes) -> Candidates:
            possible = (self.prior.pairs > 0) & np.frombuffer(fault_types, bool)
            labels = np.flatnonzero(possible.any(axis=1))
            flat = basis[labels].reshape(-1, basis.shape[2])
            return Candidates(labels, flat, model.volts[labels], model.ohms[labels], possible[labels])

        def weigh_around(records: np.ndarray) -> None:
            around = residuals.neighbourhood(centres[records[0]])
            corrected[records] = shapes.unit[records] - around.expected(inputs[records])
            lines = lines_with(around.fault_types.tobytes())
            turned = (lines.basis @ around.axes).reshape(len(lines.labels), 12, -1)
            for spreads, alike in around.spreads(noise[records]):
                at, whitened = records[alike], lines._replace(basis=turned / spreads)
                weigh(
                    corrected[at] @ around.axes / spreads,
                    drives[at],
                    whitened,
                    self.prior,
                    weighed.posterior,
                    rows[at],
                )

        in_threads(weigh_around, _groups(centres[:, None]))
        own = model.change(_faults(weighed.posterior.best[rows]), shapes.source_change)
        own -= shapes.source_change @ model.source_responses.T
        left = np.abs(
            corrected.view(complex) - own[:, residuals.present] * residuals.weights / shapes.scale[:, None]
        )
        weighed.left[np.ix_(rows, residuals.present)] = left
        weighed.unexplained[rows] = np.sqrt(
            np.maximum(np.square(left).sum(axis=1) - 3 * left.shape[1] * noise**2, 0)
        )


def _faults(fits: np.ndarray) -> Faults:
    line, fault_type = fits[:, [LINE, TYPE]].astype(np.int64).T
    return Faults(line, fault_type, *np.nan_to_num(fits[:, [POSITION, R_FAULT, R_GROUND]]).T)


def _groups(keys: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of a matrix, grouped by equal content."""
    order = np.lexsort(keys.T)
    if len(order):
        yield from np.split(order, 1 + np.flatnonzero((keys[order[1:]] != keys[order[:-1]]).any(axis=1)))
