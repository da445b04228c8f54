"""A record can be interpreted in several ways. Each is weighed, and the answer is their mixture.

It may be as it stands, or hide one mistake of its sensors. A fault too short for the sensors' window may
also be of a somewhat other size.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import logsumexp

from pmubench.locators.interface import Suspect
from pmubench.locators.model_based.calibration import Calibration
from pmubench.locators.model_based.evidence import DEGREES
from pmubench.locators.model_based.mistakes import Mistake, possible_mistakes
from pmubench.locators.model_based.prefault import Prefault
from pmubench.locators.model_based.signature import LiveChannels, Signatures
from pmubench.locators.model_based.weighing import Weighed, Weigher

_SIZE_STEP, _MOST_DIVISIONS = 0.02, 12  # of a fault's size; and the most steps in one standard deviation
_LEAST_SIZE_ERROR = 0.005  # a smaller one is lost among the instruments' errors
_ORDINARY = 1.25  # a fit with less variance than this is no better for it
_HOPELESS = -2.0  # log odds of a mistake, even if undoing it gave a perfect fit
# Sound sensors give a loose fit far more often than a Student t in all dimensions would have it, and then in
# just the directions that a mistake would explain. So a loose fit speaks for a mistake as if in this many.
_TELLING_DIMENSIONS = 24
_MOST_MISTAKES = 12  # tried on one record
_LIKELY = 0.5  # probability from which a sensor is named
_MUCH = 0.25  # share of a poor fit's squared residual, from which the fit is tried without a sensor
_AT_FAULT = 0.8  # how likely such a sensor is to be wrong, and not the model
_STRAY = (
    "The other sensors contradict {}, so the answer leaves it out. Either it is faulty, or a switch is in "
    "another state than the model's and feeds it another way."
)
_POOR_FIT = (
    "The fit is poorer than for nearly every training fault, so the list is wider. The usual causes are a "
    "switch in another state than the model's, and a wrong ratio or swapped columns of a sensor."
)


@dataclass(frozen=True, eq=False)
class Interpretations:
    """Every array starts with (interpretations,), or with (records,) once they are mixed."""

    record: np.ndarray
    log_weight: np.ndarray
    probabilities: np.ndarray  # (interpretations, lines)
    moments: np.ndarray  # (interpretations, 2, lines) each line's probability, times the mean of x and of x^2
    types: np.ndarray  # (interpretations, types) probabilities
    best: np.ndarray  # (interpretations, COLUMNS) the likeliest fit
    poor: np.ndarray  # whether the fit is poorer than those of the validation faults
    unexplained: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Interpretations":
        return Interpretations(*(getattr(self, column.name)[rows] for column in fields(self)))

    def row(self, index: int) -> "Interpretations":
        """A copy of one, whose arrays keep their first axis."""
        return self[np.array([index])]

    def put(self, record: int, interpretations: "Interpretations") -> np.ndarray:
        """Replace one record's row by the mixture of its `interpretations`. Returns their probabilities."""
        total = logsumexp(interpretations.log_weight)
        shares = np.exp(interpretations.log_weight - total)
        self.log_weight[record] = total
        for name in ("probabilities", "moments", "types"):
            getattr(self, name)[record] = np.tensordot(shares, getattr(interpretations, name), 1)
        for name in ("best", "poor", "unexplained"):
            getattr(self, name)[record] = getattr(interpretations, name)[shares.argmax()]
        return shares


