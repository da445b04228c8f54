"""Waveforms to a PMU's frames, and frames to a CSV recording, with none of pmubench's own code."""

import csv

import numpy as np

SAMPLES_A_CYCLE = 32
NOISE = 0.001  # rms total vector error of a frame


def p_class_frames(waveforms):
    """(..., frames) rms phasors, one a cycle, of (..., samples) that start at a cycle's start.

    This is the P-class reference model of IEEE C37.118.1: a DFT under a triangle two cycles wide.
    Frame 0 is centred one cycle after the first sample.
    """
    offsets = np.arange(-SAMPLES_A_CYCLE, SAMPLES_A_CYCLE + 1)
    triangle = 1 - abs(offsets) / SAMPLES_A_CYCLE
    kernel = triangle * np.exp(-2j * np.pi * offsets / SAMPLES_A_CYCLE) * np.sqrt(2) / triangle.sum()
    windows = np.lib.stride_tricks.sliding_window_view(waveforms, len(offsets), axis=-1)
    return windows[..., ::SAMPLES_A_CYCLE, :] @ kernel


def synthesised(stages, starts, cycles):
    """(channels, samples) of `cycles` cycles. Each stage's (channels,) phasors hold from its start on."""
    time = np.arange(round(cycles * SAMPLES_A_CYCLE)) / SAMPLES_A_CYCLE
    phasors = np.array(stages).T[:, np.searchsorted(starts, time, side="right") - 1]
    return np.sqrt(2) * (phasors * np.exp(2j * np.pi * time)).real


def errors(rng, count, share, degrees):
    """(count,) factors whose size and angle are each uniform within these."""
    return rng.uniform(1 - share, 1 + share, count) * np.exp(
        1j * np.radians(rng.uniform(-degrees, degrees, count))
    )


def as_measured(rng, frames):
    """(channels, frames) with each channel's fixed error, each frame's noise, and any common reference."""
    noise = NOISE * (rng.normal(size=frames.shape) + 1j * rng.normal(size=frames.shape)) / np.sqrt(2)
    reference = np.exp(2j * np.pi * rng.random())
    return frames * errors(rng, len(frames), 0.003, 0.25)[:, None] * (1 + noise) * reference


def write_csv(path, channels, hertz):
    """`channels` holds each one's frames under its name, such as `848.va`."""
    columns = {"time (s)": np.arange(len(next(iter(channels.values())))) / hertz}
    for name, frames in channels.items():
        columns[f"{name} magnitude ({'A' if name[-2] == 'i' else 'V'})"] = abs(frames)
        columns[f"{name} angle (deg)"] = np.angle(frames, deg=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = np.column_stack(list(columns.values()))
        csv.writer(file).writerows([list(columns), *([f"{cell:.6f}" for cell in row] for row in rows)])
