"""The fast recipe's input: views of a record in which a fault's line and type are nearly linear."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from pmubench.locators.cnn.inputs import FITTED_RECORDS, Inputs, reciprocal
from pmubench.locators.cnn.layers import CHANNELS, POOLED
from pmubench.locators.cnn.quantities import PARTNERS, Quantities, along, as_real, quantities
from pmubench.locators.cnn.whitening import Discriminants, Ranks, Regions, Whitening, sizes
from pmubench.sensors import SUBSTATION_CURRENTS, Measurements
from pmubench.simulation import FAULT_TYPES, Faults

_UNGROUNDED = ("AB", "BC", "AC", "ABC")
_REGIONS = 24
_HALF_WAVES = (3, 6, 12)  # across the range of a rank
_MOST_FINE_COLUMNS = 3000  # their covariance has to fit in memory, however many PMUs there are
_DISCRIMINANT_SHARE = 0.6  # of the input, at most
_CHUNK = 1024


class Views(Inputs):
    """Each value fills as many neighbouring positions as the network pools into one, so pooling loses none.

    Whitening magnifies round-off too, so it is done in double precision.
    """

    per_unit: Tensor  # (channels,)
    centre: Tensor  # (slots,) of the views, as is `gain`
    gain: Tensor

    def __init__(self, pmus: int, lines: int) -> None:
        super().__init__(pmus, lines)
        groups, slots = pmus + 1, CHANNELS * (self.length // POOLED)
        self.before, self.change, self.relative = (Whitening(self.length) for _ in range(3))
        self.impedances, self.impedance_ranks = Whitening(4 * groups), Ranks(4 * groups)
        self.pairs = Ranks(2 * PARTNERS * pmus)
        self.regions = Regions(3 * groups, _REGIONS)
        # A grounded fault stands out by a zero sequence that ungrounded ones in the same place do not have.
        self.earthing = nn.ModuleDict({name: Whitening(2 * groups, given=4 * groups) for name in _UNGROUNDED})
        fine = self._fine(quantities(torch.zeros(1, 2, 3 * groups, dtype=torch.complex128))).shape[1]
        self.discriminants = Discriminants(fine, min(lines, int(_DISCRIMINANT_SHARE * slots)))
        self.register_buffer("per_unit", torch.zeros(3 * groups, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(slots))
        self.register_buffer("gain", torch.zeros(slots))

    def read(self, measurements: Measurements) -> Tensor:
        return torch.tensor(measurements.phasors)

    def fit(self, records: Tensor, faults: Faults) -> None:
        # Many PMUs make wide records, so fewer of them are held at once.
        sample = records[: min(FITTED_RECORDS, FITTED_RECORDS * 64 // records.shape[2])]
        size = sample[:, 0].abs().mean(0)
        size[SUBSTATION_CURRENTS] = sample[:, :, SUBSTATION_CURRENTS].diff(dim=1).abs().mean()
        self.per_unit = reciprocal(size)
        self._fit_whitenings(self._quantities(sample), torch.tensor(faults.fault_type[: len(sample)]))
        lines = torch.tensor(faults.line[:FITTED_RECORDS])
        fine = (self._fine(self._quantities(chunk)) for chunk in records[:FITTED_RECORDS].split(_CHUNK))
        self.discriminants.fit(fine, lines, _CHUNK)
        views = self._views(records[: 2 * _CHUNK])
        # Each view is scaled as a whole, so that a column of noise stays small.
        gains = [
            (size * reciprocal(view.var(0).mean().sqrt(), 1e3)).expand(view.shape[1]) for view, size in views
        ]
        self.centre = torch.cat([view.mean(0) for view, _ in views])[: len(self.centre)]
        self.gain = torch.cat(gains)[: len(self.gain)]

    def forward(self, records: Tensor) -> Tensor:
        views = torch.cat([view for view, _ in self._views(records)], 1)[:, : len(self.centre)]
        blocks = ((views - self.centre) * self.gain).unflatten(1, (CHANNELS, -1))
        return nn.functional.pad(blocks.repeat_interleave(POOLED, 2), (0, self.length % POOLED))

    def _quantities(self, records: Tensor) -> Quantities:
        return quantities(records * self.per_unit)

    def _fit_whitenings(self, found: Quantities, fault_type: Tensor) -> None:
        self.before.fit(as_real(found.before))
        self.change.fit(as_real(found.change))
        self.relative.fit(as_real(found.relative))
        self.impedances.fit(as_real(found.impedances))
        self.impedance_ranks.fit(as_real(found.impedances))
        self.pairs.fit(as_real(found.pairs))
        self.regions.fit(found.relative, self.pairs(as_real(found.pairs)))
        for name, whitening in self.earthing.items():
            if (chosen := fault_type == FAULT_TYPES.index(name)).any():
                cast(Whitening, whitening).fit(as_real(found.earthing[chosen]))

    def _plain(self, found: Quantities) -> list[Tensor]:
        return [
            _squashed(self.impedances(as_real(found.impedances))),
            _squashed(self.relative(as_real(found.relative))),
            _squashed(self.change(as_real(found.change))),
            _squashed(self.before(as_real(found.before))),
        ]

    def _fine(self, found: Quantities) -> Tensor:
        """Far more columns than the input holds, each of which resolves some stretch of the feeder."""
        views = [
            _squashed(as_real(along(self.regions(found.relative), found.direction)), 3),
            *_with_waves(self.pairs(as_real(found.pairs)), _HALF_WAVES),
            *_with_waves(self.impedance_ranks(as_real(found.impedances)), _HALF_WAVES[:2]),
            *self._plain(found),
            as_real(found.direction).float(),
        ]
        fine = torch.cat(views, 1)
        stride = math.ceil(fine.shape[1] / _MOST_FINE_COLUMNS) | 1  # odd, to keep real and imaginary parts
        return fine[:, ::stride]

    def _views(self, records: Tensor) -> list[tuple[Tensor, float]]:
        """Each (records, columns) view and its size in the input. The last ones are cut where space ends."""
        found = self._quantities(records)
        earthing = {name: whitening(as_real(found.earthing)) for name, whitening in self.earthing.items()}
        three_phase = earthing["ABC"] * found.three_phase[:, None]
        impedances, *others = self._plain(found)
        return [
            (as_real(found.direction).float(), 1),
            (_squashed(torch.stack([sizes(residuals) for residuals in earthing.values()], 1)), 2),
            (_squashed(self.discriminants(self._fine(found))), 0.8),
            (_squashed(three_phase, 5), 2),
            (impedances, 0.7),
            (_squashed(three_phase), 2),
            *((view, 0.5) for view in others),
        ]


def _squashed(values: Tensor, knee: float = 1) -> Tensor:
    """Linear up to the knee, and logarithmic beyond."""
    return (values / knee).float().asinh()


def _with_waves(ranks: Tensor, half_waves: tuple[int, ...]) -> list[Tensor]:
    """Sines and cosines of a rank let a few steps of training draw a sharp boundary in it."""
    angles = [math.pi * count * ranks.float() for count in half_waves]
    return [ranks.float(), *map(torch.sin, angles), *map(torch.cos, angles)]
