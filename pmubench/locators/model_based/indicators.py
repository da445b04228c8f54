"""What faulted-circuit indicators say of each line."""

import numpy as np

from pmubench.feeder import Feeder
from pmubench.sensors import SUBSTATION_CURRENTS, Layout, Measurements, Quantity
from pmubench.sensors.fault_paths import passes
from pmubench.sensors.instruments import INDICATOR_AMPERES

_WRONG = 0.03  # no indicator is trusted further than this, so a wrong one cannot overrule clear phasors
_BLUR = 0.25  # of the indicators' threshold: the load beyond each is not known


class Indicators:
    """An indicator that a fault's current passes sees what the substation does, at its own voltage."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        channels = np.flatnonzero(layout.giving(Quantity.INDICATION) & layout.present)
        self._columns, self._phases = channels - len(layout.without_indicators.nodes), channels % 3
        if len(channels):
            network = feeder.network
            self._passes = passes(feeder, layout)[:, channels // 3].astype(float)
            self._turns = network.bus_volts[feeder.substation] / network.base_volts[layout.nodes[channels]]

    def log_likelihood(self, measurements: Measurements) -> np.ndarray | float:
        """(records, lines), against a fault whose current passes no indicator."""
        if not len(self._columns):
            return 0.0
        flags = measurements.indications[:, self._columns]
        before, during = measurements.without_indicators.phasors.transpose(1, 0, 2)
        rise = np.abs(during - before)[:, SUBSTATION_CURRENTS][:, self._phases] * self._turns
        # Where the substation's currents are missing, a phase counts as faulted if any indicator says so.
        any_set = np.stack(
            [(flags[:, self._phases == phase] > 0.5).any(axis=1) for phase in range(3)], axis=1
        )
        rise = np.where(np.isnan(rise), 3 * INDICATOR_AMPERES * any_set[:, self._phases], rise)
        enough = (1 + np.tanh((rise / INDICATOR_AMPERES - 1) / _BLUR)) / 2
        is_set = _WRONG + (1 - 2 * _WRONG) * enough
        ratio = np.where(flags > 0.5, is_set / _WRONG, (1 - is_set) / (1 - _WRONG))
        return np.where(np.isnan(flags), 0, np.log(ratio)) @ self._passes.T
