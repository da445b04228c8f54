"""Quantities of a record that depend on where the fault is, and little on its type or resistance."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pmubench.features import to_sequences
from pmubench.sensors import SUBSTATION_CURRENTS

PARTNERS = 4  # each PMU is compared with this many others: every pair, up to nine PMUs

_FAULTED_SHARE = 0.4  # a phase counts as faulted from this share of the largest change of current
_LEAST_CURRENT = 1e-9  # per unit; keeps a quiet record finite
_POSITIVE_SEQUENCE = torch.from_numpy(to_sequences(np.eye(3))[:, 1])


def as_real(values: Tensor) -> Tensor:
    return torch.view_as_real(values).flatten(1)


@dataclass(frozen=True)
class Quantities:
    """Per unit and complex. A group is three channels: a PMU's voltages, or the substation's currents."""

    before: Tensor  # (records, channels)
    change: Tensor  # (records, channels) during minus before
    relative: Tensor  # (records, channels) `change` over that of the positive-sequence current
    direction: Tensor  # (records, ABC) the unit vector of the relative change of current
    impedances: Tensor  # (records, 2 x groups): of the path shared with the fault, then of what lies beyond
    pairs: Tensor  # (records, PARTNERS x PMUs) differences between two PMUs' shared impedances
    earthing: Tensor  # (records, 3 x groups) the zero sequence of `relative`, then `impedances`
    three_phase: Tensor  # (records,) whether all three currents changed


def along(values: Tensor, direction: Tensor) -> Tensor:
    """Each group's component along the change of current, which hardly depends on the fault's type."""
    return (values.unflatten(1, (-1, 3)) @ direction.conj()[:, :, None])[:, :, 0]


def quantities(phasors: Tensor) -> Quantities:
    before, during = phasors.unbind(1)
    change = during - before
    current = change[:, SUBSTATION_CURRENTS] @ _POSITIVE_SEQUENCE.to(phasors.device)[:, None]
    current = torch.where(current.abs() > _LEAST_CURRENT, current, _LEAST_CURRENT)
    relative, remaining = change / current, during / current
    amperes = relative[:, SUBSTATION_CURRENTS].abs()
    size = amperes.norm(dim=1, keepdim=True).clamp(min=1)
    direction = relative[:, SUBSTATION_CURRENTS] / size
    shared, beyond = along(relative, direction) / size, along(remaining, direction) / size
    buses = torch.cat([shared[:, :1], shared[:, 2:]], 1)
    shared[:, 1:2] = (current * size).log()  # in place of the current's own, which is 1
    zero_sequence = relative.unflatten(1, (-1, 3)).mean(2)
    return Quantities(
        before=before,
        change=change,
        relative=relative,
        direction=direction,
        impedances=torch.cat([shared, beyond], 1),
        pairs=torch.cat([buses - buses.roll(step + 1, 1) for step in range(PARTNERS)], 1),
        earthing=torch.cat([zero_sequence, shared, beyond], 1),
        three_phase=amperes.amin(1) > _FAULTED_SHARE * amperes.amax(1),
    )
