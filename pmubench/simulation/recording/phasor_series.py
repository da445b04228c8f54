"""Voltages and currents over time, with what every search of them needs: their noise, and where they move."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

FEWEST_STEADY = 3  # frames that make a steady state

_OPENING = 15  # frames that give each channel's usual size
_LEAST_AMPERES = 1.0
_MOVE = 9  # times a frame's noise
_LEAST_STEP = 0.002  # of a channel's size; rounding in a file stays under it
_LEAST_EXACT_STEP = 1e-8  # where no channel has any noise, as in a simulated file
_RIPPLE = 3  # times that step, by which loads and inverters stir phasors that no PMU has filtered
_QUIET_SHARE = 0.3  # of all steps are taken to be noise alone, however much else happens
_QUIET_STEP = np.sqrt(-2 * np.log(1 - _QUIET_SHARE))  # how large the largest of those is, over the noise
_FIRST_STEPS = 6
_MOST_NOISE_FRAMES = 4000
_LONGEST_GAP = 10  # frames of one sensor, across which a change still counts as one disturbance


@dataclass(frozen=True, eq=False)
class PhasorSeries:
    seconds: np.ndarray  # (frames,) ascending
    values: np.ndarray  # (frames, channels) complex volts or amperes; NaN where there is none
    is_current: np.ndarray  # (channels,) the others are voltages
    has_angle: np.ndarray  # (channels,) False for a meter's magnitudes
    hertz: float
    window_seconds: float | None = None  # of phasors made from waveforms; None for a device's own
    overlap: int = 1  # this many frames in a row hold as much as one independent frame
    coarseness: float = 1  # widens what counts as steady

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def from_waveforms(self) -> bool:
        """If so, a frame whose window crosses an edge of the fault is no share of it, and may be NaN."""
        return self.window_seconds is not None

    @cached_property
    def period(self) -> float:
        """Seconds from frame to frame."""
        return float(np.quantile(np.diff(self.seconds), 0.25, method="lower"))

    @cached_property
    def usual(self) -> np.ndarray:
        """(channels,) each one's size as the recording opens. It is never 0."""
        opening = np.median(abs(_held(self.values)[: _OPENING * self.overlap]), axis=0)
        return np.maximum(opening, np.where(self.is_current, _LEAST_AMPERES, 1e-9))

    @cached_property
    def is_slow(self) -> np.ndarray:
        """(channels,) a PMU's among the denser frames of waveforms. The others tell when things change."""
        if not self.from_waveforms:
            return np.zeros(len(self.is_current), bool)
        return slow_channels(self.seconds, self.values, self.hertz * self.overlap)

    @cached_property
    def anchors(self) -> np.ndarray:
        """(channels,) those that tell the common angle: the voltages, or failing them the currents."""
        phasors = self.has_angle & ~self.is_slow
        return phasors & ~self.is_current if (phasors & ~self.is_current).any() else phasors

    @cached_property
    def common_angle(self) -> np.ndarray:
        """(frames,) radians through which the anchors have turned together since the first frame."""
        shares = np.nan_to_num(self.values[:, self.anchors]) / self.usual[self.anchors]
        products, gaps = np.sum(shares[1:] * shares[:-1].conj(), axis=1), np.diff(self.seconds)
        # The rough rate carries the angle across dropped frames, where it may pass half a turn.
        rough = np.median(np.angle(products) / gaps) * gaps
        rest = np.where(products != 0, np.angle(products * np.exp(-1j * rough)), 0)
        return np.append(0, np.cumsum(rough + rest))

    @cached_property
    def still(self) -> np.ndarray:
        """(frames, channels) without the common angle, and with each gap filled by the last value.

        A fault moves the common angle too. So these frames show when things change, but not by how much.
        """
        still = _held(self.turned_back(self.values, self.common_angle))
        return np.where(self.is_slow, self.usual, still) if self.is_slow.any() else still

    @cached_property
    def amperes(self) -> np.ndarray:
        """(frames, currents) their magnitudes."""
        return abs(self.still[:, self.is_current])

    @cached_property
    def noise(self) -> np.ndarray:
        """(channels,) the rms error of a frame, as a share of the channel's size."""
        if self.overlap == 1:
            return self.step_noise
        # In a brief recording, most pairs of frames that are a window apart have an edge between them.
        return np.minimum(self._noise_across(self.overlap), self.overlap / 2 * self.step_noise)

    @cached_property
    def step_noise(self) -> np.ndarray:
        """As `noise`, but only the part that differs from one frame to the next."""
        return self._noise_across(1)

    @cached_property
    def least_step(self) -> float:
        """The smallest change that counts, as a share of a channel's size."""
        exact = self.noise.max() <= _LEAST_EXACT_STEP / 100 and not self.from_waveforms
        return _LEAST_EXACT_STEP if exact else _LEAST_STEP

    @cached_property
    def moved(self) -> np.ndarray:
        """(frames - 1, channels) whether the next frame differs by more than noise."""
        least = self.least_step * self.coarseness * (_RIPPLE if self.from_waveforms else 1)
        return self._steps(1) > np.maximum(_MOVE * self.step_noise, least)

    @cached_property
    def steady_states(self) -> list[range]:
        """The frames of each stretch in which nothing moves."""
        moving, missing = np.array(self.moved.any(axis=1)), np.isnan(self.values)
        for step, channel in zip(*np.nonzero(self.moved & missing[:-1]), strict=True):
            # It moved at some time in the gap that ends here.
            earlier = missing[max(step - _LONGEST_GAP * self.overlap, 0) : step + 1, channel][::-1]
            moving[step - earlier.argmin() : step] = True
        edges = [0, *(np.flatnonzero(moving) + 1).tolist(), len(self)]
        return [range(a, b) for a, b in pairwise(edges) if b - a >= FEWEST_STEADY]

    def turned_back(self, values: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """(frames, channels) with the phasors of each frame turned back by its angle."""
        return np.where(self.has_angle, values * np.exp(-1j * angles)[:, None], values)

    def without_glitches(self) -> "PhasorSeries":
        """With a gap for each jump of one frame in currents alone or voltages alone. A fault moves both."""
        sizes = abs(_held(self.values))
        jump = np.minimum(abs(sizes[1:-1] - sizes[:-2]), abs(sizes[1:-1] - sizes[2:]))
        least = np.maximum(_MOVE * self.noise, self.least_step) * np.maximum(sizes[:-2], self.usual)
        spikes = (jump > least) & (abs(sizes[2:] - sizes[:-2]) < least) & (jump > 0.05 * self.usual)
        stirred = jump > least / 2
        one_kind = stirred[:, self.is_current].any(axis=1) != stirred[:, ~self.is_current].any(axis=1)
        # The edge of a real change stirs the frame before it or after it as well.
        alone = (abs(sizes[2:] - sizes[:-2]) < least).all(axis=1)
        glitches = np.pad(spikes & (one_kind & alone)[:, None], ((1, 1), (0, 0)))
        return replace(self, values=np.where(glitches, np.nan, self.values)) if glitches.any() else self

    def _steps(self, lag: int, every: int = 1) -> np.ndarray:
        earlier, later = self.still[:-lag:every], self.still[lag::every]
        return abs(later - earlier) / np.maximum(np.maximum(abs(earlier), abs(later)), self.usual)

    def _noise_across(self, lag: int) -> np.ndarray:
        """From the smaller steps between frames `lag` apart. A gap or a dead channel tells nothing."""
        lag, every = min(lag, len(self) - 1), 1 + len(self) // _MOST_NOISE_FRAMES
        earlier, later = (abs(self.values[rows]) for rows in (slice(0, -lag, every), slice(lag, None, every)))
        telling = (np.minimum(earlier, later) > self.usual / 2) & ~self.is_slow
        steps = np.where(telling, self._steps(lag, every), np.inf)
        # A brief recording may be mostly edges, but it opens before the fault.
        noise, opening = _noise_of(steps), _noise_of(steps[:_FIRST_STEPS])
        return np.where(opening > 0, np.minimum(noise, 3 * opening), noise)


def slow_channels(seconds: np.ndarray, values: np.ndarray, rate: float) -> np.ndarray:
    """(channels,) whether each has its values at well under `rate` a second."""
    gaps = (np.diff(seconds[present]) for present in np.isfinite(values).T)
    return np.array([len(gap) > 0 and np.median(gap) > 1.5 / rate for gap in gaps], bool)


def _noise_of(steps: np.ndarray) -> np.ndarray:
    """(channels,) from (frames, channels) steps, with infinity for those that tell nothing."""
    counts = np.isfinite(steps).sum(axis=0)
    if not counts.any():
        return np.zeros(len(counts))
    own = np.sort(steps, axis=0)[(_QUIET_SHARE * counts).astype(int), np.arange(len(counts))] / _QUIET_STEP
    # A few frames may make one channel look quieter than it is.
    return np.maximum(np.where(counts > 0, own, 0), np.median(own[counts > 0]))


def _held(values: np.ndarray) -> np.ndarray:
    """Each gap filled with the channel's last value, or else its first, or else 0."""
    present = np.isfinite(values)
    if present.all():
        return values
    rows = np.where(present, np.arange(len(values))[:, None], present.argmax(axis=0))
    return np.nan_to_num(np.take_along_axis(values, np.maximum.accumulate(rows, axis=0), axis=0))
