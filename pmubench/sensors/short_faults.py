"""Works out from simulated frames alone how much of a fault each one shows, and makes a record of them.

A frame is the state before the fault plus a share of the fault's change. The shares follow from the window
and from when the fault began and ended, so fitting those two times gives the change at its full size, even
if no frame lay wholly in the fault.
"""

from dataclasses import dataclass

import numpy as np

from pmubench.sensors.measurements import mean_frame
from pmubench.sensors.windows import Window

_ROUNDS = 7  # of Gauss-Newton
_WHOLE = 0.995  # a frame with this share is taken to lie wholly in the fault
_LEAST_SHARE = 0.3  # a frame with less adds under a tenth of a frame's worth
_TIME_SPREAD = 0.5  # frames: how well the two times are known if the frames do not tell
_LEAST_NOISE = 1e-6


@dataclass(frozen=True, eq=False)
class Shares:
    """How much of the fault each frame shows."""

    values: np.ndarray  # (records, frames); 0 for a frame that is of no use
    size_error: np.ndarray  # (records,) as in `Measurements`


def fault_shares(before: np.ndarray, following: np.ndarray, window: Window) -> Shares:
    """`before` and `following` are (records, frames, channels) phasors.

    `following` starts before the window first touches the fault.
    """
    level = before.mean(axis=1, keepdims=True, dtype=complex)
    size = np.maximum(np.abs(following).max(axis=1, keepdims=True), np.abs(level)) + 1e-30
    changes = ((following - level) / size).view(float)
    scatter = np.abs(before - level) / (np.abs(level) + 1e-30)
    noise = np.sqrt(np.mean(scatter**2, axis=(1, 2)) / 2) + _LEAST_NOISE  # of one real part
    peak = changes[np.arange(len(changes)), np.square(changes).sum(axis=2).argmax(axis=1)]
    profile = np.einsum("rfc,rc->rf", changes, peak) / (np.linalg.norm(peak, axis=1, keepdims=True) + 1e-30)
    shares, size_error = _fit_times(profile, noise, window)
    return Shares(
        np.where(shares >= np.minimum(shares.max(axis=1, keepdims=True), _LEAST_SHARE), shares, 0), size_error
    )


def whole_frames(
    level: np.ndarray, following: np.ndarray, shares: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """`Measurements.during` and its weights, from the `most` frames that show the fault best.

    `level`, (records, channels), is the mean before the fault.
    """
    kept = np.sort(np.argsort(-np.minimum(shares, _WHOLE), axis=1, kind="stable")[:, :most], axis=1)
    shares = np.take_along_axis(shares, kept, axis=1)
    first = np.argsort(shares == 0, axis=1, kind="stable")  # the frames in order, and then the empty rows
    kept, shares = (np.take_along_axis(values, first, axis=1) for values in (kept, shares))
    frames, level = following[np.arange(len(kept))[:, None], kept], level[:, None].astype(following.dtype)
    frames = level + (frames - level) / np.where(shares, shares, np.inf)[..., None].astype(np.float32)
    weights = np.square(shares, dtype=np.float32)
    mean = mean_frame(frames, weights).astype(frames.dtype)
    return np.where(shares[..., None] > 0, frames, mean[:, None]), weights


def _fit_times(profile: np.ndarray, noise: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Fit size x (step at the start - step at the stop) to `profile`, (records, frames).

    Returns each frame's share, and the error of the size.
    """
    count, peak = profile.shape[1], profile.max(axis=1) + 1e-30
    profile, noise, stamps = profile / peak[:, None], noise / peak, np.arange(count)
    variance = noise**2
    start, stop, size = _half_height(profile), count - 1 - _half_height(profile[:, ::-1]), np.ones(len(peak))
    stop = np.where(profile[:, -1] > 0.9, count + window.reach, stop)  # the frames end before the fault does
    for remaining in reversed(range(_ROUNDS + 1)):
        (rise, rising), (fall, falling) = (window.step(stamps - time[:, None]) for time in (start, stop))
        slopes = np.stack([rise - fall, -size[:, None] * rising, size[:, None] * falling], axis=1)
        left = profile - size[:, None] * slopes[:, 0]
        normal = slopes @ slopes.mT + variance[:, None, None] * np.diag([1, *[_TIME_SPREAD**-2] * 2])
        if remaining:
            step = np.linalg.solve(normal, slopes @ left[..., None])[..., 0].clip(-0.7, 0.7)
            size, start = np.maximum(size + step[:, 0], 0.5), start + step[:, 1]
            stop = np.maximum(stop + step[:, 2], start + 0.5)
    shares = slopes[:, 0]
    error = np.sqrt(variance * np.linalg.inv(normal)[:, 0, 0]) / size
    # A whole frame gives the size itself, once four frames are enough to prove that it is whole.
    proven = (profile > 0.01).sum(axis=1) >= 4
    size_error = np.where(proven, np.minimum(error, 2 * np.abs(shares - 1).min(axis=1)), error)
    return shares, size_error


def _half_height(profile: np.ndarray) -> np.ndarray:
    """(records,) when each profile, whose peak is 1, first reaches a half."""
    rows, first = np.arange(len(profile)), (profile >= 0.5).argmax(axis=1)
    high, low = profile[rows, first], np.where(first > 0, profile[rows, first - 1], 0)
    return first - (high - 0.5) / np.maximum(high - low, 1e-9)
