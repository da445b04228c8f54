"""The fast recipe's input: views of a record in which a fault's line and type are nearly linear."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pmubench.features import to_sequences
from pmubench.locators.cnn.inputs import FITTED_RECORDS, Inputs, input_length, reciprocal
from pmubench.locators.cnn.network import CHANNELS
from pmubench.locators.cnn.whitening import Ranks, Regions, Whitening
from pmubench.simulation import FAULT_TYPES, Faults, Measurements
from pmubench.simulation.measurements import CURRENTS

_REGIONS = 24
_PARTNERS = 4  # each PMU is compared with this many others: every pair, up to nine PMUs
_HALF_WAVES = (3, 6, 12)  # across the range of a rank
_FAULTED_SHARE = 0.4  # a phase counts as faulted from this share of the largest change of current
_LEAST_CURRENT = 1e-9  # per unit; keeps a quiet record finite
_POSITIVE_SEQUENCE = torch.from_numpy(to_sequences(torch.eye(3).numpy())[:, 1])
O = {}


def _real(values: Tensor) -> Tensor:
    return torch.view_as_real(values).flatten(1)


@dataclass(frozen=True)
class _Quantities:
    """Per unit and complex. A group is three channels: a PMU's voltages, or the substation's currents."""

    before: Tensor  # (records, channels)
    change: Tensor  # (records, channels) during minus before
    relative: Tensor  # (records, channels) `change` over that of the positive-sequence current
    direction: Tensor  # (records, ABC) the unit vector of the relative change of current
    impedances: Tensor  # (records, 2 x groups): of the path shared with the fault, then of what lies beyond
    pairs: Tensor  # (records, _PARTNERS x PMUs) differences between two PMUs' shared impedances
    earthing: Tensor  # (records, 4 x groups) zero-sequence quantities beside `impedances`
    three_phase: Tensor  # (records,) whether all three currents changed


def _along(values: Tensor, direction: Tensor) -> Tensor:
    """Each group's component along the change of current, which hardly depends on the fault's type."""
    return (values.unflatten(1, (-1, 3)) @ direction.conj()[:, :, None])[:, :, 0]


def _quantities(phasors: Tensor) -> _Quantities:
    before, during = phasors.unbind(1)
    change = during - before
    current = change[:, CURRENTS] @ _POSITIVE_SEQUENCE.to(phasors.device)[:, None]
    current = torch.where(current.abs() > _LEAST_CURRENT, current, _LEAST_CURRENT)
    relative, remaining = change / current, during / current
    amperes = relative[:, CURRENTS].abs()
    size = amperes.norm(dim=1, keepdim=True).clamp(min=1)
    direction = relative[:, CURRENTS] / size
    shared, beyond = _along(relative, direction) / size, _along(remaining, direction) / size
    buses = torch.cat([shared[:, :1], shared[:, 2:]], 1)
    shared[:, 1:2] = (current * size).log()  # in place of the current's own, which is 1
    zero_sequences = [values.unflatten(1, (-1, 3)).mean(2) for values in (relative, remaining)]
    return _Quantities(
        before=before,
        change=change,
        relative=relative,
        direction=direction,
        impedances=torch.cat([shared, beyond], 1),
        pairs=torch.cat([buses - buses.roll(step + 1, 1) for step in range(_PARTNERS)], 1),
        earthing=torch.cat([*zero_sequences, shared, beyond], 1),
        three_phase=amperes.amin(1) > _FAULTED_SHARE * amperes.amax(1),
    )


class Views(Inputs):
    """Whitening magnifies round-off too, so all is in double precision until the last step."""

    per_unit: Tensor  # (channels,)
    centre: Tensor  # (CHANNELS x length,) of the views, as is `gain`
    gain: Tensor

    def __init__(self, pmus: int) -> None:
        super().__init__(pmus)
        groups, length = pmus + 1, input_length(pmus)
        self.before, self.change, self.relative = Whitening(length), Whitening(length), Whitening(length)
        self.impedances, self.earthing = Whitening(4 * groups), Whitening(8 * groups)
        self.pairs, self.beyond = Ranks(2 * _PARTNERS * pmus), Ranks(4 * groups)
        self.regions = Regions(3 * groups, _REGIONS)
        self.register_buffer("per_unit", torch.zeros(3 * groups, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(CHANNELS * length))
        self.register_buffer("gain", torch.zeros(CHANNELS * length))

    def read(self, measurements: Measurements) -> Tensor:
        return torch.tensor(measurements.phasors)

    def fit(self, records: Tensor, faults: Faults) -> None:
        ungrounded = records[torch.from_numpy(faults.fault_type == FAULT_TYPES.index("ABC"))]
        records = records[:FITTED_RECORDS]
        size = records[:, 0].abs().mean(0)
        size[CURRENTS] = records[:, :, CURRENTS].diff(dim=1).abs().mean()
        self.per_unit = reciprocal(size)
        found = _quantities(records * self.per_unit)
        self.before.fit(_real(found.before))
        self.change.fit(_real(found.change))
        self.relative.fit(_real(found.relative))
        self.impedances.fit(_real(found.impedances))
        self.beyond.fit(_real(found.impedances))
        self.pairs.fit(_real(found.pairs))
        self.regions.fit(found.relative, self.pairs(_real(found.pairs)))
        if len(ungrounded):  # an ABCG fault stands out as one that does not fit them
            self.earthing.fit(_real(_quantities(ungrounded[:FITTED_RECORDS] * self.per_unit).earthing))
        views = self._views(records[:4096])
        centre = torch.cat([view.mean(0) for view in views])
        gain = torch.cat([reciprocal(view.var(0).mean().sqrt(), 1e3).expand(view.shape[1]) for view in views])
        self.centre[: len(centre)], self.gain[: len(gain)] = centre, gain
        self.gain *= O.get('gain', 1)
        # What is left holds a fixed pattern, from which a convolution can tell where along the length it is.
        spare = torch.arange(len(centre), len(self.centre))
        self.centre[spare], self.gain[spare] = torch.randn(len(spare), generator=torch.Generator().manual_seed(0)), 1

    def forward(self, records: Tensor) -> Tensor:
        views = torch.cat(self._views(records), 1)
        filled = torch.nn.functional.pad(views, (0, len(self.centre) - views.shape[1]))
        return ((filled - self.centre) * self.gain).unflatten(1, (CHANNELS, -1))

    def _views(self, records: Tensor) -> list[Tensor]:
        found = _quantities(records * self.per_unit)
        earthing = self.earthing(_real(found.earthing)) * found.three_phase[:, None]
        whitened = [
            0.3 * _real(_along(self.regions(found.relative), found.direction)),
            self.before(_real(found.before)),
            self.change(_real(found.change)),
            self.relative(_real(found.relative)),
            self.impedances(_real(found.impedances)),
            0.3 * earthing,
            3 * earthing,
        ]
        ranks = self.pairs(_real(found.pairs)).float()
        beyond = self.beyond(_real(found.impedances)).float()
        waves = [wave(math.pi * count * ranks) for count in _HALF_WAVES for wave in (torch.sin, torch.cos)]
        waves += [wave(math.pi * 4 * beyond) for wave in (torch.sin, torch.cos)]
        return [*(view.float().asinh() for view in whitened), ranks, beyond, _real(found.direction).float(), *waves]
