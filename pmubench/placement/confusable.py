"""How well PMUs and meters tell a fault from the same fault on another line, by the linear network model.

A sample is a fault drawn over all types, positions and resistances. Any other line that could carry it is
an alternative: drawing the current that makes the substation see the same, it traces a segment of possible
readings from its bus1 to its bus2. Its evidence is the Gaussian likelihood of the sample's readings,
integrated along that segment, times its prior odds. Each sensor adds its own terms to the exponent, so a set
of PMUs is scored by summing stored terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from pmubench.feeder import GROUND, Feeder
from pmubench.feeder.topology import nearest_lines
from pmubench.sensors import FRAMES, SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Layout
from pmubench.simulation import Conditions, Faults, fault_prior
from pmubench.simulation.faults import FAULTED_PHASES, GROUNDED
from pmubench.simulation.linear import LinearModel
from pmubench.workers import in_threads

_NEAREST = 24  # lines that a sample keeps as alternatives
_FAR = 20  # and about as many as this stand for all the others
NEGLIGIBLE = 1e-3  # of the true line's evidence
_RULED_OUT = 40  # an exponent beyond which no evidence is left
_LEAST_ERROR = 5e-5  # even exact PMUs meet a model that is this far off
_PAIRS_A_BLOCK = 60_000


@dataclass(frozen=True)
class _Errors:
    """Standard deviations, as shares."""

    noise: float  # of a phasor's change, in each of its two parts
    gain: float  # of a channel
    impedance: float  # of a stretch of about four lines, whose errors partly cancel
    load: float  # of the voltage drop that loads cause
    change: float  # of each channel's change, which the pre-fault phasors do not cancel
    current: float  # of a current in a fault, beyond `gain`
    source: float  # of the source's impedance
    common: float  # of the impedance of all lines together

    @classmethod
    def under(cls, conditions: Conditions) -> "_Errors":
        frames: float = FRAMES
        if conditions.cycles:
            frames = 2 / (1 / FRAMES + 1 / min(np.sqrt(np.prod(conditions.cycles)), FRAMES))
        gain = _deviation(conditions.gain_error, conditions.angle_error_degrees)
        spreads = conditions.noise / np.sqrt(frames), gain, conditions.impedance_error / np.sqrt(3 * 4)
        noise, gain, impedance = np.maximum(spreads, _LEAST_ERROR)
        return cls(
            noise=noise,
            gain=gain,
            impedance=impedance,
            load=conditions.load_spread / 2,
            change=_deviation(conditions.change_error, conditions.change_error_degrees),
            current=_deviation(conditions.fault_current_error, conditions.fault_current_error_degrees),
            source=np.ptp(np.log(conditions.source_impedance)) / np.sqrt(12),
            common=np.hypot(conditions.earth_return_error, conditions.conductor_error) / np.sqrt(3) / 3,
        )


def _deviation(share: float, degrees: float) -> float:
    """Of each part of a phasor whose errors of magnitude and angle are uniform within these."""
    return np.hypot(share, np.radians(degrees)) / np.sqrt(6)


@dataclass(frozen=True, eq=False)
class Confusable:
    """Pairs of a sample and a line, in the order of the samples. The sample's own line is among them.

    The terms are the sums of products of four whitened vectors: the line's readings at bus1 less the
    sample's (d), their change to bus2 (s), and what a common error of magnitude (m) or angle (a) does.
    """

    sample: np.ndarray  # (pairs,)
    line: np.ndarray  # (pairs,)
    own: np.ndarray  # (pairs,) whether the line is the sample's
    odds: np.ndarray  # (pairs,) the line's prior odds against the sample's
    stands_for: np.ndarray  # (pairs,) how many lines
    base: np.ndarray  # (10, pairs, 1) dd, ds, ss, dm, da, sm, sa, mm, ma, aa of the substation and the priors
    terms: np.ndarray  # (10, pairs, buses) the same for a PMU or a meter at each bus
    amperes: np.ndarray  # (samples, ABC) the size of each one's current

    def shares(self, terms: np.ndarray, pairs: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(pairs, columns) each line's probability, given its sample, for summed `terms` of those pairs."""
        evidence = overlap(terms) * (self.stands_for * self.odds)[pairs, None]
        _, starts, sample = np.unique(self.sample[pairs], return_index=True, return_inverse=True)
        return evidence / np.add.reduceat(evidence, starts)[sample]