class Interpreter:
    def __init__(self, channels: LiveChannels, weigher: Weigher, calibration: Calibration) -> None:
        self._channels, self._weigher, self._calibration = channels, weigher, calibration
        self._prefault = Prefault(weigher.table, weigher.model, channels.is_current)
        self._mistakes = possible_mistakes(channels)

    def interpret(
        self, seen: Signatures, size_error: np.ndarray
    ) -> tuple[Interpretations, dict[int, Suspect]]:
        """The mixed interpretations of each record, and what is suspected of some."""
        weighed, usual = self._weigher.weigh(seen), self._prefault.log_density(seen)
        mixed = self._interpretations(seen, weighed, np.arange(len(seen)), usual)
        self._mix_sizes(seen, size_error, mixed)
        suspects = self._mix_mistakes(seen, usual, _surprise(seen, weighed, _TELLING_DIMENSIONS), mixed)
        suspects |= self._leave_out_strays(seen, weighed.left, mixed)
        poor = np.flatnonzero(mixed.poor & np.isfinite(weighed.posterior.misfit)).tolist()
        return mixed, dict.fromkeys(poor, Suspect((), _POOR_FIT)) | suspects

    def _interpretations(
        self, seen: Signatures, weighed: Weighed, records: np.ndarray, log_prior: np.ndarray
    ) -> Interpretations:
        posterior = weighed.posterior
        probabilities = self._calibration.probabilities(weighed, self._weigher.prior.lines)
        evidence = posterior.lines[:, 1:2]
        anywhere = np.array([[1 / 2], [1 / 3]], np.float32)  # the moments of a line that was ruled out
        moments = np.where(evidence > 1e-30, posterior.moments / (evidence + np.float32(1e-35)), anywhere)
        return Interpretations(
            record=records,
            log_weight=log_prior + np.log(evidence.sum(axis=(1, 2)) + 1e-30) - _surprise(seen, weighed),
            probabilities=probabilities,
            moments=moments * probabilities[:, None].astype(np.float32),
            types=posterior.types / (posterior.types.sum(axis=1, keepdims=True) + 1e-300),
            best=posterior.best,
            poor=self._calibration.poor(weighed),
            unexplained=weighed.unexplained,
        )

    def _weighed_again(self, parts: list[tuple[Signatures, np.ndarray, np.ndarray]]) -> Interpretations:
        """Each part is signatures, their records and their log priors."""
        changed, records, log_priors = zip(*parts, strict=True)
        seen = Signatures.joined(changed)
        return self._interpretations(
            seen, self._weigher.weigh(seen), np.concatenate(records), np.concatenate(log_priors)
        )

    def _mix_sizes(self, seen: Signatures, size_error: np.ndarray, mixed: Interpretations) -> None:
        """Integrate over the fault's size, in steps that the fit cannot fall between."""
        rows = np.flatnonzero((size_error > _LEAST_SIZE_ERROR) & ~seen.quiet)
        if not len(rows):
            return
        usual, parts = self._prefault.log_density(seen[rows]), []
        divisions = np.minimum(np.ceil(size_error[rows] / _SIZE_STEP), _MOST_DIVISIONS)
        mixed.log_weight[rows] -= np.log(divisions * np.sqrt(2 * np.pi))
        for step in range(1, 2 * int(divisions.max()) + 1):
            near = step <= 2 * divisions
            deviations, at = step / divisions[near], rows[near]
            log_prior = usual[near] - deviations**2 / 2 - np.log(divisions[near] * np.sqrt(2 * np.pi))
            for sign in (-1, 1):
                change = seen.change[at] * np.exp(sign * deviations * size_error[at])[:, None]
                parts.append((replace(seen[at], change=change), at, log_prior))
        others = self._weighed_again(parts)
        for record in rows.tolist():
            mixed.put(record, _joined(mixed.row(record), others[others.record == record]))

    def _mix_mistakes(
        self, seen: Signatures, usual: np.ndarray, surprise: np.ndarray, mixed: Interpretations
    ) -> dict[int, Suspect]:
        rows, log_priors = self._worth_trying(seen, usual, surprise)
        tried = np.isfinite(log_priors)
        parts = [
            (mistake.undone(seen[rows[chosen]]), rows[chosen], priors[chosen])
            for mistake, chosen, priors in zip(self._mistakes, tried, log_priors, strict=True)
            if chosen.any()
        ]
        if not parts:
            return {}
        others, (which, _), suspects = self._weighed_again(parts), np.nonzero(tried), {}
        for record in np.unique(others.record).tolist():
            # A mistake explains a record only if undoing it leaves an ordinary one.
            if len(own := np.flatnonzero((others.record == record) & ~others.poor)):
                best_odds = log_priors[:, rows == record].max() - usual[record] + surprise[record]
                every = _no_likelier(mixed.row(record), others[own], best_odds)
                shares = mixed.put(record, every)[1:]  # the first is of the record as it stands
                if shares.sum() > _LIKELY:
                    suspects[record] = self._mistakes[which[own[shares.argmax()]]].suspect
        return suspects

    def _worth_trying(
        self, seen: Signatures, usual: np.ndarray, surprise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some records, and (mistakes, those records) log priors with -inf for a mistake that is hopeless.

        Undoing a mistake can gain what the pre-fault phasors gain, and at most the `surprise` of the fit.
        `usual` is the log density of those phasors as they stand.
        """
        likeliest = max(mistake.log_prior for mistake in self._mistakes)
        best_odds = surprise + self._prefault.typical - usual + likeliest
        rows = np.flatnonzero((best_odds > _HOPELESS) & ~seen.quiet & np.isfinite(seen.change).any(axis=1))
        if not len(rows):
            return rows, np.empty((len(self._mistakes), 0))
        log_priors = np.array([self._log_prior(mistake, seen[rows]) for mistake in self._mistakes])
        least = np.sort(log_priors, axis=0)[-min(_MOST_MISTAKES, len(log_priors))]
        hopeful = (log_priors - usual[rows] + surprise[rows] > _HOPELESS) & (log_priors >= least)
        return rows, np.where(hopeful, log_priors, -np.inf)

    def _log_prior(self, mistake: Mistake, seen: Signatures) -> np.ndarray:
        touched = (mistake.order != np.arange(len(mistake.order))) | (mistake.context_factors != 1)
        possible = np.isfinite(seen.change[:, touched]).all(axis=1)
        density = self._prefault.log_density_if_usual(mistake.undone(seen))
        return np.where(possible, mistake.log_prior + mistake.log_volume + density, -np.inf)

    def _leave_out_strays(
        self, seen: Signatures, left: np.ndarray, mixed: Interpretations
    ) -> dict[int, Suspect]:
        """Where one sensor holds much of a poor fit's residual, and the others agree without it."""
        squares, best = np.square(left), dict[int, tuple[str, Interpretations]]()
        for sensor in self._channels.layout.names[1:]:
            own = self._channels.of_sensor(sensor)
            rows = np.flatnonzero(mixed.poor & (squares[:, own].sum(axis=1) > _MUCH * squares.sum(axis=1)))
            if not len(rows):
                continue
            others = self._weighed_again([(seen[rows].without(own), rows, np.zeros(len(rows)))])
            for index in np.flatnonzero(~others.poor).tolist():
                record, other = int(rows[index]), others.row(index)
                if record not in best or other.unexplained < best[record][1].unexplained:
                    best[record] = sensor, other
        for record, (_, other) in best.items():
            both = _joined(mixed.row(record), other)
            mixed.put(
                record, replace(both, log_weight=both.log_weight[0] + np.log([1 - _AT_FAULT, _AT_FAULT]))
            )
        return {record: Suspect((sensor,), _STRAY.format(sensor)) for record, (sensor, _) in best.items()}


def _surprise(seen: Signatures, weighed: Weighed, most_dimensions: float = np.inf) -> np.ndarray:
    """(records,) how far the Student t's log density lies below that of an ordinary fit."""
    variance = np.nan_to_num(weighed.posterior.variance, posinf=1)
    dimensions = np.minimum(2 * np.isfinite(seen.change).sum(axis=1), most_dimensions)
    return (DEGREES + dimensions) / 2 * np.log(np.maximum(variance / _ORDINARY, 1))


def _no_likelier(sound: Interpretations, mistaken: Interpretations, log_odds: float) -> Interpretations:
    """Both, with the odds of the likeliest mistake against the record as it stands held to `log_odds`."""
    excess = max(mistaken.log_weight.max() - sound.log_weight[0] - log_odds, 0)
    return _joined(sound, replace(mistaken, log_weight=mistaken.log_weight - excess))


def _joined(first: Interpretations, second: Interpretations) -> Interpretations:
    return Interpretations(
        *(
            np.concatenate([getattr(part, column.name) for part in (first, second)])
            for column in fields(first)
        )
    )
