"""Mistakes in setting sensors up that a record may hide, and what the record would be without each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from pmubench.locators.interface import Suspect
from pmubench.locators.model_based.signature import LiveChannels, Signatures

# How often each kind of mistake is taken to be made, before the record is seen.
_RATIO_SHARE, _ONE_PHASE_SHARE, _SWAP_SHARE = 0.005, 0.0005, 0.001
_STEPS = np.arange(2, 25)  # a ratio is wrong by 1.07 to the power of one of these, either way
_RATIOS = (*1.07**_STEPS, *1.07 ** -_STEPS.astype(float), -1.0)


@dataclass(frozen=True, eq=False)
class Mistake:
    """Undoing it gives channel i the values of channel `order[i]`, times a factor."""

    suspect: Suspect
    log_prior: float
    order: np.ndarray  # (channels,)
    change_factors: np.ndarray  # (channels,)
    context_factors: np.ndarray  # (channels,)

    def undone(self, seen: Signatures) -> Signatures:
        change, context = seen.change[:, self.order], seen.context[:, self.order]
        return replace(seen, change=change * self.change_factors, context=context * self.context_factors)

    @property
    def log_volume(self) -> float:
        """What undoing it does to the density of the pre-fault phasors."""
        return 2 * float(np.log(np.abs(self.context_factors)).sum())


def possible_mistakes(channels: LiveChannels) -> list[Mistake]:
    """A voltage's own ratio and polarity are not among them, because its signature cancels both."""
    return [*_wrong_ratios(channels), *_swaps(channels)]


def _wrong_ratios(channels: LiveChannels) -> Iterator[Mistake]:
    every = np.arange(len(channels.live))
    for sensor in channels.layout.names:
        own = np.flatnonzero(channels.of_sensor(sensor) & channels.is_current)
        if not len(own):
            continue
        names = [channels.layout.channels[index] for index in channels.live[own]]
        affected = [(own, f"The currents of {sensor} read", _RATIO_SHARE)]
        if len(own) > 1:
            affected += [
                (np.array([one]), f"{name} reads", _ONE_PHASE_SHARE)
                for one, name in zip(own, names, strict=True)
            ]
        for which, subject, share in affected:
            for ratio in _RATIOS:
                wrong = "the reverse of" if ratio < 0 else f"about {ratio:.2g} times"
                reason = (
                    f"{subject} {wrong} what the voltages imply. Check the current transformer's "
                    f"{'polarity' if ratio < 0 else 'ratio'}; the answer does not rely on it."
                )
                factors = np.where(np.isin(every, which), 1 / ratio, 1)
                yield Mistake(
                    Suspect((sensor,), reason), np.log(share / len(_RATIOS)), every, factors, factors
                )


def _swaps(channels: LiveChannels) -> Iterator[Mistake]:
    phasors = channels.has_angle & ~channels.is_current
    own = {name: np.flatnonzero(channels.of_sensor(name) & phasors) for name in channels.layout.names}
    phases = {name: (channels.live[columns] % 3).tolist() for name, columns in own.items()}
    pairs = [pair for pair in combinations(own, 2) if phases[pair[0]] and phases[pair[0]] == phases[pair[1]]]
    for one, other in pairs:
        order = np.arange(len(channels.live))
        order[own[one]], order[own[other]] = own[other], own[one]
        reason = (
            f"The voltages of {one} and {other} look swapped. Check their columns; "
            "the answer takes them the other way round."
        )
        rebased = channels.volts[order] / channels.volts
        yield Mistake(
            Suspect((one, other), reason),
            np.log(_SWAP_SHARE / len(pairs)),
            order,
            np.ones(len(order)),
            rebased,
        )
