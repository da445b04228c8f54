"""What faulted-circuit indicators say of each line."""

import numpy as np

from pmubench.feeder import Feeder
from pmubench.sensors import SUBSTATION_CURRENTS, Layout, Measurements, Quantity
from pmubench.sensors.fault_paths import passes
from pmubench.sensors.instruments import INDICATOR_AMPERES

_WRONG = 0.03  # no indicator is trusted further than this, so a wrong one cannot overrule clear phasors
_BLUR = 0.25  # of the indicators' threshold: the load beyond each is not known


class Indicators:
    """An indicator sees the share of a fault's current that flows through its line."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        self._channels = np.flatnonzero(layout.giving(Quantity.INDICATION) & layout.present)
        if len(self._channels):
            self._passes = passes(feeder, layout)[:, self._channels // 3].astype(float)

    def log_likelihood(self, measurements: Measurements) -> np.ndarray | float:
        """(records, lines), against a fault whose current passes no indicator."""
        if not len(self._channels):
            return 0.0
        before, during = measurements.phasors.transpose(1, 0, 2)
        flags = during[:, self._channels].real
        rise = np.abs(during - before)[:, SUBSTATION_CURRENTS][:, self._channels % 3]
        # Where the substation's currents are missing, a phase counts as faulted if any indicator says so.
        any_set = np.stack(
            [(flags[:, self._channels % 3 == phase] > 0.5).any(axis=1) for phase in range(3)], axis=1
        )
        rise = np.where(np.isnan(rise), 3 * INDICATOR_AMPERES * any_set[:, self._channels % 3], rise)
        enough = (1 + np.tanh((rise / INDICATOR_AMPERES - 1) / _BLUR)) / 2
        is_set = _WRONG + (1 - 2 * _WRONG) * enough
        ratio = np.where(flags > 0.5, is_set / _WRONG, (1 - is_set) / (1 - _WRONG))
        return np.where(np.isnan(flags), 0, np.log(ratio)) @ self._passes.T
