"""The signature that the feeder's nominal network model gives a fault, whatever lies upstream."""

import numpy as np

from pmubench.feeder import Feeder
from pmubench.locators.model_based.signature import LiveChannels
from pmubench.simulation import Faults
from pmubench.simulation.linear import LinearModel, along_line, channel_rows

# A source with this many times its least impedance in some direction passes no current there.
_UNGROUNDED = 20
_INSTRUMENT_ERROR = 0.005  # of the substation's change in voltage


class NominalModel:
    """With the substation's voltages and currents both measured, the source's impedance need not be known.

    What the voltages change by, beyond what the currents drop in the file's source impedance, is the *source
    change*. Putting a voltage of that size behind the file's source makes the model exact downstream.
    """

    def __init__(self, feeder: Feeder, channels: LiveChannels) -> None:
        model = LinearModel(feeder)
        self._sources = sources = model.sources()
        self.ohms = sources.ohms  # (lines, 3, ABC, ABC)
        # (lines, 2, ABC, channels) for each ampere of the fault
        self.responses = model.responses(channels.layout)[..., channels.live] / channels.volts
        own = channels.of_sensor(feeder.substation)
        self.source_channels = np.flatnonzero(own)  # its voltages, and then its currents
        self.source_voltages = np.flatnonzero(own & ~channels.is_current)
        volts = channels.volts[self.source_voltages]
        nodes = channels.layout.nodes[channels.live[self.source_voltages]]
        behind, reach = _seen_from_the_source(feeder, model, nodes)
        # (phases, source channels)
        self._change_of_source = behind * np.tile(volts, 2) / volts[:, None]
        reach = np.pad(reach * volts, ((0, 1), (0, 3 - len(nodes))))  # the extra row is GROUND
        # (channels, ABC) and (lines, 2, ABC, 1 + ABC) for each per unit of source change
        self.source_responses = (channel_rows(feeder, channels.layout) @ reach[:-1])[channels.live]
        self.source_responses /= channels.volts[:, None]
        self.volts = np.concatenate([sources.volts[..., None], along_line(reach[model.ends])], axis=3)

    def source_change(self, change: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(records, ABC) per unit, shrunk where the instruments' errors could explain it; and by how much."""
        measured = change[:, self.source_channels] @ self._change_of_source.T
        sag = np.square(np.abs(change[:, self.source_voltages])).sum(axis=1)
        size, doubt = np.square(np.abs(measured)).sum(axis=1), 12 * noise**2 + _INSTRUMENT_ERROR**2 * sag
        kept = size / (size + doubt + 1e-30)
        return np.pad(measured * kept[:, None], ((0, 0), (0, 3 - measured.shape[1]))), kept

    def change(self, faults: Faults, source_change: np.ndarray | None = None) -> np.ndarray:
        """(faults, channels) the signature of each fault."""
        drive = np.ones((len(faults), 1)) * [1, 0, 0, 0j]
        if source_change is not None:
            drive[:, 1:] = source_change
        powers = faults.position[:, None] ** np.arange(3)
        open_circuit = np.einsum(
            "fk,fkpd,fd->fp", powers[:, :2], self.volts[faults.line], drive, optimize=True
        )
        amperes = self._sources.driven_by(open_circuit, faults)
        change = drive[:, 1:] @ self.source_responses.T
        for power, phase in np.ndindex(2, 3):
            change += (
                self.responses[faults.line, power, phase] * (amperes[:, phase] * powers[:, power])[:, None]
            )
        return change


def _seen_from_the_source(
    feeder: Feeder, model: LinearModel, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For the substation's `nodes`, two matrices in volts and amperes.

    The first turns the changes of their voltages and currents into the source change. The second, (network
    nodes, phases), is how each node's voltage follows that change.
    """
    network, identity = feeder.network, np.eye(len(nodes))
    injected = model.transfer(np.arange(len(network.nodes)) == nodes[:, None])[:-1]  # Y is symmetric
    phases = [network.nodes[node][1] - 1 for node in nodes]
    upstream_share = identity - (network.feed @ injected)[phases]  # of a current injected at the substation
    admittance = upstream_share @ np.linalg.inv(injected[nodes])
    _, siemens, directions = np.linalg.svd(admittance)
    stiff = directions[siemens > siemens[0] / _UNGROUNDED]
    behind = np.hstack([stiff.conj().T @ stiff, np.linalg.pinv(admittance, 1 / _UNGROUNDED)])
    return behind, injected @ admittance
