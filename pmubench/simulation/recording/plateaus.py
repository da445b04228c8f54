"""The frames of a shot that show a fault steadily: not its rise, its clearing, or a change of stage."""

import numpy as np

from pmubench.simulation.recording.phasor_series import FEWEST_STEADY, PhasorSeries
from pmubench.simulation.recording.shots import COMPARABLE_SHARE, LEAST_STAGE, Shot

SAME_STAGE = 0.15  # of the fault's change: states that differ by less are one stage

_STEADY_STEP = 0.1  # of the fault's change, in a cycle
_LONGEST_SECONDS = 2.0  # of one plateau; after that, regulators and loads have moved


class ShotFrames:
    """A shot's frames as changes from the state before it, in shares of each channel's largest size."""

    def __init__(self, series: PhasorSeries, shot: Shot) -> None:
        self._series, self._shot = series, shot
        level = series.still[shot.before[-15:]].mean(axis=0)
        frames = series.still[shot.frames.start : shot.frames.stop]
        self.scale = np.maximum(np.maximum(abs(frames).max(axis=0), abs(level)), series.usual)
        self._sizes = _norms((frames - level) / self.scale)
        missing = np.isnan(series.values[shot.frames.start : shot.frames.stop])
        self._changes = np.where(missing, complex(np.nan, np.nan), (frames - level) / self.scale)
        self._noise = float(np.linalg.norm(series.noise))

    def plateaus(self) -> list[np.ndarray]:
        """The rows of the recording that make each stage's plateau. There is at least one."""
        heights = self._shot.heights
        stages: list[np.ndarray] = []
        for piece in self._pieces():
            if stages and self._apart(stages[-1], piece) < SAME_STAGE:
                piece = np.append(stages.pop(), piece)
            stages.append(piece)
        stages = stages or [
            np.flatnonzero(heights >= np.median(heights[heights >= COMPARABLE_SHARE * heights.max()]))
        ]
        return [self._shot.frames.start + self._trimmed(rows) for rows in stages]

    def is_flat(self, rows: np.ndarray, count: int) -> bool:
        """Whether a plateau has `count` frames that agree so closely that none can lie partly outside it."""
        rows = rows - self._shot.frames.start
        spread = _norms(self._changes[rows] - self._centre(rows))
        return bool(np.sum(spread < 0.01 * self._sizes[rows].mean()) >= count)

    def _pieces(self) -> list[np.ndarray]:
        """The runs of frames in the fault that differ little from their neighbours."""
        series = self._series
        steps = _norms(np.diff(self._changes, axis=0))
        allowed = _STEADY_STEP * min(series.period * series.hertz, 1) * self._sizes[1:]
        breaks = np.flatnonzero(steps > np.maximum(allowed, 3 * np.linalg.norm(series.step_noise))) + 1
        heights, least = self._shot.heights, LEAST_STAGE * self._shot.heights.max()
        pieces = [rows for rows in np.split(np.arange(len(heights)), breaks) if heights[rows].mean() >= least]
        # Phasors of waveforms may pause on their way into a fault, but never for a cycle.
        fewest = np.clip(max(map(len, pieces), default=0), series.overlap // 2, series.overlap)
        return [rows for rows in pieces if len(rows) >= max(2, fewest)]

    def _centre(self, rows: np.ndarray) -> np.ndarray:
        """(channels,) the median of the values that each has."""
        parts = np.sort(np.ascontiguousarray(self._changes[rows]).view(float), axis=0)  # gaps come last
        counts = np.isfinite(self._changes[rows]).sum(axis=0).repeat(2)
        middle = np.take_along_axis(parts, np.array([(counts - 1) // 2, counts // 2]), axis=0)
        return np.ascontiguousarray(middle.mean(axis=0)).view(complex)

    def _apart(self, first: np.ndarray, second: np.ndarray) -> float:
        distance = _norms(self._centre(first) - self._centre(second)) - 2 * self._noise
        return float(distance / max(self._sizes[first].mean(), self._sizes[second].mean()))

    def _trimmed(self, rows: np.ndarray) -> np.ndarray:
        rows = rows[: max(round(_LONGEST_SECONDS / self._series.period), 1)]
        if self._series.from_waveforms:  # a saturated current may return only for the last cycles
            counts = np.isfinite(self._changes[rows])[:, ~self._series.is_slow].sum(axis=1)
            rows = rows[counts >= np.sort(counts)[-min(FEWEST_STEADY, len(rows))]]
        spread = _norms(self._changes[rows] - self._centre(rows))
        return rows[spread <= max(2 * np.median(spread), 1.6 * self._noise, 1e-7 * self._sizes[rows].mean())]


def _norms(changes: np.ndarray) -> np.ndarray:
    """Over the channels that have a value."""
    return np.linalg.norm(np.nan_to_num(changes), axis=-1)
