"""The shots that are fired, and what is read from them: the 12 features and the distance."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from pmubench import progress
from pmubench.papers.pso_svm.prbs import (
    BITS_PER_S,
    SAMPLES_PER_BIT,
    SAMPLES_PER_S,
    burst_correlation,
    correlation,
    prbs,
    stimulus,
)
from pmubench.papers.pso_svm.tree import Tree
from pmubench.papers.pso_svm.waveforms import Reflectometer, TreeFaults, fading
from pmubench.seeds import stream
from pmubench.workers import in_threads

# Each row is a shot: how it drives the phases, and how their records are combined.
_EACH_PHASE = np.eye(3)
_BETWEEN_PHASES = np.array([[1.0, -1, 0], [0, 1, -1], [-1, 0, 1]])

_BATCH_SAMPLES = 32_768  # faults x samples solved at once: small enough to stay in the processor's cache
_RECORD = 3  # round trips to the farthest end that are recorded after a ranging shot
_AVERAGED = 16  # ranging records, since the first echo loses a third at every tee, each way
_QUIET_LAGS = 200  # before a shot is fired: they hold only noise
_ABOVE_QUIET = 6.0  # an echo is this many times their rms,
_OF_DEEPEST = 0.05  # and this share of the deepest trough


class _Shots:
    def __init__(self, tree: Tree, weights: np.ndarray, silent_bits: int = 0) -> None:
        """Without silence the sequence repeats; with it, it is fired once."""
        self._weights = weights
        drive = weights[..., None] * stimulus(silent_bits)
        self._meter = Reflectometer(tree, drive, SAMPLES_PER_S, repeated=not silent_bits)
        # Every waveform from here on ends in (volts/amperes, shots, samples).
        self.incident = self._combined(self._meter.incident)
        self.healthy = self._combined(self._meter.healthy) - self.incident

    def reflected(self, faults: TreeFaults) -> np.ndarray:
        """What each fault adds to the healthy feeder's record."""
        return self._combined(self._meter.change(faults))

    def noise(self, faults: int, rng: np.random.Generator) -> np.ndarray:
        """White noise as strong as the incident wave is while the sequence lasts."""
        rms = np.sqrt(np.sum(self.incident**2, axis=-1, keepdims=True) / len(stimulus()))
        return rms * rng.standard_normal((faults, *self.incident.shape))

    def in_batches(
        self, what: str, faults: TreeFaults, seed: int, read: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`read(reflected, noise)` for all the faults, on all cores."""
        size = max(1, _BATCH_SAMPLES // self.incident.shape[-1])

        def one(start: int) -> np.ndarray:
            batch = faults[start : start + size]
            values = read(self.reflected(batch), self.noise(len(batch), stream(seed, "tdr", what, start)))
            advance(len(batch))
            return values

        with progress.bar(f"Measuring {what}", len(faults)) as advance:
            return np.concatenate(in_threads(one, range(0, len(faults), size)))

    def _combined(self, waveforms: np.ndarray) -> np.ndarray:
        return np.einsum("...sqpt,sp->...qst", waveforms, self._weights)


def _amplitude(db: float) -> float:
    return 10 ** (-db / 20)


def features(tree: Tree, faults: TreeFaults, snr_db: Sequence[float], seed: int) -> np.ndarray:
    """(faults, noise levels, 12), in the order of `table_2.FEATURES`.

    One sequence on all phases at once cannot see a fault between phases, so each phase is driven in
    turn and measured during its own shot. The levels scale one draw of the noise.
    """
    shots = _Shots(tree, _EACH_PHASE)

    def twelve(reflected: np.ndarray) -> np.ndarray:
        rms = np.sqrt(np.mean(reflected**2, axis=-1)) * [[1.0], [1e3]]  # volts, milliamperes
        peaks = np.abs(correlation(shots.incident, reflected)).max(axis=-1)
        return np.stack([rms, peaks], axis=1).reshape(len(reflected), 12)

    def read(reflected: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return np.stack([twelve(reflected + _amplitude(db) * noise) for db in snr_db], axis=1)

    return shots.in_batches("features", faults, seed, read)


class Ranging:
    """The distance to a fault, from the first echo that it adds to the voltage's correlation.

    The shots go between phases, so that only the aerial mode's speed counts. Each is one sequence,
    since late echoes of a repeating sequence would wrap round and pass for early ones.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        round_trip, bits = 2 * tree.farthest_s, len(prbs())
        record = fft.next_fast_len(bits + int(np.ceil(_RECORD * round_trip * BITS_PER_S)), real=True)
        self._shots = _Shots(tree, _BETWEEN_PHASES, record - bits)
        self._window = fading(record * SAMPLES_PER_BIT)
        # A bit's worth of lags lies beyond either end, so that an echo from an end has its whole trough.
        self._lags = np.arange(-SAMPLES_PER_BIT, int(round_trip * SAMPLES_PER_S) + SAMPLES_PER_BIT + 2)

    def distances(self, faults: TreeFaults, seed: int) -> np.ndarray:
        """(faults,) km from the substation."""
        return self._shots.in_batches("distances", faults, seed, lambda *both: self._read(self._noisy(*both)))

    def trace(self, fault: TreeFaults, seed: int) -> tuple[float, np.ndarray]:
        """The km read for one fault, and rows by lag: km, the healthy correlation, and the change to it."""
        change = self._shots.in_batches("a trace", fault, seed, self._noisy)
        healthy = self._correlation(self._shots.healthy)
        lags = self._lags[self._lags >= 0]
        shares = np.array([healthy[lags], change[0, lags]]) / self._window[lags]
        return float(self._read(change)[0]), np.vstack([self._km(lags), shares])

    def _read(self, correlations: np.ndarray) -> np.ndarray:
        """The km of the first deep trough in each of (faults, lags). A fault always lowers the voltage."""
        traces, quiet = correlations[:, self._lags], correlations[:, -_QUIET_LAGS : -2 * SAMPLES_PER_BIT]
        before, inner, after = traces[:, :-2], traces[:, 1:-1], traces[:, 2:]
        deepest = inner.min(axis=1)
        level = np.minimum(_OF_DEEPEST * deepest, -_ABOVE_QUIET * quiet.std(axis=1))
        deep = inner <= np.maximum(level, deepest)[:, None]
        first = np.argmax(deep & (inner < after), axis=1)
        left, trough, right = (part[np.arange(len(traces)), first] for part in (before, inner, after))
        between = (left - right) / (2 * (left - 2 * trough + right))  # the vertex of a parabola
        return np.maximum(self._km(self._lags[first + 1] + np.clip(between, -0.5, 0.5)), 0.0)

    def _noisy(self, reflected: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self._correlation(reflected + _amplitude(self._tree.file.snr_db) / np.sqrt(_AVERAGED) * noise)

    def _correlation(self, reflected: np.ndarray) -> np.ndarray:
        return burst_correlation(self._shots.incident[0], reflected[..., 0, :, :], self._window).mean(axis=-2)

    def _km(self, lags: np.ndarray) -> np.ndarray:
        """Where a wave turns back to arrive after `lags`, along the first line that is nearest in time."""
        near_km, near_s, far_s, speed = np.array(
            [(each.near_km, each.near_s, each.far_s, each.positive.km_per_s) for each in self._tree.sections]
        ).T
        seconds = lags / SAMPLES_PER_S / 2
        line = np.abs(np.clip(seconds[:, None], near_s, far_s) - seconds[:, None]).argmin(axis=1)
        return near_km[line] + (seconds - near_s[line]) * speed[line]
