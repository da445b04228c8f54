"""PMUs and relays in a few lines, with none of pmubench's code: from known phasors to frames and CSV text."""

import numpy as np
from scipy.signal import firwin

SAMPLES = 96  # in a cycle


def taps(window, rate):
    """The reference filters of IEEE C37.118.1, and a relay's one cycle."""
    if window == "M":
        length = round(10.25 * SAMPLES * 60 / rate) | 1
        return firwin(length, 2 * 8.19 * rate / 60, fs=60 * SAMPLES)
    shape = np.bartlett(2 * SAMPLES + 1) if window == "P" else np.r_[0.5, np.ones(SAMPLES - 1), 0.5]
    return shape / shape.sum()


def frames_of(states, times, cycles, window="P", rate=60, hertz=0.0, decay=None):
    """Seconds and frames over `cycles`, of a feeder that steps from one of `states` to the next at `times`.

    With a `decay` in cycles, the frames are a DFT of the waveform, in which the fault's current starts
    without a jump. Without one, they are the window's mean of the phasors.
    """
    kernel, step = taps(window, rate), SAMPLES * 60 // rate
    time = (np.arange(int(cycles * SAMPLES) + len(kernel)) - len(kernel) // 2) / SAMPLES
    if decay:
        signal = 2**0.5 * waveforms(states, times, time, hertz, decay) * np.exp(-2j * np.pi * time)[:, None]
    else:
        signal = (
            np.array(states)[np.searchsorted(times, time)] * np.exp(2j * np.pi * hertz / 60 * time)[:, None]
        )
    frames = np.array(
        [kernel @ signal[at : at + len(kernel)] for at in range(0, int(cycles * SAMPLES), step)]
    )
    return np.arange(len(frames)) / rate, frames


def waveforms(states, times, time, hertz=0.0, decay=0.4):
    """(samples, channels) at `time`, in cycles. Channels 3 to 5 are currents, which start with an offset."""
    state, speed = np.searchsorted(times, time), 2j * np.pi * (1 + hertz / 60)
    waves = (np.array(states)[state] * np.exp(speed * time)[:, None]).real
    jump = ((states[1] - states[0]) * np.exp(speed * times[0])).real
    waves[:, 3:6] -= np.outer(np.exp(-(time - times[0]).clip(0) / decay) * (state == 1), jump[3:6])
    return 2**0.5 * waves


def write_comtrade(path, names, waves, rate, start="01/03/2025,14:05:00.000000"):
    """An ASCII .cfg and .dat of 1999, with about five digits."""
    steps = abs(waves).max(axis=0) / 30_000
    channels = [
        f"{number},{name},,,{'A' if '.i' in name else 'V'},{step:.9g},0,0,-32767,32767,1,1,P"
        for number, (name, step) in enumerate(zip(names, steps, strict=True), 1)
    ]
    head = [f"station,{path.stem},1999", f"{len(names)},{len(names)}A,0D"]
    tail = ["60", "1", f"{rate},{len(waves)}", start, start, "ASCII", "1", ""]
    path.write_text("\n".join([*head, *channels, *tail]))
    count = np.arange(len(waves))
    rows = np.column_stack([count + 1, count * 1e6 / rate, waves / steps]).round()
    np.savetxt(path.with_suffix(".dat"), rows, "%d", ",")


def noisy(frames, noise=0.001, seed=0):
    errors = np.random.default_rng(seed).standard_normal((len(frames), 2 * frames.shape[1])).view(complex)
    return frames * (1 + noise * errors / 2**0.5)


def polar(name, values):
    unit = "A" if ".i" in name else "V"
    return {f"{name} magnitude ({unit})": abs(values), f"{name} angle (deg)": np.angle(values, deg=True)}


def as_text(truth, seconds, frames, columns=polar, stamp="{:.9f}".format, heading="time (s)"):
    table = {}
    for name, values, present in zip(truth.channels, frames.T, truth.layout.present, strict=True):
        table |= columns(name, values) if present else {}
    rows = np.transpose(list(table.values())).tolist()
    lines = [",".join([stamp(t), *map("{:.6f}".format, row)]) for t, row in zip(seconds, rows, strict=True)]
    return "\n".join([",".join([heading, *table]), *lines, ""])
