"""The whole change of a fault so short that its edges lie in most of the frames that show it.

Given the device's window and the times at which the fault began and ended, each channel's frames are linear
in its change. So only the window and the times are searched. Times are counted in cycles here.
`sensors/short_faults.py` has a cheaper fit for whole batches of simulated faults, whose window is known.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmubench.sensors.windows import Window

_WINDOWS = {"P": 0.9, "M": 0.05, "relay": 0.05}  # how likely each is, where the frames cannot tell
_DURATIONS = 12  # from which the search starts
_DURATION_SPREAD = 0.15  # of the logarithm, about each of those
_BRIEF_CYCLES, _BRIEF_ODDS = 1.9, 0.1  # few faults clear faster
_SAMPLES = 48  # in a cycle of the waveform
_DECAY_CYCLES = 0.4  # the usual time constant of a fault current's offset
_LEAKY_STARTS = 24
_SPARSE_CYCLES = 1.5  # from frame to frame
_ROUNDS = 10  # of Gauss-Newton
_NUDGE = 1e-3  # of a parameter, for its derivative
_LEAST_NOISE = 2e-4  # of a frame; the models here are no finer
_USUAL_NOISE = 1e-3
_UNSEEN_LEAK = 0.03  # of the change, rms: it is up to 2% through a P-class window, and 15% through a relay's
_NEAR_CYCLES = 0.5  # a frame that is further from a fault shows too little of it to tell a leak


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The frames around a short fault."""

    cycles: np.ndarray  # (frames,) their stamps
    cycles_a_frame: float
    changes: np.ndarray  # (frames, channels) from the state before, as shares of each channel's size, or NaN
    has_angle: np.ndarray  # (channels,)
    noise: float  # rms error of a frame, in the same shares
    edges: tuple[float, float]  # about when the frames rise and fall through half their height

    @cached_property
    def complete(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and phasor channels that have no gap: most channels, or else most rows."""
        present = np.isfinite(self.changes)
        channels = self.has_angle & present.all(axis=0)
        if 2 * channels.sum() < (self.has_angle & present.any(axis=0)).sum():
            channels = self.has_angle & (present.mean(axis=0) > 0.5)
        return present[:, channels].all(axis=1), channels


@dataclass(frozen=True, eq=False)
class WholeFault:
    change: np.ndarray  # (channels,) in the excerpt's shares; NaN where too few frames show it
    weight: float  # how many whole frames it is worth
    size_error: float  # as in `Measurements`
    start: float
    stop: float
    misfit: float  # the share of the change that neither the fit nor noise explains


class _SharingDevice:
    """Each frame shows a share of the fault, and a share of the state after it.

    A trial is a row of parameters: the fault's start, and the logarithm of its duration.
    """

    def __init__(self, excerpt: Excerpt, window: str) -> None:
        self.excerpt, self.name, self.window = excerpt, window, Window.named(window, excerpt.cycles_a_frame)
        self.spreads = np.array([max(excerpt.cycles_a_frame, 1), _DURATION_SPREAD])

    def shown(self, times: np.ndarray) -> np.ndarray:
        """(times, frames) how much each frame shows of a step at each time."""
        return self.window.step((self.excerpt.cycles - times[:, None]) / self.excerpt.cycles_a_frame)[0]

    def equations(self, trials: np.ndarray, rows: np.ndarray, channels: np.ndarray) -> tuple[np.ndarray, ...]:
        """Both sides, real, for least squares: (trials, equations, unknowns or columns)."""
        begun, ended = self.shown(trials[:, 0]), self.shown(_stops(trials))
        frames = self.excerpt.changes[np.ix_(rows, channels)]
        return np.stack([begun - ended, ended], axis=2)[:, rows], np.hstack([frames.real, frames.imag])[None]

    def change(self, trials: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """(trials, channels) from the solution of `equations`."""
        real, imaginary = np.split(unknowns[:, 0], 2, axis=1)
        return real + 1j * imaginary

    def variance(self, covariance: np.ndarray) -> float:
        """Of the change, over that of one frame."""
        return float(covariance[0, 0])


class _LeakingDevice(_SharingDevice):
    """A windowed DFT of the waveform, which at an edge also passes the waveform's image and its offset.

    A trial also has the angle of the frames' reference, and the logarithm of the offset's time constant.
    """

    def __init__(self, excerpt: Excerpt, window: str) -> None:
        super().__init__(excerpt, window)
        self.spreads = np.append(self.spreads, [1.0, 1.0])
        reach = self.window.reach * excerpt.cycles_a_frame
        edges = np.arange(excerpt.cycles[0] - reach, excerpt.cycles[-1] + reach, 1 / _SAMPLES)
        self._times = edges[:-1] + 0.5 / _SAMPLES
        self._carrier = np.exp(2j * np.pi * self._times)[:, None]
        self._transform = -2 * np.diff(self.shown(edges), axis=0) / self._carrier  # (samples, frames)

    def equations(self, trials: np.ndarray, rows: np.ndarray, channels: np.ndarray) -> tuple[np.ndarray, ...]:
        since = self._times - trials[:, :1]
        ended = ((self._times - _stops(trials)[:, None]) * _SAMPLES + 0.5).clip(0, 1)
        inside = (since * _SAMPLES + 0.5).clip(0, 1) - ended
        offset = inside * np.exp(-since.clip(0) / np.exp(trials[:, 3:]))
        cosine, sine = self._carrier.real, -self._carrier.imag
        waveforms = (inside, cosine), (inside, sine), (offset, 1), (ended, cosine), (ended, sine)
        transform = np.hstack([self._transform[:, rows].real, self._transform[:, rows].imag])
        basis = np.stack([envelope @ (wave * transform) for envelope, wave in waveforms], axis=2)
        frames = self.excerpt.changes[np.ix_(rows, channels)] * np.exp(1j * trials[:, 2, None, None])
        return basis, np.concatenate([frames.real, frames.imag], axis=1)

    def change(self, trials: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        return (unknowns[:, 0] + 1j * unknowns[:, 1]) * np.exp(-1j * trials[:, 2:3])

    def variance(self, covariance: np.ndarray) -> float:
        return float(covariance[0, 0] + covariance[1, 1]) / 2


class _Search(NamedTuple):
    """Where the search ended from each of its starts. Every array's first axis is of trials."""

    device: _SharingDevice
    trials: np.ndarray
    strain: np.ndarray  # the squared distance from the start, in the device's spreads
    squares: np.ndarray  # the sum of the squared residuals
    curvature: np.ndarray  # (trials, parameters, parameters) of half that sum
    changes: np.ndarray  # (trials, channels)
    sizes: np.ndarray  # their norms
    size_slopes: np.ndarray  # (trials, parameters)


def fit_shares(excerpt: Excerpt) -> WholeFault:
    """Takes each frame for a share of the fault, as the simulator makes them."""
    starts = _starts(excerpt)
    fault = _weighed([_search(_SharingDevice(excerpt, window), starts) for window in _WINDOWS])
    stamps = excerpt.cycles[excerpt.complete[0]]
    if np.sum((stamps > fault.start - _NEAR_CYCLES) & (stamps < fault.stop + _NEAR_CYCLES)) > 1:
        return fault
    # A single frame fits any change, so nothing shows how much of the current's offset leaked into it.
    return _with_leak(excerpt, fault, _UNSEEN_LEAK * np.nanmax(abs(fault.change)))


def fit_waveform(excerpt: Excerpt, by_shares: WholeFault) -> WholeFault:
    """Takes each frame for a real device's. This is slower, and spends some of the frames on the leaks."""
    searches: list[_Search] = []
    for window in _WINDOWS:
        device = _LeakingDevice(excerpt, window)
        near = _search(_SharingDevice(excerpt, window), _starts(excerpt))
        searches.append(_search(device, _leaky_starts(device, near)))
        if not _excess(excerpt, searches[-1].squares.min()):
            break
    fault = _weighed(searches)
    if excerpt.cycles_a_frame < _SPARSE_CYCLES or fault.stop - fault.start > 2 * excerpt.cycles_a_frame:
        return fault
    # Each edge leaks into one frame alone, and no frame need be whole. Then other times fit as well, and
    # what was taken out as a leak is itself in doubt. The weight must hold for the channel with the most.
    got, plain = (np.nan_to_num(fit.change) for fit in (fault, by_shares))
    leak = np.max(abs(got - plain * np.linalg.norm(got) / np.linalg.norm(plain)))
    return _with_leak(excerpt, replace(fault, size_error=max(fault.size_error, by_shares.size_error)), leak)


def _with_leak(excerpt: Excerpt, fault: WholeFault, leak: float) -> WholeFault:
    """The same fault, worth as little as if each channel had a further error of this size."""
    variance = 1 / fault.weight + (leak / max(excerpt.noise, _USUAL_NOISE)) ** 2
    return replace(fault, weight=float(1 / variance))


def _stops(trials: np.ndarray) -> np.ndarray:
    return trials[:, 0] + np.exp(trials[:, 1])


def _starts(excerpt: Excerpt) -> np.ndarray:
    """A brief fault looks as wide as the window, so all shorter durations are tried too."""
    rise, fall = excerpt.edges
    durations = np.geomspace(1, fall - rise + excerpt.cycles_a_frame + 1, _DURATIONS)
    return np.column_stack([(rise + fall - durations) / 2, np.log(durations)])


def _leaky_starts(device: _LeakingDevice, near: _Search) -> np.ndarray:
    """The best of a grid about the times that shares give. A leak turns twice a cycle: it has many optima."""
    plausible = near.trials[near.squares < 2 * near.squares.min()]
    times = np.unique(np.round(np.column_stack([plausible[:, 0], _stops(plausible)]) * 2), axis=0) / 2
    shifts = np.linspace(-0.5, 0.5, 7)
    pairs = {(start + a, stop + b) for start, stop in times.tolist() for a in shifts for b in shifts}
    edges = np.unique(np.round([pair for pair in pairs if pair[1] - pair[0] > 0.8], 4), axis=0)
    angles = np.arange(6) * np.pi / 6
    start, stop = edges.repeat(len(angles), axis=0).T
    decay = np.full(len(start), np.log(_DECAY_CYCLES))
    grid = np.column_stack([start, np.log(stop - start), np.tile(angles, len(edges)), decay])
    residuals, _, _ = _solve(device, grid, *device.excerpt.complete)
    ranked = grid[np.argsort(np.square(residuals).sum(axis=1))]
    # The best two of each duration come first, because the size hangs on the duration.
    durations = np.round(ranked[:, 1], 2)
    places = np.tril(durations[:, None] == durations, -1).sum(axis=1)
    return ranked[np.argsort(places >= 2, kind="stable")[:_LEAKY_STARTS]]


def _solve(
    device: _SharingDevice, trials: np.ndarray, rows: np.ndarray, channels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each trial's residuals, its change, and the covariance of its unknowns for frames of variance 1."""
    basis, frames = device.equations(trials, rows, channels)
    covariance = np.linalg.inv(basis.mT @ basis + 1e-9 * np.eye(basis.shape[2]))
    unknowns = covariance @ (basis.mT @ frames)
    return (frames - basis @ unknowns).reshape(len(trials), -1), device.change(trials, unknowns), covariance


def _search(device: _SharingDevice, starts: np.ndarray) -> _Search:
    """Gauss-Newton from all the starts at once. Each stays near its own where the frames do not tell."""
    (count, parameters), stiffness = starts.shape, device.spreads**-2
    nudges = np.vstack([np.zeros(parameters), _NUDGE * np.eye(parameters)])
    trials = starts
    for remaining in reversed(range(_ROUNDS + 1)):
        tried = (trials[:, None] + nudges).reshape(-1, parameters)
        residuals, changes, _ = _solve(device, tried, *device.excerpt.complete)
        residuals = residuals.reshape(count, parameters + 1, -1)
        slopes = (residuals[:, 1:] - residuals[:, :1]) / _NUDGE
        squares, curvature = np.square(residuals[:, 0]).sum(axis=1), slopes @ slopes.mT
        if remaining:
            pull = _variance(device.excerpt, squares)[:, None] * stiffness
            downhill = -(slopes @ residuals[:, 0, :, None])[..., 0] - pull * (trials - starts)
            damped = curvature + pull[:, None] * np.eye(parameters)
            step = np.linalg.solve(damped, downhill[..., None])[..., 0]
            trials = trials + step / np.maximum(2 * abs(step / device.spreads).max(axis=1, keepdims=True), 1)
    sizes = np.linalg.norm(changes, axis=1).reshape(count, -1)
    size_slopes = (sizes[:, 1:] - sizes[:, :1]) / _NUDGE
    strain = np.square(trials - starts) @ stiffness
    return _Search(
        device, trials, strain, squares, curvature, changes[:: parameters + 1], sizes[:, 0], size_slopes
    )


def _excess(excerpt: Excerpt, squares: np.ndarray) -> np.ndarray:
    """What is left of a sum of squared residuals after all that noise may give."""
    rows, channels = excerpt.complete
    count = rows.sum() * channels.sum()
    return np.maximum(squares - max(excerpt.noise, _LEAST_NOISE) ** 2 * (1.3 * count + 4 * count**0.5), 0)


def _variance(excerpt: Excerpt, squares: np.ndarray) -> np.ndarray:
    """Of one residual. Whatever the model misses lies in the few frames at the two edges."""
    return max(excerpt.noise, _LEAST_NOISE) ** 2 / 2 + _excess(excerpt, squares) / 4


def _weighed(searches: list[_Search]) -> WholeFault:
    """The likeliest trial's change, at the size that all trials give on average."""
    excerpt = searches[0].device.excerpt
    variance = _variance(excerpt, min(search.squares.min() for search in searches))
    evidence, sizes, size_variances = np.hstack([_evidence(search, variance) for search in searches])
    chances = np.exp(evidence - evidence.max())
    size = np.average(sizes, weights=chances)
    size_error = np.sqrt(np.average((sizes - size) ** 2 + size_variances, weights=chances)) / size
    which, best = divmod(int(evidence.argmax()), len(searches[0].trials))
    device, trial = searches[which].device, searches[which].trials[best : best + 1]
    scale, excess = size / sizes[evidence.argmax()], _excess(excerpt, searches[which].squares[best])
    # A misfit counts as more noise, and so does the trials' disagreement in anything but size.
    shapes = np.vstack([search.changes for search in searches]) * (size / sizes)[:, None]
    disagreement = np.average(np.square(abs(shapes - shapes[evidence.argmax()])).sum(axis=1), weights=chances)
    doubt = 1 + (excess + disagreement) / (shapes.shape[1] * max(excerpt.noise, _USUAL_NOISE) ** 2)
    weight = 1 / (device.variance(_solve(device, trial, *excerpt.complete)[2][0]) * scale**2 * doubt)
    return WholeFault(
        _every_channel(device, trial) * scale,
        float(weight),
        float(size_error),
        float(trial[0, 0]),
        float(_stops(trial)[0]),
        float(np.sqrt(excess) / size),
    )


def _evidence(search: _Search, variance: np.ndarray) -> np.ndarray:
    """(3, trials): the log posterior of each by Laplace's rule, its size, and the variance of that."""
    precision = search.curvature / variance + np.diag(search.device.spreads**-2)
    odds = _WINDOWS[search.device.name] * np.where(
        search.trials[:, 1] < np.log(_BRIEF_CYCLES), _BRIEF_ODDS, 1
    )
    evidence = (
        np.log(odds) - (search.squares / variance + search.strain + np.linalg.slogdet(precision)[1]) / 2
    )
    slopes = search.size_slopes[..., None]
    return np.array([evidence, search.sizes, (slopes.mT @ np.linalg.solve(precision, slopes))[:, 0, 0]])


def _every_channel(device: _SharingDevice, trial: np.ndarray) -> np.ndarray:
    """(channels,) the change of each, from the frames that it has. A magnitude has no leak to fit."""
    excerpt = device.excerpt
    usual = device.variance(_solve(device, trial, *excerpt.complete)[2][0])
    kinds = np.vstack([excerpt.has_angle, np.isfinite(excerpt.changes)])
    change = np.full(len(excerpt.has_angle), np.nan, complex)
    for kind in {tuple(column) for column in kinds.T.tolist()}:
        alike, rows = np.equal(kinds.T, kind).all(axis=1), np.array(kind[1:])
        own, times = (device, trial) if kind[0] else (_SharingDevice(excerpt, device.name), trial[:, :2])
        _, found, covariance = _solve(own, times, rows, alike)
        if own.variance(covariance[0]) < 4 * usual:
            change[alike] = found[0]
    return change
