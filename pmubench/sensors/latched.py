"""Simulated records that keep one number for each channel of an indicator, in place of thirty frames.

An indicator latches: it reads 0 before the fault, and one state throughout it. The frames of a hundred
indicators would take gigabytes, and most locators never look at them.
"""

from functools import cached_property

import numpy as np

from pmubench.sensors.layout import Layout
from pmubench.sensors.measurements import Measurements


def latched(layout: Layout, without_indicators: Measurements, indications: np.ndarray) -> Measurements:
    """The whole layout's records, from those of its other sensors and the indicators' states."""
    # The constructor is skipped, since it asks for frames. `dataclasses.replace` still needs it as it is.
    records = object.__new__(_Latched)
    vars(records).update(
        layout=layout,
        without_indicators=without_indicators,
        indications=indications,
        before_weights=without_indicators.before_weights,
        during_weights=without_indicators.during_weights,
        size_error=without_indicators.size_error,
    )
    return records


class _Latched(Measurements):
    """`Measurements` that make `before` and `during` only when they are asked for.

    Every method here gives what the inherited one would, from `without_indicators` and `indications` alone.
    """

    @cached_property
    def before(self) -> np.ndarray:
        return _with_states(self.without_indicators.before, self._states[:, :1])

    @cached_property
    def during(self) -> np.ndarray:
        return _with_states(self.without_indicators.during, self._states[:, 1:])

    @cached_property
    def phasors(self) -> np.ndarray:
        return _with_states(self.without_indicators.phasors, self._states)

    def __getitem__(self, records: np.ndarray | slice) -> Measurements:
        return latched(self.layout, self.without_indicators[records], self.indications[records])

    def without_channels(self, gone: np.ndarray) -> Measurements:
        of_others, of_indicators = np.split(gone, [len(self.layout.without_indicators.nodes)])
        others = self.without_indicators.without_channels(of_others)
        return latched(self.layout, others, np.where(of_indicators, np.nan, self.indications))

    @property
    def _states(self) -> np.ndarray:
        """(records, before/during, the indicators' channels). A missing one is NaN in both."""
        unset = np.where(np.isnan(self.indications), self.indications, 0)
        return np.stack([unset, self.indications], axis=1)


def _with_states(frames: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The frames, each followed by the indicators' channels."""
    states = np.broadcast_to(states, (*frames.shape[:2], states.shape[2]))
    return np.concatenate([frames, states], axis=2, dtype=frames.dtype)
