"""The pseudorandom binary sequence, and the cross-correlation of the paper's equation 8."""

import numpy as np
from scipy import fft
from scipy.signal import max_len_seq

BITS_PER_S = 1e6
SAMPLES_PER_BIT = 4
SAMPLES_PER_S = BITS_PER_S * SAMPLES_PER_BIT

_DAMPING = 0.003  # of the mean power: keeps the dips in a burst's spectrum from magnifying noise


def prbs(stages: int = 7) -> np.ndarray:
    """The 2**stages - 1 bits of a maximal-length shift register, as +1 and -1."""
    return 2.0 * max_len_seq(stages)[0] - 1.0


def stimulus(silent_bits: int = 0) -> np.ndarray:
    """The generator's output: the 127 bits, then the silence."""
    return np.repeat(np.pad(prbs(), (0, silent_bits)), SAMPLES_PER_BIT)


def correlation(incident: np.ndarray, reflected: np.ndarray) -> np.ndarray:
    """Equation 8 at every lag of the period along the last axis.

    It is scaled so that an echo's peak is its size as a share of the incident wave.
    """
    product = fft.rfft(reflected) * fft.rfft(incident).conj()
    return fft.irfft(product, incident.shape[-1]) / np.sum(incident**2, axis=-1, keepdims=True)


def burst_correlation(incident: np.ndarray, reflected: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Equation 8 for one sequence and then silence, under an exponential `window`, which the result keeps.

    A lone sequence lacks the repeated one's flat spectrum, so each echo would have sidelobes that hide
    smaller, earlier ones. The ripple is divided out.
    """
    bits = np.kron(prbs(), np.eye(SAMPLES_PER_BIT)[0])
    bits *= window[: len(bits)]
    ripple = np.abs(fft.rfft(bits, len(window))) ** 2 / np.sum(bits**2)
    plain = correlation(incident * window, reflected * window)
    return fft.irfft(fft.rfft(plain) / (ripple + _DAMPING), len(window))
