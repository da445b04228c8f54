"""Standing in for a missing PMU, since the network has no input for "unknown"."""

import numpy as np
import torch
from torch import Tensor, nn

from pmubench.locators.cnn.inputs import FITTED_RECORDS, reciprocal
from pmubench.sensors import Measurements

_RIDGE = 1e-10


class Imputation(nn.Module):
    """Linear regression of the missing phasors on the others, over the training faults."""

    mean: Tensor  # (before/during x channels, real/imaginary)
    covariance: Tensor  # (before/during x channels, the same, real/imaginary)

    def __init__(self, pmus: int) -> None:
        super().__init__()
        columns = 2 * 3 * (pmus + 1)
        self.register_buffer("mean", torch.zeros(columns, 2, dtype=torch.float64))
        self.register_buffer("covariance", torch.zeros(columns, columns, 2, dtype=torch.float64))

    def fit(self, measurements: Measurements) -> None:
        rows = torch.tensor(measurements.phasors[:FITTED_RECORDS]).flatten(1)
        centred = rows - rows.mean(0)
        self.mean = torch.view_as_real(rows.mean(0))
        self.covariance = torch.view_as_real(centred.mH @ centred / len(rows))

    def filled(self, measurements: Measurements) -> Measurements:
        """Unchanged if nothing is missing. Otherwise each record has one frame before and one during."""
        missing = ~np.isfinite(measurements.phasors).reshape(len(measurements), -1)
        if not missing.any():
            return measurements
        mean, covariance = torch.view_as_complex(self.mean), torch.view_as_complex(self.covariance)
        gain = reciprocal(covariance.diagonal().real.sqrt(), mean.abs())
        correlation = gain[:, None] * covariance * gain + _RIDGE * torch.eye(len(mean), dtype=torch.float64)
        rows = torch.tensor(measurements.phasors).flatten(1)
        patterns, pattern_of = np.unique(missing, axis=0, return_inverse=True)
        for number, lost in enumerate(torch.from_numpy(patterns)):
            records, kept = torch.from_numpy(pattern_of == number), ~lost
            weights = torch.linalg.solve(
                correlation[kept][:, kept], (gain[:, None] * covariance)[kept][:, lost]
            )
            estimates = mean[lost] + ((rows[records] - mean) * gain)[:, kept] @ weights
            rows[records[:, None] & lost] = estimates.flatten()
        phasors = rows.numpy().reshape(len(rows), 2, 1, -1)
        return Measurements.of(measurements.layout, phasors[:, 0], phasors[:, 1])
