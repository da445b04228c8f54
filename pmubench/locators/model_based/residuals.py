"""What the linear network model misses, learnt from the training faults that look most like a record.

Loads leave their constant-power range as voltage sags, taps and line impedances differ from the model's,
and PMUs err. Among similar faults the resulting residual is close to Gaussian, with a mean that follows
the record. Each `Neighbourhood` holds one such Gaussian. Leaving channels out of it is exact, so the
same training residuals serve whichever PMUs report.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement, product

import numpy as np
from scipy.linalg import solve_triangular

from pmubench.locators.model_based.signature import Signatures
from pmubench.simulation import FAULT_TYPES

# Chosen on validation faults of both bundled feeders; accuracy is flat around each.
_NEIGHBOURS_A_DIMENSION = 10
_FEWEST_NEIGHBOURS = 300
_OVERLAP = 5  # each training fault belongs to about this many neighbourhoods
_MOST_NEIGHBOURHOODS = 1000  # beyond, they grow instead, which keeps training linear in the faults
_KEY_WHITENING = 0.3  # exponent: lifts the weak directions that tell where a fault is, not how severe
_SEVERITY_WEIGHT = 0.3
_LINEAR, _QUADRATIC, _CROSSED, _CONTEXT = 5, 4, 3, 24  # principal components among the regressors
_REACH = 5.0  # standard deviations, beyond which the regression is not extrapolated
_LEAST_ERROR = 1e-5  # of a record's size; a narrower Gaussian leaves valleys that the fit cannot follow
_LLOYD_ROUNDS = 6


def real(values: np.ndarray) -> np.ndarray:
    """Complex (..., n) as real (..., 2 n)."""
    return np.ascontiguousarray(values, complex).view(np.float64)


@dataclass(frozen=True, eq=False)
class Table:
    """The training faults. Complex arrays are (faults, channels)."""

    change: np.ndarray
    context: np.ndarray
    residual: np.ndarray  # `change` less the model's
    noise: np.ndarray
    fault_type: np.ndarray


@dataclass(frozen=True, eq=False)
class Shapes:
    """Records as the neighbourhoods see them."""

    scale: np.ndarray  # (records,) complex: the change's size, and the angle of the fault current
    unit: np.ndarray  # (records, 2 x channels) the change over its scale
    severity: np.ndarray  # (records, 2) the scale's logarithm, weighted
    context: np.ndarray  # (records, 2 x channels)


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components, each divided by its variance to some power."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, count: int, power: float = 0.5, floor: float = 1e-9) -> "Components":
        variances, axes = np.linalg.eigh(np.cov(values.T))
        largest = max(variances[-1], _LEAST_ERROR**2)
        shares = np.maximum(variances, 0) / largest + floor
        scaled = axes / shares**power / (np.sqrt(largest) if power == 0.5 else 1)
        return cls(values.mean(axis=0), scaled[:, ::-1][:, :count].copy())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) @ self.axes


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    components: Components
    coefficients: np.ndarray  # (regressors, 2 x channels)
    covariance: np.ndarray  # (2 x channels,) * 2 of what the regression leaves
    noise: float  # the training faults' noise over their scale, which `covariance` includes
    noise_shape: np.ndarray  # (2 x channels,) each channel's share of the variance that noise causes
    fault_types: np.ndarray  # (types,) whether any of its faults has that type

    def expected(self, inputs: np.ndarray) -> np.ndarray:
        """The residual of each of these rows of `Residuals.inputs`."""
        return _regressors(self.components, inputs) @ self.coefficients

    def whitenings(self, noise: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Matrices that make rows of residuals standard normal, each with the records that it serves.

        Records whose `noise` over scale exceeds the training faults' get a wider Gaussian, in steps of two.
        """
        noisy = noise > 2 * self.noise + 1e-9
        count = np.count_nonzero(noisy)
        if count < len(noisy):
            yield self._whitening, ~noisy
        if count:
            steps = 2 ** np.round(np.log2(noise + 1e-12))
            for step in np.unique(steps[noisy]):
                excess = np.diag((step**2 - self.noise**2) * self.noise_shape)
                yield _whitening(self.covariance + excess), noisy & (steps == step)

    @cached_property
    def _whitening(self) -> np.ndarray:
        return _whitening(self.covariance)


