"""The healthy feeder at many frequencies, exactly: each line is a pair of travelling waves.

Transposed lines and balanced transformers leave the ground mode (zero sequence) and the two aerial
modes (positive and negative sequence) uncoupled, so the feeder is two single-wire trees. Only a fault
joins them. Arrays here end in the axes (ground/aerial, frequencies).
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pmubench.papers.pso_svm.tree import Section, TransformerEntry, Tree, TreeFile


@dataclass(frozen=True)
class _Wave:
    """What a line does to a travelling wave."""

    surge: np.ndarray  # characteristic impedance, ohms
    propagation: np.ndarray  # per km
    km: float

    def reflection(self, admittance: np.ndarray) -> np.ndarray:
        """Equation 7, at an end loaded with `admittance`."""
        return (1 - self.surge * admittance) / (1 + self.surge * admittance)

    def delay(self, km: float | np.ndarray) -> np.ndarray:
        return np.exp(-self.propagation * km)

    def looking_in(self, admittance: np.ndarray) -> np.ndarray:
        """The admittance at one end when `admittance` loads the other."""
        echo = self.reflection(admittance) * self.delay(2 * self.km)
        return (1 - echo) / (1 + echo) / self.surge


@dataclass(frozen=True)
class _LineSpan:
    """A line in its place in the tree."""

    wave: _Wave
    near: np.ndarray  # reflection coefficient of all that lies behind the near end
    far: np.ndarray  # and of all that lies beyond the far end
    launched: np.ndarray  # volts of the outward wave at the near end, per volt of the source


class WaveNetwork:
    def __init__(self, tree: Tree, s: np.ndarray) -> None:
        """`s` are complex frequencies, per second."""
        file = tree.file
        waves = {section.far: _wave(section, file.hertz, s) for section in tree.sections}
        beyond, entering = _inwards(tree, waves, s)
        source = 1 / file.injection.ohms
        first = [waves[section.far] for section in tree.sections if section.near == file.substation]
        endless = np.sum([1 / wave.surge for wave in first], axis=0)
        # Substation volts per source volt: were the first lines endless, and as they are.
        self.incident: np.ndarray = source / (source + endless)
        self.healthy: np.ndarray = source / (source + beyond[file.substation])

        self._spans: list[_LineSpan] = []
        around = {file.substation: source + beyond[file.substation]}  # all the admittance at a bus
        volts = {file.substation: self.healthy}
        for section in tree.sections:
            wave = waves[section.far]
            behind = around[section.near] - entering[section.far]
            far = wave.reflection(beyond[section.far])
            launched = volts[section.near] / (1 + far * wave.delay(2 * wave.km))
            self._spans.append(_LineSpan(wave, wave.reflection(behind), far, launched))
            around[section.far] = wave.looking_in(behind) + beyond[section.far]
            volts[section.far] = launched * wave.delay(wave.km) * (1 + far)

    def thevenin(self, sections: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Open-circuit volts per source volt, and ohms, at each point: (points, modes, frequencies)."""
        volts = np.empty((len(sections), *self.healthy.shape), complex)
        ohms = np.empty_like(volts)
        for index in np.unique(sections):
            span, here = self._spans[index], sections == index
            wave = span.wave
            km = positions[here, None, None] * wave.km
            outward = wave.delay(km)
            from_near, from_far = span.near * outward**2, span.far * wave.delay(2 * (wave.km - km))
            volts[here] = span.launched * outward * (1 + from_far)
            ohms[here] = wave.surge / 2 * (1 + from_near) * (1 + from_far) / (1 - from_near * from_far)
        return volts, ohms


def _inwards(
    tree: Tree, waves: dict[str, _Wave], s: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """By bus: the admittance at and beyond it, and that admittance seen through the line that feeds it."""
    beyond: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, len(s)), complex))
    for transformer in tree.file.transformer:
        beyond[transformer.bus] += _admittance(transformer, tree.file, s)
    entering = {}
    for section in reversed(tree.sections):
        entering[section.far] = waves[section.far].looking_in(beyond[section.far])
        beyond[section.near] += entering[section.far]
    return beyond, entering


def _wave(section: Section, rated_hertz: float, s: np.ndarray) -> _Wave:
    modes = (section.zero, section.positive)
    r, x, speed = np.array([(m.r_ohm_per_km, m.x_ohm_per_km, m.km_per_s) for m in modes]).T[..., None]
    henry = x / (2 * np.pi * rated_hertz)
    series = r + s * henry
    shunt = s / (henry * speed**2)
    surge = np.sqrt(series / shunt)
    return _Wave(surge, surge * shunt, section.km)


def _admittance(transformer: TransformerEntry, file: TreeFile, s: np.ndarray) -> np.ndarray:
    """The leakage inductance in series with a resistive and inductive load, seen from the primary."""
    base = 1e3 * file.kv**2 / transformer.kva
    j = s / (2 * np.pi * file.hertz)  # what one unit of rated reactance becomes
    leakage = base * transformer.impedance_percent / 100 * j
    full_load = base * (transformer.power_factor + np.sqrt(1 - transformer.power_factor**2) * j)
    loaded = transformer.loading / (transformer.loading * leakage + full_load)
    # A delta primary blocks the ground mode; a delta secondary shorts it behind the leakage.
    ground = {"wye-wye": loaded, "wye-delta": 1 / leakage}.get(transformer.connection, 0 * loaded)
    return np.array([ground, loaded])