def overlap(terms: np.ndarray) -> np.ndarray:
    """For summed terms, the share of each pair's line whose faults look like the sample: its evidence."""
    dd, ds, ss, dm, da, sm, sa, mm, ma, aa = terms
    # Let the common errors take what they can: two steps of elimination.
    da, sa, aa = da - dm * ma / mm, sa - sm * ma / mm, aa - ma**2 / mm
    dd, ds = dd - dm**2 / mm - da**2 / aa, ds - dm * sm / mm - da * sa / aa
    ss = np.maximum(ss - sm**2 / mm - sa**2 / aa, 1e-6)
    # The exponent is halved, because the sample's own readings are as noisy as the other's.
    vertex = -ds / ss
    exponent = np.maximum(dd + ds * vertex, 0) / 4
    near = exponent < _RULED_OUT
    width, vertex, share = np.sqrt(ss[near] / 4), vertex[near], np.zeros(exponent.shape)
    area = np.sqrt(np.pi) / 2 * (erf(width * (1 - vertex)) + erf(width * vertex)) / width
    share[near] = np.exp(-exponent[near]) * area
    return share


def find_confusable(
    feeder: Feeder,
    conditions: Conditions,
    samples: Faults,
    buses: Sequence[str],
    rng: np.random.Generator,
    among: np.ndarray | None = None,
    *,
    meters: Sequence[str] = (),
    precision: type = np.float64,
) -> Confusable:
    """The pairs that the substation alone leaves open, with the terms of a PMU at each of `buses`.

    Those of a meter at each of `meters` follow, and all are kept in this `precision`.
    `among`, (lines, any number) of labels, limits the lines that each line's faults are compared with.
    """
    if among is None:
        among = np.broadcast_to(np.arange(len(feeder.lines)), (len(feeder.lines),) * 2)
    has_angle = np.arange(len(buses) + len(meters)) < len(buses)
    model = _Readings(feeder, conditions, samples, (*buses, *meters), among)
    step = max(1, _PAIRS_A_BLOCK // among.shape[1])
    blocks = np.split(np.arange(len(samples)), range(step, len(samples), step))
    found = in_threads(lambda job: model.open_pairs(*job), zip(blocks, rng.spawn(len(blocks)), strict=True))
    sample, line, odds, stands_for, base = (
        np.concatenate(column, axis=-1) for column in zip(*found, strict=True)
    )
    terms: np.ndarray = np.empty((10, len(sample), len(has_angle)), precision)
    step = max(1, _PAIRS_A_BLOCK // 4 // max(len(has_angle), 1))

    def fill(start: int) -> None:
        pairs = slice(start, start + step)
        terms[:, pairs] = model.voltage_terms(sample[pairs], line[pairs], has_angle)

    in_threads(fill, range(0, len(sample), step))
    own = line == samples.line[sample]
    return Confusable(sample, line, own, odds, stands_for, base[..., None], terms, model.sample_amperes)


class _Readings:
    """Readings are changes in per unit of each channel's nominal voltage; their last axis is ABC."""

    def __init__(
        self, feeder: Feeder, conditions: Conditions, samples: Faults, buses: Sequence[str], among: np.ndarray
    ) -> None:
        self._errors, self._samples, self._among = _Errors.under(conditions), samples, among
        self._prior = fault_prior(feeder, conditions)
        self._nearest = nearest_lines(feeder, _NEAREST)
        model, layout = LinearModel(feeder), Layout.of(feeder, buses)
        order = np.concatenate([np.arange(6), *(np.flatnonzero(layout.of_sensor(bus))[:3] for bus in buses)])
        sources, nodes = model.sources(), layout.nodes[order]
        nominal = np.where(nodes == GROUND, np.inf, np.abs(feeder.network.voltages[nodes]) + 1e-9)
        responses = model.responses(layout)[..., order].cumsum(axis=1) / nominal  # at bus1 and at bus2
        self._volts = sources.volts.cumsum(axis=1)
        self._ohms = np.stack([sources.ohms[:, 0], sources.ohms.sum(axis=1)], axis=1)
        self._base = np.abs(self._volts).max(axis=(1, 2))
        self._before = (feeder.network.voltages[nodes] / nominal)[6:].reshape(-1, 3)
        self._substation, self._pmus = responses[..., :6], responses[..., 6:]
        self._carries = ((model.ends[:, :1] != GROUND) | ~FAULTED_PHASES).all(axis=2)  # (lines, types)

        amperes = sources.currents(samples)
        self.sample_amperes = np.abs(amperes)
        self._seen = _between(
            np.einsum("fp,fepc->fec", amperes, self._substation[samples.line]), samples.position
        )
        balance = np.where(
            np.arange(6) < 3, 1, 1 / np.median(np.abs(self._seen[:, SUBSTATION_CURRENTS]).max(axis=1))
        )
        faulted = (self._substation * balance)[:, None] * FAULTED_PHASES[:, None, :, None]
        self._matching = balance[:, None] * np.linalg.pinv(faulted)  # (lines, types, ends, 6, ABC)

    def open_pairs(self, block: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """`Confusable`'s sample, line, odds, stands_for and base, for the pairs that have any evidence."""
        samples = self._samples
        among = self._among[samples.line[block]]
        row, column = np.nonzero(self._carries[among, samples.fault_type[block, None]])
        sample, line = block[row], among[row, column]
        own = line == samples.line[sample]
        base = self._base_terms(sample, line, np.flatnonzero(own), row)
        kinds = samples.fault_type[sample]
        odds = self._prior[line, kinds] / (self._prior[samples.line[sample], kinds] + 1e-300)
        odds[own] = 1
        evidence = overlap(base) * odds
        kept = np.flatnonzero(evidence > NEGLIGIBLE * evidence[own][row])
        far = (self._nearest[samples.line[sample[kept]]] != line[kept, None]).all(axis=1)
        weight = np.where(far, np.bincount(row[kept], far)[row[kept]] / _FAR, 1).clip(min=1)
        drawn = rng.random(len(kept)) * weight < 1
        kept = kept[drawn]
        return sample[kept], line[kept], odds[kept], weight[drawn], base[:, kept]

    def voltage_terms(self, sample: np.ndarray, line: np.ndarray, has_angle: np.ndarray) -> np.ndarray:
        """(10, pairs, buses), where each bus has a PMU if it `has_angle`, and else a meter."""
        errors, (rows, row) = self._errors, np.unique(sample, return_inverse=True)
        faults = self._samples[rows]

        def readings(sample: np.ndarray, line: np.ndarray) -> np.ndarray:
            at_ends = self._amperes(sample, line)[:, :, None] @ self._pmus[line]
            return at_ends.reshape(len(line), 2, -1, 3)

        true = _between(readings(rows, faults.line), faults.position)
        sag = _between(self._sag(faults.line, self._amperes(rows, faults.line)), faults.position)[:, None]
        before = self._volts[faults.line, :1] / self._base[faults.line, None, None]
        both = (self._before != 0) & (before != 0)
        # Loads between the PMU and the fault are known only roughly; PMU errors cap what that costs.
        unknown = np.minimum(errors.load * np.abs(self._before - before) * both, errors.gain)
        unknown = np.hypot(unknown, errors.change)
        spread = (
            np.hypot(errors.noise * np.abs(self._before + true), unknown * np.abs(true)) + _LEAST_ERROR / 5
        )
        facing = np.exp(1j * np.angle(self._before + true))[:, ~has_angle]

        def visible(change: np.ndarray, row: np.ndarray | slice) -> np.ndarray:
            """A meter sees only the part of a change that is in phase with its voltage."""
            change = change / spread[row]
            change[:, ~has_angle] = (change[:, ~has_angle] * facing[row].conj()).real
            return change

        # The lines between them may be longer or shorter than the model's, which moves one direction.
        drop = visible((true - sag) * both * errors.impedance, slice(None))
        size = np.sqrt(_product(drop, drop))[..., None] + 1e-12
        direction, kept = drop / size, 1 / np.sqrt(1 + size**2)

        def whiten(change: np.ndarray, row: np.ndarray | slice) -> np.ndarray:
            change, along = visible(change, row), direction[row]
            return change - along * ((1 - kept[row]) * _product(change, along)[..., None])

        other = readings(sample, line)
        common = (whiten(true * turn, slice(None))[row] for turn in (1, 1j))
        return _terms(whiten(other[:, 0] - true[row], row), whiten(other[:, 1] - other[:, 0], row), *common)

    def _base_terms(
        self, sample: np.ndarray, line: np.ndarray, own: np.ndarray, row: np.ndarray
    ) -> np.ndarray:
        """(10, pairs): the substation's PMU, the fault's own Ohm's law, and the common errors' priors."""
        errors, faults = self._errors, self._samples[sample]
        amperes = self._amperes(sample, line)
        sag = self._sag(line, amperes)
        phases = FAULTED_PHASES[faults.fault_type][:, None]
        at_fault = (self._volts[line] / self._base[line, None, None] + sag) * phases
        # What resistances can explain of the voltage at the fault is no evidence.
        grounded, several = GROUNDED[faults.fault_type, None, None], phases.sum(axis=2, keepdims=True) > 1
        star = np.where(grounded, amperes.sum(axis=2, keepdims=True), 1) * phases * several
        explained = _orthonormal([amperes, star, 1j * star * ~grounded])

        def unexplained(volts: np.ndarray, pairs: np.ndarray | slice = slice(None)) -> np.ndarray:
            return volts - sum(axis[pairs] * _product(axis[pairs], volts)[..., None] for axis in explained)

        def true(at_ends: np.ndarray) -> np.ndarray:
            return _between(at_ends, faults.position[own])[row]

        substation = np.einsum("fep,fepc->fec", amperes, self._substation[line])
        other = np.concatenate([substation, unexplained(at_fault)], axis=2)
        seen = true(other[own])
        size = np.abs(seen[:, SUBSTATION_CURRENTS]).max(axis=1, keepdims=True)
        ohmic = np.abs(true(at_fault[own])).max(axis=1, keepdims=True)
        sagged = np.abs(seen[:, SUBSTATION_VOLTAGES]).max(axis=1, keepdims=True)
        of_current = np.hypot(errors.gain, errors.current)
        of_volts = np.hypot(errors.noise, errors.source * sagged)
        spread = np.hstack([of_volts, 3 * errors.gain * size, of_current * ohmic + errors.noise]).repeat(
            3, axis=1
        )
        common = (
            np.hstack(
                [turn * seen[:, :3], 0 * seen[:, :3], true(unexplained(turn * (sag * phases)[own], own))]
            )
            for turn in (1, 1j)
        )
        terms = _terms(
            *(vector / spread for vector in (other[:, 0] - seen, other[:, 1] - other[:, 0], *common))
        )
        terms[7] += 1 / (errors.gain**2 + errors.current**2 + errors.impedance**2 + errors.common**2)
        terms[9] += 1 / (errors.gain**2 + errors.current**2 + errors.common**2)
        return terms

    def _amperes(self, sample: np.ndarray, line: np.ndarray) -> np.ndarray:
        """(pairs, ends, ABC) drawn at each end of the line to make the substation see the sample."""
        matching = self._matching[line, self._samples.fault_type[sample]]
        return np.einsum("fc,fecp->fep", self._seen[sample], matching)

    def _sag(self, line: np.ndarray, amperes: np.ndarray) -> np.ndarray:
        return -np.einsum("fepq,feq->fep", self._ohms[line], amperes) / self._base[line, None, None]


def _between(at_ends: np.ndarray, position: np.ndarray) -> np.ndarray:
    return at_ends[:, 0] + position.reshape(-1, *[1] * (at_ends.ndim - 2)) * (at_ends[:, 1] - at_ends[:, 0])


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The real inner product over the last axis."""
    return np.einsum(
        "...i,...i->...", *(np.ascontiguousarray(side).view(np.float64) for side in (first, second))
    )


def _orthonormal(vectors: list[np.ndarray]) -> list[np.ndarray]:
    axes: list[np.ndarray] = []
    for vector in vectors:
        rest = vector - sum(axis * _product(axis, vector)[..., None] for axis in axes)
        axes.append(rest / np.sqrt(_product(rest, rest) + 1e-30)[..., None])
    return axes


def _terms(d: np.ndarray, s: np.ndarray, m: np.ndarray, a: np.ndarray) -> np.ndarray:
    pairs = (d, d), (d, s), (s, s), (d, m), (d, a), (s, m), (s, a), (m, m), (m, a), (a, a)
    return np.stack([_product(*pair) for pair in pairs])
