"""What the linear network model misses, learnt from the training faults that look most like a record.

Loads leave their constant-power range as voltage sags, taps and line impedances differ from the model's,
and PMUs err. Among similar faults the resulting residual is close to Gaussian, with a mean that follows
the record. Each `Neighbourhood` holds one such Gaussian. Leaving channels out of it is exact, so the
same training residuals serve whichever PMUs report.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations_with_replacement, product
from warnings import catch_warnings

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from pmubench.locators.model_based.nominal_model import NominalModel
from pmubench.locators.model_based.signature import Signatures
from pmubench.simulation import FAULT_TYPES

# Chosen on validation faults of both bundled feeders; accuracy is flat around each.
_NEIGHBOURS_A_DIMENSION = 10
_FEWEST_NEIGHBOURS = 300
# Where the faults' noise varies, as it does with their duration, a covariance takes up to this many.
_NEIGHBOURS_OF_UNEQUAL_NOISE, _UNEQUAL = 1000, 0.2
_OVERLAP = 5  # each training fault belongs to about this many neighbourhoods
_MOST_NEIGHBOURHOODS = 1000  # beyond, they grow instead, which keeps training linear in the faults
_KEY_WHITENING = 0.3  # exponent: lifts the weak directions that tell where a fault is, not how severe
_SEVERITY_WEIGHT = 0.4
_PHASES_WEIGHT = 2.0  # keeps faults on other phases out of a neighbourhood, however rare its own are
_LINEAR, _QUADRATIC, _CROSSED, _CONTEXT = 5, 4, 3, 24  # principal components among the regressors
_REACH = 5.0  # standard deviations, beyond which the regression is not extrapolated
_LEAST_ERROR = 1e-5  # of a record's size; a narrower Gaussian leaves valleys that the fit cannot follow
_NOISE_STEP = 2.0
_LEAST_LASTING = 0.1  # of a direction's variance, which stays however little noise a record has
_LLOYD_ROUNDS = 6

BATCH = 8192  # training faults that are worked on at once, which bounds the memory of training


def real(values: np.ndarray) -> np.ndarray:
    """Complex (..., n) as real (..., 2 n)."""
    return np.ascontiguousarray(values, complex).view(np.float64)


@dataclass(frozen=True, eq=False)
class TrainingFaults:
    """Their signatures, and what the model misses of them. Complex arrays are (faults, channels)."""

    change: np.ndarray
    context: np.ndarray
    residual: np.ndarray  # `change` less the model's
    noise: np.ndarray
    fault_type: np.ndarray
    # The part of `residual` that the source change explains; no rows if the source is the file's
    from_source: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "TrainingFaults":
        return TrainingFaults(*(column[rows] if len(column) else column for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Iterator["TrainingFaults"], count: int) -> "TrainingFaults":
        """The parts hold `count` faults in all. Each is copied as it comes, so they need not all be held."""
        first, start = next(parts), 0
        whole = first[np.zeros(count, int)]  # of the right shapes and types
        for part in chain([first], parts):
            for name, column in vars(part).items():
                getattr(whole, name)[start : start + len(column)] = column
            start += len(part.noise)
        return whole


@dataclass(frozen=True, eq=False)
class Shapes:
    """Records as the neighbourhoods see them."""

    scale: np.ndarray  # (records,) complex: the change's size, and the angle of the fault current
    unit: np.ndarray  # (records, 2 x channels) the change over its scale
    severity: np.ndarray  # (records, 2) the scale's logarithm, weighted
    context: np.ndarray  # (records, 2 x channels)
    source_change: np.ndarray  # (records, ABC) per unit, which `unit` no longer holds
    source_share: np.ndarray  # (records,) of the measured source change that was believed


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
    # What the regression leaves is independent along these axes, and a noise of 1 has variance 1 on each.
    axes: np.ndarray  # (2 x channels,) * 2
    variances: np.ndarray  # (2 x channels,) along them, without noise
    noise: float  # the training faults' noise over their scale
    fault_types: np.ndarray  # (types,) whether any of its faults has that type

    def expected(self, inputs: np.ndarray) -> np.ndarray:
        """The residual of each of these rows of `Residuals.inputs`."""
        return _regressors(self.components, inputs) @ self.coefficients

    def spreads(self, noise: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Standard deviations along the axes, each with the records that they serve.

        A record's `noise` over its scale grows as its frames get fewer. Records are grouped in steps of it.
        """
        usual = self.noise + _LEAST_ERROR
        steps = np.round(np.log(np.maximum(noise, usual / 8) / usual) / np.log(_NOISE_STEP))
        for step in np.unique(steps):
            own = usual * _NOISE_STEP**step if self.noise or step > 0 else 0
            yield np.sqrt(self.variances + own**2), steps == step


