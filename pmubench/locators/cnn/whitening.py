"""Three ways to magnify small differences between faults. Each maps (records, columns) in double precision."""

import torch
from torch import Tensor, nn

from pmubench.locators.cnn.inputs import reciprocal

_KNOTS = 129
_SMALLEST_VARIANCE = 1e-13  # of the largest; below it lies round-off
_RECORDS_A_COLUMN = 10  # fewer give a covariance that fits the training faults alone
_CLUSTERING_STEPS = 10
_REWEIGHTINGS = 3


def _whitener(rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """The matrix that gives real or complex `rows` uncorrelated unit columns and turns them least (ZCA)."""
    gain = reciprocal(rows.abs().square().mean(0).sqrt())
    scaled = rows * gain if weights is None else rows * gain * weights[:, None]
    variances, axes = torch.linalg.eigh(scaled.mH @ scaled / len(rows))
    stretch = torch.where(variances > _SMALLEST_VARIANCE * variances[-1], variances.rsqrt(), 0)
    return gain[:, None] * (axes * stretch) @ axes.mH


def _sizes(rows: Tensor) -> Tensor:
    return rows.abs().square().mean(1).sqrt()


class Whitening(nn.Module):
    """Centred and whitened so that the median record has size 1. It gives zeros until it is fitted."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns, dtype=torch.float64))
        self.register_buffer("matrix", torch.zeros(columns, columns, dtype=torch.float64))

    def fit(self, rows: Tensor) -> None:
        self.mean = rows.mean(0)
        self.matrix = _whitener(rows - self.mean)
        self.matrix *= reciprocal(_sizes(self(rows)).median())

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.matrix


class Ranks(nn.Module):
    """Each value's rank, 0 to 1, among the training faults. A short line then spans as much as a long one."""

    knots: Tensor  # (columns, _KNOTS) quantiles

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(columns, _KNOTS, dtype=torch.float64))

    def fit(self, rows: Tensor) -> None:
        self.knots = rows.T.sort().values[:, torch.linspace(0, len(rows) - 1, _KNOTS).long()]

    def forward(self, rows: Tensor) -> Tensor:
        values = rows.T.contiguous()
        above = torch.searchsorted(self.knots, values).clamp(1, _KNOTS - 1)
        low, high = self.knots.gather(1, above - 1), self.knots.gather(1, above)
        share = ((values - low) / (high - low)).nan_to_num().clamp(0, 1)
        between = torch.where(self.knots[:, -1:] - self.knots[:, :1] > 1e-9, (above - 1 + share) / (_KNOTS - 1), 0.5)
        return between.T


class Regions(nn.Module):
    """A complex whitening for each cluster of training faults.

    Faults in one region of a feeder nearly share a subspace, whatever their type and resistance, so its
    whitening magnifies the few metres that separate its lines. The clusters are found without labels.
    """

    matrices: Tensor  # (columns, regions, columns, real/imaginary)

    def __init__(self, columns: int, regions: int) -> None:
        super().__init__()
        self.register_buffer("matrices", torch.zeros(columns, regions, columns, 2, dtype=torch.float64))

    def fit(self, rows: Tensor, coordinates: Tensor) -> None:
        columns, regions = self.matrices.shape[:2]
        distances = _cluster_distances(coordinates, regions)
        sizes = distances.argmin(1).bincount(minlength=regions).clamp(min=_RECORDS_A_COLUMN * columns)
        for region in range(regions):
            outside = distances[:, region] - distances.amin(1)
            members = rows[outside.argsort(stable=True)[: sizes[region]]]
            matrix = _whitener(members)
            for _ in range(_REWEIGHTINGS - 1):  # Tyler's weights keep a few stray faults from setting the scale
                matrix = _whitener(members, reciprocal(_sizes(members @ matrix)))
            matrix *= reciprocal(_sizes(members @ matrix).median())
            self.matrices[:, region] = torch.view_as_real(matrix)

    def forward(self, rows: Tensor) -> Tensor:
        """(records, regions x columns) complex."""
        return rows @ torch.view_as_complex(self.matrices).flatten(1)


def _cluster_distances(points: Tensor, clusters: int) -> Tensor:
    """(points, clusters) distances to the centres of k-means, started from the first points."""
    centres = points[torch.arange(clusters) % len(points)]
    for _ in range(_CLUSTERING_STEPS):
        nearest = torch.cdist(points, centres).argmin(1)
        centres = centres.scatter_reduce(0, nearest[:, None].expand_as(points), points, "mean", include_self=False)
    return torch.cdist(points, centres)
