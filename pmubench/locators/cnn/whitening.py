"""Fitted maps that magnify small differences between faults. Each takes (records, columns)."""

from collections.abc import Iterable
from warnings import catch_warnings

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from pmubench.locators.cnn.inputs import reciprocal

_KNOTS = 129
_SMALLEST_VARIANCE = 1e-13  # of the largest; below it lies round-off
_RECORDS_A_COLUMN = 10  # fewer give a covariance that fits the training faults alone
_CLUSTERING_STEPS = 10
_REWEIGHTINGS = 3
_RIDGE, _LEAST_RIDGE = 0.2, 1e-4  # the first grows with the columns a record, against overfitting


def _whitener(rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """The matrix that gives real or complex `rows` uncorrelated unit columns and turns them least (ZCA)."""
    gain = reciprocal(rows.abs().square().mean(0).sqrt())
    scaled = rows * gain if weights is None else rows * gain * weights[:, None]
    variances, axes = torch.linalg.eigh(scaled.mH @ scaled / len(rows))
    stretch = torch.where(variances > _SMALLEST_VARIANCE * variances[-1], variances.rsqrt(), 0)
    return gain[:, None] * (axes * stretch) @ axes.mH


def sizes(rows: Tensor) -> Tensor:
    """Each row's root mean square."""
    return rows.abs().square().mean(1).sqrt()


class Whitening(nn.Module):
    """Centred and whitened so that the median record has size 1. It gives zeros until it is fitted.

    Rows may end in `given` more columns. What those explain linearly is taken out of the others first.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, columns: int, given: int = 0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns + given, dtype=torch.float64))
        self.register_buffer("matrix", torch.zeros(columns + given, columns, dtype=torch.float64))

    def fit(self, rows: Tensor) -> None:
        self.mean = rows.mean(0)
        centred, columns = rows - self.mean, self.matrix.shape[1]
        unexplained = torch.eye(*self.matrix.shape, dtype=torch.float64)
        if (given := centred[:, columns:]).numel():
            whitener = _whitener(given)
            unexplained[columns:] = -whitener @ (given @ whitener).T @ centred[:, :columns] / len(rows)
        self.matrix = unexplained @ _whitener(centred @ unexplained)
        self.matrix *= reciprocal(sizes(self(rows)).median())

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
        between = torch.where(
            self.knots[:, -1:] - self.knots[:, :1] > 1e-9, (above - 1 + share) / (_KNOTS - 1), 0.5
        )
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
        counts = distances.argmin(1).bincount(minlength=regions).clamp(min=_RECORDS_A_COLUMN * columns)
        for region in range(regions):
            outside = distances[:, region] - distances.amin(1)
            members = rows[outside.argsort(stable=True)[: counts[region]]]
            matrix = _whitener(members)
            # Tyler's weights keep a few stray faults from setting the scale.
            for _ in range(_REWEIGHTINGS - 1):
                matrix = _whitener(members, reciprocal(sizes(members @ matrix)))
            matrix *= reciprocal(sizes(members @ matrix).median())
            self.matrices[:, region] = torch.view_as_real(matrix)

    def forward(self, rows: Tensor) -> Tensor:
        """(records, regions x columns) complex."""
        return rows @ torch.view_as_complex(self.matrices).flatten(1)


class Discriminants(nn.Module):
    """Fisher's linear discriminants: where the classes lie furthest apart, at unit variance."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, columns: int, kept: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("matrix", torch.zeros(columns, kept))

    def fit(self, chunks: Iterable[Tensor], labels: Tensor, chunk_size: int) -> None:
        columns, kept = self.matrix.shape
        shares = labels.bincount().double()[:, None] / len(labels)
        moments = torch.zeros(columns, columns, dtype=torch.float64)
        sums = torch.zeros(len(shares), columns, dtype=torch.float64)
        for rows, own in zip(chunks, labels.split(chunk_size), strict=True):
            moments += rows.T @ rows / len(labels)
            sums.index_add_(0, own, rows.double() / len(labels))
        mean = sums.sum(0)
        between = (sums - shares * mean) * reciprocal(shares.sqrt())  # (classes, columns)
        total = moments - mean.outer(mean)
        total.diagonal().add_(max(_LEAST_RIDGE, _RIDGE * (columns / len(labels)) ** 2))
        root = torch.linalg.cholesky(total)
        axes, spreads, _ = torch.linalg.svd(
            torch.linalg.solve_triangular(root, between.T, upper=False), False
        )
        axes = (axes * (spreads > 1e-6))[:, :kept]
        self.mean = mean.float()
        self.matrix[:, : axes.shape[1]] = torch.linalg.solve_triangular(root.T, axes, upper=True)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.matrix


def _cluster_distances(points: Tensor, clusters: int) -> Tensor:
    """(points, clusters) distances to the centres of k-means, started from the first points."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    first = points[torch.arange(clusters) % len(points)].numpy()
    # One thread adds in one order. The warning is of fewer distinct points than clusters, which does no harm.
    with threadpool_limits(1), catch_warnings(action="ignore", category=ConvergenceWarning):
        rows = np.vstack([points.numpy(), first[len(points) :]])
        found = KMeans(clusters, init=first, n_init=1, max_iter=_CLUSTERING_STEPS, tol=0).fit(rows)
    centres = torch.from_numpy(found.cluster_centers_)
    return torch.cdist(points, centres)