class Residuals:
    """The neighbourhoods for one set of reporting channels. Each is worked out when first needed."""

    def __init__(
        self,
        table: TrainingFaults,
        model: NominalModel,
        weights: np.ndarray,
        is_current: np.ndarray,
        present: np.ndarray,
    ) -> None:
        self.present, self.weights = present, weights[present]
        self._table, self._model, self._is_current = table, model, is_current[present]
        self._measures_source = bool(len(table.from_source) and present[model.source_channels].all())
        self._context = Components.of(self._context_of(table), _CONTEXT)
        self._key, self._keys = self._training_keys()
        self._squares = np.square(self._keys).sum(axis=1)
        self._size = _neighbours(table, 2 * len(self.weights))
        self._built: dict[int, Neighbourhood] = {}

    def shapes(self, records: TrainingFaults | Signatures) -> Shapes:
        source, share = np.zeros((len(records.noise), 3), complex), np.zeros(len(records.noise))
        if self._measures_source:
            source, share = self._model.source_change(records.change, records.noise)
        change = (records.change - source @ self._model.source_responses.T)[:, self.present] * self.weights
        driving = change[:, self._is_current] if self._is_current.any() else -change
        angle = np.angle((driving * np.abs(driving)).sum(axis=1))
        logarithm = np.log(np.linalg.norm(change, axis=1) + 1e-30) + 1j * angle
        scale = np.exp(logarithm)
        severity = _SEVERITY_WEIGHT * real(logarithm[:, None])
        return Shapes(
            scale, real(change / scale[:, None]), severity, self._context_of(records), source, share
        )

    def choose_centres(self, rng: np.random.Generator) -> np.ndarray:
        """Training faults spread as k-means spreads its centres, by their rows."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        count = max(1, _OVERLAP * len(self._keys) // self._size)
        sample = rng.permutation(len(self._keys))[: 30 * count]
        keys = self._keys[sample]
        # A limit on threads reaches only the libraries that are loaded, so this one follows the import.
        # The warning is of faults that look the same.
        with threadpool_limits(1), catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = KMeans(count, init=keys[:count], n_init=1, max_iter=_LLOYD_ROUNDS).fit(keys)
        centres = clusters.cluster_centers_
        return np.unique(sample[_nearest(centres, keys)])

    def nearest(self, shapes: Shapes, centres: np.ndarray) -> np.ndarray:
        """(records,) the centre of each record's neighbourhood."""
        return centres[_nearest(self._keys_of(self._key, shapes.unit, shapes.severity), self._keys[centres])]

    def inputs(self, shapes: Shapes) -> np.ndarray:
        """(records, columns): the shape with its severity, then the context's principal components."""
        return np.hstack([shapes.unit, shapes.severity, self._context(shapes.context)])

    def neighbourhood(self, centre: int) -> Neighbourhood:
        if centre not in self._built:
            distances = self._squares - 2 * (self._keys @ self._keys[centre])
            rows = np.sort(np.argpartition(distances, self._size - 1)[: self._size])
            self._built[centre] = self._learn(self._table[rows])
        return self._built[centre]

    def _learn(self, faults: TrainingFaults) -> Neighbourhood:
        shapes = self.shapes(faults)
        inputs = self.inputs(shapes)
        missed = faults.residual - faults.from_source if self._measures_source else faults.residual
        residual = real(missed[:, self.present] * self.weights / shapes.scale[:, None])
        components = Components.of(inputs[:, : -self._context.axes.shape[1]], _LINEAR)
        regressors = _regressors(components, inputs)
        solver = np.linalg.inv(regressors.T @ regressors + np.eye(regressors.shape[1])) @ regressors.T
        coefficients = solver @ residual
        # Leave-one-out residuals: a new record is as far off as these, not as the fitted ones.
        leverage = np.einsum("ij,ji->i", regressors, solver)[:, None]
        left = (residual - regressors @ coefficients) / (1 - leverage)
        covariance = left.T @ left / len(left)
        scarcity = (len(covariance) / len(left)) ** 6  # matters only with very few training faults
        covariance += np.diag(scarcity * covariance.diagonal() + _LEAST_ERROR**2)

        variances, axes = eigh(covariance, self._noise_covariance(faults, shapes), check_finite=False)
        noise = float(np.sqrt(np.mean(np.abs(faults.noise / shapes.scale) ** 2)))
        lasting = np.maximum(variances - noise**2, _LEAST_LASTING * variances)
        fault_types = np.bincount(faults.fault_type, minlength=len(FAULT_TYPES)) > 0
        return Neighbourhood(components, coefficients, axes, lasting, noise, fault_types)

    def _noise_covariance(self, faults: TrainingFaults, shapes: Shapes) -> np.ndarray:
        """What a noise of 1 does to faults like these. It is in proportion to each channel's size."""
        change, before = faults.change, faults.context
        sizes = np.abs(1 + change)
        sizes[:, np.flatnonzero(self.present)[self._is_current]] = (
            np.abs(before + change)[:, self.present] * self.weights
        )[:, self._is_current]
        variances = np.mean(sizes**2, axis=0) / 2 + 1e-3
        covariance = np.diag(np.repeat(variances[self.present], 2))
        if self._measures_source:  # the noise of the substation's voltages reaches every other channel
            voltages = self._model.source_voltages
            passed = self._model.source_responses[:, : len(voltages)] * np.sqrt(variances[voltages])
            passed[voltages] = 0
            passed = passed[self.present].T * self.weights
            parts = np.vstack([real(passed), real(1j * passed)])
            covariance += np.mean(shapes.source_share**2) * parts.T @ parts
        return covariance

    def _context_of(self, records: TrainingFaults | Signatures) -> np.ndarray:
        return real(records.context[:, self.present] * self.weights)

    def _training_keys(self) -> tuple[Components, np.ndarray]:
        """The components that make a key, and each training fault's key."""
        count = len(self._table.noise)
        batches = [slice(start, start + BATCH) for start in range(0, count, BATCH)]
        unit, severity = np.empty((count, 2 * len(self.weights))), np.empty((count, 2))
        for rows in batches:
            shapes = self.shapes(self._table[rows])
            unit[rows], severity[rows] = shapes.unit, shapes.severity
        key = Components.of(unit, unit.shape[1], _KEY_WHITENING, floor=1e-4)
        return key, np.concatenate([self._keys_of(key, unit[rows], severity[rows]) for rows in batches])

    def _keys_of(self, key: Components, unit: np.ndarray, severity: np.ndarray) -> np.ndarray:
        currents = np.abs(unit.view(complex)[:, self._is_current][:, :3])
        phases = _PHASES_WEIGHT * currents / (currents.max(axis=1, keepdims=True, initial=0) + 1e-30)
        return np.hstack([key(unit), severity, phases]).astype(np.float32)


def _neighbours(table: TrainingFaults, dimensions: int) -> int:
    """How many training faults make a neighbourhood."""
    count = len(table.noise)
    wanted = [
        _FEWEST_NEIGHBOURS,
        _NEIGHBOURS_A_DIMENSION * dimensions,
        _OVERLAP * count // _MOST_NEIGHBOURHOODS,
    ]
    if table.noise.std() > _UNEQUAL * table.noise.mean() + _LEAST_ERROR:
        wanted.append(min(_NEIGHBOURS_OF_UNEQUAL_NOISE, count // 50))
    return min(max(wanted), count)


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


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    half_squares = np.square(centres).sum(axis=1) / 2
    blocks = np.split(points, range(512, len(points), 512))
    return np.concatenate([(half_squares - block @ centres.T).argmin(axis=1) for block in blocks])
