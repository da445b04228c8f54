"""What the substation records when a signal is injected into a faulted feeder."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from pmubench.papers.pso_svm.travelling_waves import WaveNetwork
from pmubench.papers.pso_svm.tree import Tree

_GROUND, _AERIAL = slice(0, 1), slice(1, 2)
_NEPERS = 7.0  # echoes that outlast a single shot's record wrap round at exp(-7) of their size


@dataclass(frozen=True)
class TreeFaults:
    """A batch of faults. Every array is (faults,)."""

    kind: np.ndarray  # "AG", "BC", ...
    section: np.ndarray  # index into `Tree.sections`
    position: np.ndarray  # 0 to 1 from the section's near end
    r_fault: np.ndarray  # ohms from each faulted phase to the common point
    r_ground: np.ndarray  # ohms from that point to ground, where the kind ends in G

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, which: slice | np.ndarray) -> "TreeFaults":
        return TreeFaults(**{name: column[which] for name, column in vars(self).items()})

    def km(self, tree: Tree) -> np.ndarray:
        """From the substation."""
        near_km, km = np.array([(section.near_km, section.km) for section in tree.sections])[self.section].T
        return near_km + self.position * km

    def involves(self, letter: str) -> np.ndarray:
        return np.char.find(self.kind, letter) >= 0


def fading(samples: int) -> np.ndarray:
    """An exponential window, under which a record has died away by its end."""
    return np.exp(-_NEPERS * np.arange(samples) / samples)


class Reflectometer:
    """The response to `drive`: (shots, ABC, samples), in units of the generator's volts.

    Every waveform ends in the axes (shots, volts/amperes, ABC, samples). If the drive is `repeated`, they are
    one period of the steady response, without direct current, which no current transformer passes.
    Otherwise it is fired once into a quiet feeder, and solved by the numerical Laplace transform.
    """

    def __init__(self, tree: Tree, drive: np.ndarray, samples_per_s: float, repeated: bool = True) -> None:
        injection, samples = tree.file.injection, drive.shape[-1]
        self._ohms = injection.ohms
        self._window = np.ones(samples) if repeated else fading(samples)
        self._bins = slice(1 if repeated else 0, None)
        self._source = fft.rfft(injection.volts * drive * self._window)[..., self._bins]
        s = samples_per_s * (2j * np.pi * fft.rfftfreq(samples) + (0 if repeated else _NEPERS / samples))
        self._network = WaveNetwork(tree, s[self._bins])
        self.incident = self._recorded(_by_mode(self._network.incident, self._source), self._source)
        self.healthy = self._recorded(_by_mode(self._network.healthy, self._source), self._source)

    def change(self, faults: TreeFaults) -> np.ndarray:
        """What each fault adds to `healthy`, along a new first axis."""
        transfer, ohms = (part[:, None] for part in self._network.thevenin(faults.section, faults.position))
        drawn = _fault_currents(faults, _by_mode(transfer, self._source), ohms)
        # Reciprocity: the fault's current acts on the substation as the source's does on the fault.
        return self._recorded(_by_mode(-self._ohms * transfer, drawn), 0.0)

    def _recorded(self, volts: np.ndarray, source: np.ndarray | float) -> np.ndarray:
        spectra = np.zeros((*volts.shape[:-2], 2, 3, len(self._window) // 2 + 1), complex)
        spectra[..., 0, :, self._bins] = volts
        spectra[..., 1, :, self._bins] = (source - volts) / self._ohms
        return fft.irfft(spectra, len(self._window)) / self._window


def _by_mode(gains: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """(..., ABC, frequencies) with the ground and aerial parts each times its own gain."""
    ground, aerial = gains[..., _GROUND, :], gains[..., _AERIAL, :]
    return aerial * phases + (ground - aerial) * phases.mean(axis=-2, keepdims=True)


def _fault_currents(faults: TreeFaults, volts: np.ndarray, ohms: np.ndarray) -> np.ndarray:
    """Amperes into each fault from its Thevenin source: (faults, shots, ABC, frequencies).

    Every faulted phase has the same impedance of its own, and all share one more. So the currents
    follow from the voltage across the shared one, with no matrix to invert and no trouble at zero ohms.
    """
    each = (slice(None), None, None, None)
    faulted = np.stack([faults.involves(phase) for phase in "ABC"], axis=1)[:, None, :, None]
    count = faulted.sum(axis=-2, keepdims=True)
    own = ohms[..., _AERIAL, :] + faults.r_fault[each]
    shared = (ohms[..., _GROUND, :] - ohms[..., _AERIAL, :]) / 3 + faults.r_ground[each]
    divider = np.where(faults.involves("G")[each], shared / (own + count * shared), 1 / count)
    common = divider * np.sum(volts * faulted, axis=-2, keepdims=True)
    return (volts - common) * (faulted / own)