class Residuals:
    """The neighbourhoods for one set of reporting channels. Each is worked out when first needed."""

    def __init__(
        self, table: Table, weights: np.ndarray, is_current: np.ndarray, present: np.ndarray
    ) -> None:
        self.present = present
        self._table, self._weights, self._is_current = table, weights[present], is_current[present]
        self._training = training = self.shapes(table)
        self._residual = real(table.residual[:, present] * self._weights / training.scale[:, None])
        self._context = Components.of(training.context, _CONTEXT)
        self._key = Components.of(training.unit, training.unit.shape[1], _KEY_WHITENING, floor=1e-4)
        self._keys = self._keys_of(training)
        self._squares = np.square(self._keys).sum(axis=1)
        spread = _OVERLAP * len(self._keys) // _MOST_NEIGHBOURHOODS
        wanted = max(_FEWEST_NEIGHBOURS, _NEIGHBOURS_A_DIMENSION * training.unit.shape[1], spread)
        self._size = min(wanted, len(self._keys))
        self._built: dict[int, Neighbourhood] = {}

    def shapes(self, records: Table | Signatures) -> Shapes:
        change = records.change[:, self.present] * self._weights
        driving = change[:, self._is_current] if self._is_current.any() else -change
        angle = np.angle((driving * np.abs(driving)).sum(axis=1))
        logarithm = np.log(np.linalg.norm(change, axis=1) + 1e-30) + 1j * angle
        scale = np.exp(logarithm)
        context = real(records.context[:, self.present] * self._weights)
        return Shapes(
            scale, real(change / scale[:, None]), _SEVERITY_WEIGHT * real(logarithm[:, None]), context
        )

    def choose_centres(self, rng: np.random.Generator) -> np.ndarray:
        """Training faults spread as k-means spreads its centres, by their rows."""
        count = max(1, _OVERLAP * len(self._keys) // self._size)
        sample = rng.permutation(len(self._keys))[: 30 * count]
        keys = self._keys[sample]
        centres = keys[:count].copy()
        for _ in range(_LLOYD_ROUNDS):
            member = _nearest(keys, centres)
            sums, members = np.zeros_like(centres), np.bincount(member, minlength=count)[:, None]
            np.add.at(sums, member, keys)
            np.divide(sums, members, out=centres, where=members > 0, casting="unsafe")
        return np.unique(sample[_nearest(centres, keys)])

    def nearest(self, shapes: Shapes, centres: np.ndarray) -> np.ndarray:
        """(records,) the centre of each record's neighbourhood."""
        return centres[_nearest(self._keys_of(shapes), self._keys[centres])]

    def inputs(self, shapes: Shapes, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(records, columns): the shape with its severity, then the context's principal components."""
        return np.hstack([shapes.unit[rows], shapes.severity[rows], self._context(shapes.context[rows])])

    def neighbourhood(self, centre: int) -> Neighbourhood:
        if centre not in self._built:
            distances = self._squares - 2 * (self._keys @ self._keys[centre])
            self._built[centre] = self._learn(
                np.sort(np.argpartition(distances, self._size - 1)[: self._size])
            )
        return self._built[centre]

    def _learn(self, rows: np.ndarray) -> Neighbourhood:
        inputs = self.inputs(self._training, rows)
        components = Components.of(inputs[:, : -self._context.axes.shape[1]], _LINEAR)
        regressors = _regressors(components, inputs)
        solver = np.linalg.inv(regressors.T @ regressors + np.eye(regressors.shape[1])) @ regressors.T
        coefficients = solver @ self._residual[rows]
        # Leave-one-out residuals: a new record is as far off as these, not as the fitted ones.
        leverage = np.einsum("ij,ji->i", regressors, solver)[:, None]
        left = (self._residual[rows] - regressors @ coefficients) / (1 - leverage)
        covariance = left.T @ left / len(rows)
        scarcity = (len(covariance) / len(rows)) ** 6  # matters only with very few training faults
        covariance += np.diag(scarcity * covariance.diagonal() + _LEAST_ERROR**2)

        change, before = self._table.change[rows][:, self.present], self._table.context[rows][:, self.present]
        level = np.abs(np.where(self._is_current, (before + change) * self._weights, 1 + change))
        noise_shape = np.repeat(np.mean(level**2, axis=0) / 2, 2)
        noise = np.sqrt(np.mean(np.abs(self._table.noise[rows] / self._training.scale[rows]) ** 2))
        fault_types = np.bincount(self._table.fault_type[rows], minlength=len(FAULT_TYPES)) > 0
        return Neighbourhood(components, coefficients, covariance, noise, noise_shape, fault_types)

    def _keys_of(self, shapes: Shapes) -> np.ndarray:
        return np.hstack([self._key(shapes.unit), shapes.severity]).astype(np.float32)


def _regressors(components: Components, inputs: np.ndarray) -> np.ndarray:
    """A constant, too large for the ridge to shrink, the components, and products of the leading ones."""
    columns, kept = components.axes.shape
    linear = np.concatenate([components(inputs[:, :columns]), inputs[:, columns:]], axis=1)
    linear = np.minimum(np.maximum(linear, -_REACH), _REACH)
    first, second = _products(kept, inputs.shape[1] - columns)
    constant = np.full((len(inputs), 1), 100.0)
    return np.concatenate([constant, linear, linear.take(first, 1) * linear.take(second, 1)], axis=1)


@cache
def _products(shapes: int, contexts: int) -> tuple[np.ndarray, np.ndarray]:
    squares = combinations_with_replacement(range(min(_QUADRATIC, shapes)), 2)
    crossed = product(range(min(_CROSSED, shapes)), range(shapes, shapes + min(_CROSSED, contexts)))
    first, second = np.array([*squares, *crossed]).T.copy()
    return first, second


def _whitening(covariance: np.ndarray) -> np.ndarray:
    return solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True).T


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    half_squares = np.square(centres).sum(axis=1) / 2
    blocks = np.split(points, range(512, len(points), 512))
    return np.concatenate([(half_squares - block @ centres.T).argmin(axis=1) for block in blocks])
